"""Connections, transactions and every SQL statement. No budget rule lives here."""
