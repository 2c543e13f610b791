"""What each driver does differently, with the private parts of drivers that this takes."""

import sqlite3
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import Engine
from sqlalchemy.util import LRUCache, await_only

Rows = Sequence[Any]


class Driver:
    """One open connection, below SQLAlchemy. As it stands, it is sqlite3's."""

    due = 0.0  # when the answer to the statement now running is overdue, or 0 between statements
    all_due = 0.0  # likewise for a stretch of statements, which SQLAlchemy may run unseen
    silenced = False  # the watchdog has cut it
    # The values of `isolation_level` for READ COMMITTED and REPEATABLE READ.
    levels: tuple[object, object]
    commits_alone = False  # whether a statement outside a transaction is READ COMMITTED
    longest_wait = float("inf")  # for a lock, before the driver itself would give up

    def __init__(self, dbapi: Any, raw: Any) -> None:
        self.dbapi, self.raw = dbapi, raw
        self._originals: dict[tuple[Any, str], object] = {}

    def run(self, sql: str, parameters: Any) -> Rows:
        # A cursor that was kept would keep the file open after the connection is closed.
        rows: Rows = self.raw.execute(sql, parameters).fetchall()
        return rows

    def run_many(self, sql: str, rows: Rows) -> None:
        self.raw.executemany(sql, rows)

    def in_transaction(self) -> bool:
        return bool(self.raw.in_transaction)

    def autocommits(self) -> bool:
        return _sqlite_autocommits(self.raw)

    def set_mode(self, level: object) -> None:
        """Open the next transaction at one of `levels` or, given None, open none."""
        if level is not None:
            self._change(self.dbapi, "isolation_level", level)
        self._change(self.dbapi, "autocommit", level is None)

    def name_no_statements(self) -> None:
        """Behind a pooler, a prepared statement's name may mean another client's statement."""

    def before_closing(self) -> None:
        # SQLite puts off closing, and keeps its lock, for as long as a traceback holds a cursor.
        if self.in_transaction():
            self.dbapi.rollback()

    def fileno(self) -> int:
        return int(self.raw.fileno())

    def _change(self, target: Any, name: str, value: object) -> None:
        current = getattr(target, name)
        if current != value:
            self._originals.setdefault((target, name), current)
            setattr(target, name, value)

    def restore(self) -> None:
        """Leave the connection as the application had it."""
        while self._originals:
            (target, name), value = self._originals.popitem()
            setattr(target, name, value)


class Aiosqlite(Driver):
    def run(self, sql: str, parameters: Any) -> Rows:
        # One visit to aiosqlite's thread, where a cursor would make four.
        rows: Rows = await_only(self.raw.execute_fetchall(sql, parameters))
        return rows

    def run_many(self, sql: str, rows: Rows) -> None:
        await_only(self.raw.executemany(sql, rows))

    def autocommits(self) -> bool:
        # sqlite3 may answer only the thread that opened the connection.
        return bool(await_only(self.raw._execute(_sqlite_autocommits, self.raw._conn)))


def _sqlite_autocommits(connection: sqlite3.Connection) -> bool:
    setting = getattr(connection, "autocommit", None)  # Python 3.12 and later
    return setting if isinstance(setting, bool) else connection.isolation_level is None


def sqlite3_connection(driver: Driver) -> sqlite3.Connection:
    plain: sqlite3.Connection = driver.raw._conn if isinstance(driver, Aiosqlite) else driver.raw
    return plain


class _PostgresDriver(Driver):
    @cached_property
    def _cursor(self) -> Any:
        return self.dbapi.cursor()

    def run(self, sql: str, parameters: Any) -> Rows:
        cursor = self._cursor
        cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else ()

    def run_many(self, sql: str, rows: Rows) -> None:
        self._cursor.executemany(sql, rows)

    def before_closing(self) -> None:
        self.restore()  # a `creator` may have borrowed it from a pool of its own

    def autocommits(self) -> bool:
        return bool(self.dbapi.autocommit)


