"""Runs every manifest rule over files."""
