"""What a model call may cost, and what it did cost."""
