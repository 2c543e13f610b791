"""The objects that users call. They hold no rules and no SQL, and each call is written once."""
