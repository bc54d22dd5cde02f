"""One run's shared state, and what actions call."""
