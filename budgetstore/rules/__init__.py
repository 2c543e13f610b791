"""The budget rules. They read and change a `Ledger` in memory: no I/O, no clock, no SQLAlchemy."""
