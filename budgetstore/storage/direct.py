"""Running a compiled statement on the driver itself, which saves a third of a call.

It is done only while there is no echo and no listener. The moment there is either, statements go
through SQLAlchemy again.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Engine
from sqlalchemy.util import await_only

from budgetstore.storage.rows import Row
from budgetstore.storage.statements import Call, Statement

# In the `info` of a private connection that has been set up once and for all: its `Direct`.
TUNED = "budgetstore.tuned"


def echoes(engine: Engine) -> bool:
    return engine.logger.isEnabledFor(logging.INFO)


def is_observed(connection: Connection) -> bool:
    # SQLAlchemy has no public way to ask. Should these flags go, the slow path is the safe one.
    return (
        getattr(connection, "_has_events", True)
        or getattr(connection.engine, "_has_events", True)
        or getattr(connection.dialect, "_has_events", True)
        or echoes(connection.engine)
    )


class Direct(ABC):
    takes_cells = False  # whether a hundred parameters cost it less than JSON does
    pipelines = False  # whether `fetch_together` saves round trips

    @abstractmethod
    def run(self, sql: str, parameters: Any = ()) -> Sequence[Row]: ...

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        for row in rows:
            self.run(sql, row)

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        return self.run(statement.sql, statement.bound(values))

    def fetch_together(self, calls: Sequence[Call]) -> list[Sequence[Row]]:
        return [self.fetch(*call) for call in calls]

    def roll_back(self) -> None:  # noqa: B027
        """Comes before the driver's own rollback, for a subclass that has a better one."""


class DirectCursor(Direct):
    def __init__(self, dbapi_connection: Any) -> None:
        self._cursor = dbapi_connection.cursor()

    def run(self, sql: str, parameters: Any = ()) -> Sequence[Row]:
        self._cursor.execute(sql, parameters)
        return self._cursor.fetchall() if self._cursor.description else ()

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        self._cursor.executemany(sql, rows)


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
    """A raw cursor, since an ordinary one parses a long statement's placeholders every time."""

    def __init__(self, dbapi_connection: Any, driver_connection: Any) -> None:
        from psycopg import AsyncRawCursor, RawCursor

        self._is_async = dbapi_connection is not driver_connection
        self._cursor: Any = (AsyncRawCursor if self._is_async else RawCursor)(driver_connection)

    def run(self, sql: str, parameters: Any = ()) -> Sequence[Row]:
        return self._rows(sql % parameters, None)

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        # As text, a number's size does not choose its type, so one prepared statement serves all.
        texts = [None if each is None else str(each) for each in statement.listed(values)]
        return self._rows(statement.numbered, texts)

    def _rows(self, sql: str, parameters: list[str | None] | None) -> Sequence[Row]:
        self._done(self._cursor.execute(sql, parameters))
        return self._done(self._cursor.fetchall()) if self._cursor.pgresult.ntuples else ()

    def _done(self, result: Any) -> Any:
        return await_only(result) if self._is_async else result


def direct_on(connection: Connection) -> Direct:
    pooled = connection.connection
    if connection.dialect.driver == "aiosqlite":
        return DirectAiosqlite(pooled.driver_connection)
    if connection.dialect.driver == "psycopg" and connection.dialect.paramstyle == "pyformat":
        return DirectPsycopg(pooled.dbapi_connection, pooled.driver_connection)
    return DirectCursor(pooled.dbapi_connection)
