"""Working out statements from a wallet's `balance` events."""
