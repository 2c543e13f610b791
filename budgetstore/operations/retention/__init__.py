"""Removing history without changing a figure: `prune` and `erase`."""
