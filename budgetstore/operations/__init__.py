"""Calls that take many transactions, or the whole database: reaping, following, audit and moves."""
