"""Kubernetes objects, with no client."""
