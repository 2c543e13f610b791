"""Balances: allowances, lots of credit, and debt."""
