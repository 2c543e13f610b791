"""Keeping SQLite's file locks sound across a fork.

SQLite shares lock state among a process's connections. Left open in a child, the inherited ones
would convince new ones that they hold locks which only the parent has. They can be closed only
if none was in a transaction, so a fork waits for the calls in progress.
"""

import sqlite3
from collections.abc import Collection
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

from sqlalchemy import Pool, event
from sqlalchemy.pool import ConnectionPoolEntry

from budgetstore.errors import StorageError
from budgetstore.storage.sqlite.backend import plain_connection

_FORK_WAIT = 5.0


class OpenFiles:
    """The sqlite3 connections of a pool, and of the pools that are recreated from it."""

    def __init__(self, pool: Pool) -> None:
        self._open: dict[int, sqlite3.Connection] = {}
        event.listen(pool, "connect", self._opened)
        event.listen(pool, "invalidate", self._interrupted)
        event.listen(pool, "close", self._closed)

    def _opened(self, connection: object, record: ConnectionPoolEntry) -> None:
        self._open[id(connection)] = plain_connection(record.driver_connection)

    def _interrupted(self, connection: Any, *_: object) -> None:
        # SQLite puts off closing, and keeps its lock, for as long as a traceback holds a cursor.
        with suppress(Exception):
            connection.rollback()

    def _closed(self, connection: object, record: ConnectionPoolEntry) -> None:
        self._open.pop(id(connection), None)

    def close_all(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


def wait_until_unused(in_use: Collection[object]) -> None:
    deadline = monotonic() + _FORK_WAIT
    while in_use and monotonic() < deadline:
        sleep(0.001)


def forked_in_a_transaction() -> StorageError:
    return StorageError(
        "this process was forked in the middle of a SQLite transaction and cannot use "
        "the file safely; fork while no call is running, or use the spawn start method"
    )
