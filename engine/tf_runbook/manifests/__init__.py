"""Manifests as kubectl reads them, with the position of every field."""
