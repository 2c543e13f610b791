"""The ledger, through which rules read and write. It notes reads for the write to check."""