class Psycopg2(_PostgresDriver):
    levels = (1, 2)

    def in_transaction(self) -> bool:
        return bool(self.raw.get_transaction_status())

    def set_mode(self, level: object) -> None:
        # Under autocommit psycopg2 would send the level to the server, as a session's setting.
        if level is not None or not self.raw.autocommit:
            self._change(self.raw, "autocommit", False)
            self._change(self.raw, "isolation_level", level)
            self._change(self.raw, "autocommit", level is None)

    def restore(self) -> None:
        autocommit = self._originals.pop((self.raw, "autocommit"), self.raw.autocommit)
        if (self.raw, "isolation_level") in self._originals:
            self.raw.autocommit = False
        super().restore()
        if autocommit != self.raw.autocommit:
            self.raw.autocommit = autocommit


class Psycopg(_PostgresDriver):
    levels = (2, 3)

    def run(self, sql: str, parameters: Any) -> Rows:
        cursor = self._cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.pgresult.ntuples else ()

    def in_transaction(self) -> bool:
        return bool(self.raw.pgconn.transaction_status)

    def name_no_statements(self) -> None:
        self._change(self.raw, "prepare_threshold", None)


class AsyncPsycopg(Psycopg):
    def __init__(self, dbapi: Any, raw: Any) -> None:
        super().__init__(dbapi, raw)
        self._settings = _AwaitedSettings(raw)

    @cached_property
    def _cursor(self) -> Any:
        return self.raw.cursor()

    def run(self, sql: str, parameters: Any) -> Rows:
        return await_only(self._run(sql, parameters))

    async def _run(self, sql: str, parameters: Any) -> Rows:
        cursor = await self._cursor.execute(sql, parameters)
        return await cursor.fetchall() if cursor.pgresult.ntuples else ()

    def run_many(self, sql: str, rows: Rows) -> None:
        await_only(self._cursor.executemany(sql, rows))

    def _change(self, target: Any, name: str, value: object) -> None:
        super()._change(self._settings if target is self.dbapi else target, name, value)


class _AwaitedSettings:
    """An async psycopg connection's settings, as plain attributes."""

    def __init__(self, raw: Any) -> None:
        vars(self)["_raw"] = raw

    def __getattr__(self, name: str) -> object:
        return getattr(self._raw, name)

    def __setattr__(self, name: str, value: object) -> None:
        await_only(getattr(vars(self)["_raw"], f"set_{name}")(value))


class Asyncpg(_PostgresDriver):
    levels = ("read_committed", "repeatable_read")

    def __init__(self, dbapi: Any, raw: Any) -> None:
        super().__init__(dbapi, raw)
        self._described: LRUCache[str, object] = LRUCache(100)
        if raw._config.command_timeout:
            self.longest_wait = raw._config.command_timeout / 2

    def in_transaction(self) -> bool:
        return bool(self.raw.is_in_transaction())

    def set_mode(self, level: object) -> None:
        self._change(self.dbapi, "isolation_level", level or "autocommit")

    def name_no_statements(self) -> None:
        # With its own cache off, asyncpg sends a statement's text along with its values. So one
        # that it has had described before costs a single round trip, on whichever backend.
        self._change(self.raw, "_stmt_cache_enabled", False)
        self._change(self.dbapi, "_prepared_statement_name_func", str)
        self._originals.setdefault(
            (self.dbapi, "_prepared_statement_cache"), self.dbapi._prepared_statement_cache
        )
        self.dbapi._prepared_statement_cache = self._described

    def before_closing(self) -> None:
        super().before_closing()
        self.raw.terminate()  # its `close` waits for the server, which may be silent

    def fileno(self) -> int:
        return int(self.raw._transport.get_extra_info("socket").fileno())


_DRIVERS = {"pysqlite": Driver, "aiosqlite": Aiosqlite, "psycopg2": Psycopg2, "asyncpg": Asyncpg}


def driver_for(engine: Engine, dbapi: Any) -> Driver:
    dialect = engine.dialect
    kind = _DRIVERS.get(dialect.driver) or (AsyncPsycopg if dialect.is_async else Psycopg)
    return kind(dbapi, dialect.get_driver_connection(dbapi))
