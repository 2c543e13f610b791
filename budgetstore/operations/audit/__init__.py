"""Rebuilding every figure from the journal, for `verify` and for import."""
