"""Running a compiled statement on the driver itself, which saves a third of a call.

It is done only on the store's private connections, and only while the engine has no echo and no
listener. The moment it has either, statements go through SQLAlchemy again.
"""

import logging
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Engine
from sqlalchemy.util import await_only

from budgetstore.storage.rows import Row

# In the `info` of a private connection that has been set up once and for all: its `Direct`.
TUNED = "budgetstore.tuned"


def echoes(engine: Engine) -> bool:
    return engine.logger.isEnabledFor(logging.INFO)


def is_observed(engine: Engine) -> bool:
    # SQLAlchemy has no public way to ask. Should these flags go, the slow path is the safe one.
    listened = getattr(engine, "_has_events", True) or getattr(engine.dialect, "_has_events", True)
    return listened or echoes(engine)


class Direct:
    def __init__(self, dbapi_connection: Any) -> None:
        self._cursor = dbapi_connection.cursor()

    def run(self, sql: str, parameters: Any, returns_rows: bool) -> Sequence[Row]:
        self._cursor.execute(sql, parameters)
        return self._cursor.fetchall() if returns_rows else ()

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        self._cursor.executemany(sql, rows)


class DirectAiosqlite(Direct):
    """One visit to aiosqlite's thread for each statement, where a cursor would make four."""

    def __init__(self, driver_connection: Any) -> None:
        self._driver = driver_connection

    def run(self, sql: str, parameters: Any, returns_rows: bool) -> Sequence[Row]:
        found: Sequence[Row] = await_only(self._driver.execute_fetchall(sql, parameters))
        return found

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        await_only(self._driver.executemany(sql, rows))
