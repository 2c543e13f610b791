"""Running a compiled statement on the driver itself, which saves a third of a call.

It is done only on the store's private connections, and only while the engine has no echo and no
listener. The moment it has either, statements go through SQLAlchemy again.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Engine
from sqlalchemy.util import await_only

from budgetstore.storage.rows import Row
from budgetstore.storage.statements import Statement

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

    def run(self, sql: str, parameters: Any = ()) -> Sequence[Row]:
        self._cursor.execute(sql, parameters)
        return self._cursor.fetchall() if self._cursor.description else ()

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        self._cursor.executemany(sql, rows)

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        return self.run(statement.sql, statement.bound(values))


class DirectAiosqlite(Direct):
    """One visit to aiosqlite's thread for each statement, where a cursor would make four."""

    def __init__(self, driver_connection: Any) -> None:
        self._driver = driver_connection

    def run(self, sql: str, parameters: Any = ()) -> Sequence[Row]:
        found: Sequence[Row] = await_only(self._driver.execute_fetchall(sql, parameters))
        return found

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        await_only(self._driver.executemany(sql, rows))


class DirectPsycopg(Direct):
    """A raw cursor for each statement, so that psycopg neither parses it nor adapts it anew."""

    def __init__(self, dbapi_connection: Any, driver_connection: Any) -> None:
        from psycopg import AsyncRawCursor, RawCursor

        super().__init__(dbapi_connection)
        self._is_async = dbapi_connection is not driver_connection
        self._new_cursor: Callable[[], Any] = partial(
            AsyncRawCursor if self._is_async else RawCursor, driver_connection
        )
        self._cursors: dict[Statement, Any] = {}

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        cursor = self._cursors.get(statement)
        if cursor is None:
            cursor = self._cursors[statement] = self._new_cursor()
        sql, names = statement.numbered
        # As text, a number's size does not choose its type, so one prepared statement serves all.
        parameters = [None if (value := values[name]) is None else str(value) for name in names]
        executing = cursor.execute(sql, parameters)
        if self._is_async:
            await_only(executing)
        if not statement.is_query:
            return ()
        found: Sequence[Row] = (
            await_only(cursor.fetchall()) if self._is_async else cursor.fetchall()
        )
        return found
