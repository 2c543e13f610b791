"""The SQL for listings, reports, searches and bookkeeping: all but a call's own read and write."""
