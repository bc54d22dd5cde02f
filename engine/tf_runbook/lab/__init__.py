"""A practice cluster on loopback."""
