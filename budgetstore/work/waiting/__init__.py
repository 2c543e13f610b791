"""How a caller waits for its commit: by blocking a thread, or on an event loop."""
