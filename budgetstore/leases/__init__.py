"""Leases. A lease holds a block of a budget, as an ordinary hold, and spends from it in memory."""
