"""The gate, the writes behind it and their journal."""
