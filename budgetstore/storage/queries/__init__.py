"""Statements outside a lifecycle call's write: listings, reports, searches and upkeep."""
