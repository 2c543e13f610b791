"""The commands that make and change budgets."""
