"""Statements that remove history: for `prune` and for `erase`."""
