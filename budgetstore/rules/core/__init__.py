"""The state that rules work on, and the ledger that notes what they read and change."""
