"""How a rule reads and writes: the ledger, which notes every read for the write's guard."""
