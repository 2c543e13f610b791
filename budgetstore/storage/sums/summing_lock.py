"""Letting one process at a time add up a budget's holds, so that the others can use its result.

A turn only saves work. No figure depends on it, so where there is no lock to take, all go ahead.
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
    """Gives False, at once, if somebody else has the turn."""
    with ExitStack() as stack:
        if tx.repository.single_writer:
            yield _lock_the_log(tx, stack)
        else:
            name = f"budgetstore tally {tx.database.schema} {subject.place.id} {subject.resource}"
            key = func.hashtextextended(literal(name, Text()), number(0))
            yield bool(tx.connection.scalar(select(func.pg_try_advisory_xact_lock(key))))


def _lock_the_log(tx: Transaction, stack: ExitStack) -> bool:
    """SQLite has one turn for the whole database: a lock on its write-ahead log.

    SQLite never locks that file itself. Closing the database's own file would drop its locks.
    """
    files = {name: file for _, name, file in tx.run("PRAGMA database_list")}
    database = files.get(tx.database.schema or "main")
    if sys.platform != "win32" and database:
        with suppress(OSError):  # there is no log, or the file system has no such locks
            log = os.open(f"{database}-wal", os.O_RDONLY)
            stack.callback(os.close, log)
            try:
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            stack.callback(fcntl.flock, log, fcntl.LOCK_UN)  # a forked child would keep it
    return True
