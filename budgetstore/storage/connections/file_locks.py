"""Keeping SQLite's file locks sound across a fork.

SQLite shares lock state among a process's connections. Left open in a child, the inherited ones
would convince new ones that they hold locks which only the parent has. They can be closed only
if none was in a transaction, so a fork waits for the calls in progress.
"""

import time
from collections.abc import Callable, Iterable

from budgetstore.errors import StorageError
from budgetstore.storage.connections.drivers import Driver, sqlite3_connection

_FORK_WAIT = 5.0


def wait_until_unused(in_use: Callable[[], int]) -> None:
    deadline = time.monotonic() + _FORK_WAIT
    while in_use() and time.monotonic() < deadline:
        time.sleep(0.001)


def close_inherited(drivers: Iterable[Driver | None]) -> None:
    for driver in filter(None, drivers):
        sqlite3_connection(driver).close()


def forked_in_a_transaction() -> StorageError:
    return StorageError(
        "this process was forked in the middle of a SQLite transaction and cannot use "
        "the file safely; fork while no call is running, or use the spawn start method"
    )
