"""What is known about GPUs and qGPU."""
