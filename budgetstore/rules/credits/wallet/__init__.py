"""The arithmetic of one balance: its lots, its debt and its resets."""
