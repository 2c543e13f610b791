"""The methods of the store and of a budget, grouped by subject."""
