"""The methods of the store, grouped by subject."""
