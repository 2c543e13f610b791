"""A lock that lets one process at a time add up a budget's holds, while the others wait for it.

The lock only saves work, and no figure depends on it. So if it cannot be taken at all, every
process goes ahead.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from sqlalchemy import Text, func, literal, select

from budgetstore.storage.rows.statements import number
from budgetstore.storage.sums.figures import Subject
from budgetstore.storage.transaction import Transaction

if sys.platform != "win32":
    import fcntl


@contextmanager
def taking(tx: Transaction, subject: Subject) -> Iterator[bool]:
    """Try to take the lock without waiting. Yield False if another process has it."""
    with ExitStack() as stack:
        if tx.repository.single_writer:
            yield _lock_the_log(tx, stack)
        else:
            name = f"budgetstore tally {tx.database.schema} {subject.place.id} {subject.resource}"
            key = func.hashtextextended(literal(name, Text()), number(0))
            yield bool(tx.connection.scalar(select(func.pg_try_advisory_xact_lock(key))))


def _lock_the_log(tx: Transaction, stack: ExitStack) -> bool:
    """On SQLite, lock the write-ahead log's file, which makes one lock for the whole database.

    SQLite never locks that file. The main file is no use: closing it would drop SQLite's own locks.
    """
    files = {name: file for _, name, file in tx.run("PRAGMA database_list")}
    database = files.get(tx.database.schema or "main")
    if sys.platform != "win32" and database:
        with suppress(OSError):  # there is no log file, or the file system has no flock
            log = os.open(f"{database}-wal", os.O_RDONLY)
            stack.callback(os.close, log)
            try:
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            # Closing alone would leave it locked in a forked child.
            stack.callback(fcntl.flock, log, fcntl.LOCK_UN)
    return True
