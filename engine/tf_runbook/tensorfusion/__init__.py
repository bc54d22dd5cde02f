"""What is known about TensorFusion."""
