"""The state that rules work on, and how each journal event changes it."""
