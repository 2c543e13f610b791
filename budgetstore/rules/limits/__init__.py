"""Which limits apply to a budget, and how much room each has left."""
