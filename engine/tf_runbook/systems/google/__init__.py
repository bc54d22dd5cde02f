"""Google Cloud: the GKE API and Cloud Logging."""
