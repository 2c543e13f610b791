"""Statements of one balance, and the credit report that adds them up."""
