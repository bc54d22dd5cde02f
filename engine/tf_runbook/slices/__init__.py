"""What is known about GKE TPU dynamic slices."""
