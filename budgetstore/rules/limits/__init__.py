"""Which limits bind a budget, and how much room each has."""
