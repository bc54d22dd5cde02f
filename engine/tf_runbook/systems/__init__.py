"""Clients for what lies outside the process."""
