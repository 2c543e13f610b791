"""What each database driver does differently. All use of drivers' private parts is here."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from typing import Any

from sqlalchemy import Engine
from sqlalchemy.util import LRUCache, await_only

Rows = Sequence[Any]


class Driver:
    """One open connection, used without SQLAlchemy. This base class is for sqlite3.

    `dbapi` is the connection that SQLAlchemy sees. For an async driver that is a blocking adapter,
    and `raw` is the driver's own connection inside it. Otherwise the two are the same.
    """

    # The monotonic times at which the watchdog cuts the connection, or 0 if nothing is running.
    statement_deadline = 0.0
    batch_deadline = 0.0  # for several statements together, which may go through SQLAlchemy
    was_cut = False  # by the watchdog
    levels: tuple[object, object]  # the driver's values for READ COMMITTED and REPEATABLE READ
    may_autocommit = False  # the server's default isolation is READ COMMITTED, as a call needs
    may_prepare = False  # no pooler is in the way, so a statement's name lasts between calls
    engine_autocommits = False  # the application's engine made this connection in autocommit mode
    known_to_autocommit = False  # `set_mode(None)` was the last change of mode
    longest_wait = float("inf")  # the seconds of a lock wait that fit in the driver's own timeout
    _assign: Any = setattr

    def __init__(self, dbapi: Any, raw: Any) -> None:
        self.dbapi, self.raw = dbapi, raw
        self._originals: dict[tuple[Any, str], object] = {}

    def run(self, sql: str, parameters: Any) -> Rows:
        # No cursor is reused, as a live cursor keeps the file open after the connection closes.
        rows: Rows = self.raw.execute(sql, parameters).fetchall()
        return rows

    def run_prepared(self, sql: str, parameters: Any) -> Rows:
        """Like `run`, but have the server parse the statement only once, if the driver can."""
        return self.run(sql, parameters)

    def run_many(self, sql: str, rows: Rows) -> None:
        """For SQLite only. PostgreSQL is sent all the rows as one value."""
        self.raw.executemany(sql, rows)

    def in_transaction(self) -> bool:
        return bool(self.raw.in_transaction)

    def autocommits(self) -> bool:
        return _sqlite_autocommits(self.raw)

    def set_mode(self, level: object) -> None:
        """Set the next transaction's isolation to one of `levels`. None means autocommit."""
        self.known_to_autocommit = False
        self._set_mode(level)
        self.known_to_autocommit = level is None

    def _set_mode(self, level: object) -> None:
        if level is not None:
            self._change(self.raw, "isolation_level", level)
        self._change(self.raw, "autocommit", level is None)

    def stop_automatic_names(self) -> None:
        """Stop the driver naming statements by a counter, which is unsafe behind a pooler.

        There, two clients can both use the name "_pg3_0", and one then runs the other's statement.
        """

    def before_closing(self) -> None:
        # While a traceback holds a cursor, SQLite delays closing and would keep its write lock.
        if self.in_transaction():
            self.dbapi.rollback()

    def fileno(self) -> int:
        return int(self.raw.fileno())

    def server_pid(self) -> int:
        """The process id that the server, or a pooler posing as the server, gave at login."""
        return int(self.raw.info.backend_pid)

    def _change(self, target: Any, name: str, value: object) -> None:
        """Change a setting, and note its first value for `restore`."""
        current = getattr(target, name)
        if current != value:
            self._originals.setdefault((target, name), current)
            self._assign(target, name, value)

    def restore(self) -> None:
        """Put back every setting that the store has changed on this connection."""
        while self._originals:
            (target, name), value = self._originals.popitem()
            self._assign(target, name, value)


class Aiosqlite(Driver):
    def run(self, sql: str, parameters: Any) -> Rows:
        # This is one handover to aiosqlite's thread. Using a cursor would take four.
        rows: Rows = await_only(self.raw.execute_fetchall(sql, parameters))
        return rows

    def run_many(self, sql: str, rows: Rows) -> None:
        await_only(self.raw.executemany(sql, rows))

    def autocommits(self) -> bool:
        # sqlite3 may refuse to be used outside aiosqlite's thread, so the check runs there.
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

    def before_closing(self) -> None:
        self.restore()  # the engine's `creator` may return the connection to another pool

    def autocommits(self) -> bool:
        return bool(self.dbapi.autocommit)


