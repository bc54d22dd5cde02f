"""What is known about the Volcano scheduler."""
