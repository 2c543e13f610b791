"""What a lifecycle call sends, on either database: its lookups, its guard and its changes."""
