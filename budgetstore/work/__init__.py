"""The unit of work, and how calls from threads, tasks and callers' transactions reach it."""