class Psycopg2(_PostgresDriver):
    levels = (1, 2)

    def in_transaction(self) -> bool:
        return bool(self.raw.get_transaction_status())

    def _set_mode(self, level: object) -> None:
        # The level changes only while autocommit is off. Otherwise psycopg2 would send a SET,
        # which outlasts the transaction and reaches a pooler's other clients.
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

    def __init__(self, dbapi: Any, raw: Any) -> None:
        from psycopg import adapt, errors, generators

        super().__init__(dbapi, raw)
        self._execute, self._errors = generators.execute, errors
        self._loader = adapt.Transformer()
        self._prepared: dict[str, tuple[bytes, Sequence[object]]] = {}

    def run(self, sql: str, parameters: Any) -> Rows:
        cursor = self._cursor.execute(sql, parameters)
        return cursor.fetchall() if cursor.pgresult.ntuples else ()

    def run_prepared(self, sql: str, parameters: Any) -> Rows:
        """Go straight to libpq, skipping the cursor. Every value must be text or None."""
        pgconn = self.raw.pgconn
        if not self._is_plain or pgconn.parameter_status(b"client_encoding") != b"UTF8":
            return self.run(sql, parameters)
        name, keys = self._prepared.get(sql) or self._prepare(sql, parameters)
        values = [None if parameters[key] is None else parameters[key].encode() for key in keys]
        pgconn.send_query_prepared(name, values)
        result = self._result()
        self._loader.set_pgresult(result)
        return self._loader.load_rows(0, result.ntuples, tuple)

    @cached_property
    def _is_plain(self) -> bool:
        """False if a tracer has wrapped the connection or its cursors, and so must see the SQL."""
        from psycopg import AsyncConnection, AsyncCursor, Connection, Cursor

        kinds = type(self.raw), self.raw.cursor_factory
        return kinds in ((Connection, Cursor), (AsyncConnection, AsyncCursor))

    def _prepare(self, sql: str, parameters: Any) -> tuple[bytes, Sequence[object]]:
        # libpq wants "$1" where SQLAlchemy wrote "%(account)s" or, in another paramstyle, "%s".
        numbers: dict[object, str] = defaultdict(lambda: f"${len(numbers) + 1}")
        positional = isinstance(parameters, tuple)
        text = sql % (tuple(numbers[n] for n in range(len(parameters))) if positional else numbers)
        name = _name_for(text).encode()
        self.raw.pgconn.send_prepare(name, text.encode())
        self._result()
        self._prepared[sql] = name, tuple(numbers)
        return self._prepared[sql]

    def _result(self) -> Any:
        # psycopg's own `wait` cancels the statement on Ctrl-C, and yields under gevent.
        waited = self.raw.wait(self._execute(self.raw.pgconn))
        results = waited if type(waited) is list else await_only(waited)
        for result in results:
            if result.error_message:
                raise self._errors.error_from_result(result)
        return results[0]

    def in_transaction(self) -> bool:
        return bool(self.raw.pgconn.transaction_status)

    def stop_automatic_names(self) -> None:
        self._change(self.raw, "prepare_threshold", None)


class AsyncPsycopg(Psycopg):
    @cached_property
    def _cursor(self) -> Any:
        return self.raw.cursor()

    def run(self, sql: str, parameters: Any) -> Rows:
        return await_only(self._run(sql, parameters))

    async def _run(self, sql: str, parameters: Any) -> Rows:
        cursor = await self._cursor.execute(sql, parameters)
        return await cursor.fetchall() if cursor.pgresult.ntuples else ()

    def _assign(self, target: Any, name: str, value: object) -> None:
        """Some settings of an async connection can be changed only by `await set_x(...)`."""
        if setter := getattr(target, f"set_{name}", None):
            await_only(setter(value))
        else:
            setattr(target, name, value)


class Asyncpg(_PostgresDriver):
    levels = ("read_committed", "repeatable_read")

    def __init__(self, dbapi: Any, raw: Any) -> None:
        super().__init__(dbapi, raw)
        self._described: LRUCache[str, object] = LRUCache(100)
        self._prepared: dict[str, Any] = {}
        if raw._config.command_timeout:
            self.longest_wait = raw._config.command_timeout / 2

    def run_prepared(self, sql: str, parameters: Any) -> Rows:
        if sql not in self._prepared:
            self._prepared[sql] = await_only(self.raw.prepare(sql, name=_name_for(sql)))
        rows: Rows = await_only(self._prepared[sql].fetch(*parameters))
        return rows

    def in_transaction(self) -> bool:
        return bool(self.raw.is_in_transaction())

    def _set_mode(self, level: object) -> None:
        self._change(self.dbapi, "isolation_level", level or "autocommit")

    def stop_automatic_names(self) -> None:
        # With its own cache off, asyncpg sends a statement's text with every use. SQLAlchemy's
        # cache still remembers the statement's types, which saves a round trip to describe it.
        self._change(self.raw, "_stmt_cache_enabled", False)
        self._change(self.dbapi, "_prepared_statement_name_func", str)
        self._originals.setdefault(
            (self.dbapi, "_prepared_statement_cache"), self.dbapi._prepared_statement_cache
        )
        self.dbapi._prepared_statement_cache = self._described

    def before_closing(self) -> None:
        super().before_closing()
        self.raw.terminate()  # asyncpg's `close` would wait for a server that may be silent

    def fileno(self) -> int:
        return int(self.raw._transport.get_extra_info("socket").fileno())

    def server_pid(self) -> int:
        return int(self.raw.get_server_pid())


def _name_for(sql: str) -> str:
    """A hash of the text, so that even behind a pooler a name cannot mean another statement."""
    return f"budgetstore_{sha256(sql.encode()).hexdigest()[:32]}"


_DRIVERS = {"pysqlite": Driver, "aiosqlite": Aiosqlite, "psycopg2": Psycopg2, "asyncpg": Asyncpg}


def driver_for(engine: Engine, dbapi: Any) -> Driver:
    dialect = engine.dialect
    kind = _DRIVERS.get(dialect.driver) or (AsyncPsycopg if dialect.is_async else Psycopg)
    return kind(dbapi, dialect.get_driver_connection(dbapi))
