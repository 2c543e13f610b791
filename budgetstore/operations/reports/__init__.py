"""Reports on spending, and snapshots of many budgets."""
