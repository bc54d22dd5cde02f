"""Risk-graded Ansible runbooks for GPU and TPU clusters."""

__version__ = "0.1.0"
