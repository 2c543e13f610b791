"""The objects that users call. They contain no rules and no SQL."""
