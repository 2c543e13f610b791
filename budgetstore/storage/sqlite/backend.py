"""SQLite's connections and transactions."""

import sqlite3
from random import uniform
from secrets import token_hex
from time import monotonic
from typing import Any

from sqlalchemy import URL, Engine, Pool, event
from sqlalchemy.exc import OperationalError
from sqlalchemy.pool import ConnectionPoolEntry
from sqlalchemy.util import await_only

from budgetstore.storage import faults
from budgetstore.storage.backend import Backend
from budgetstore.storage.direct import TUNED, DirectAiosqlite, DirectCursor
from budgetstore.storage.faults import Fault
from budgetstore.storage.sqlite.repository import SqliteRepository
from budgetstore.storage.transaction import Intent, JoinedTransaction, Transaction


class Sqlite(Backend):
    repository = SqliteRepository
    drivers = ("pysqlite", "aiosqlite")

    def __init__(self) -> None:
        # A database in memory lasts only as long as some connection to it.
        self._keeper: sqlite3.Connection | None = None

    def engine_arguments(self, url: URL, lock_timeout: float) -> tuple[URL, dict[str, Any]]:
        if (
            url.database in (None, "", ":memory:", "file::memory:")
            or url.query.get("mode") == "memory"
        ):
            # Unlike :memory:, memdb lets several connections share one database, with real locks.
            name = f"file:/budgetstore-{token_hex(8)}"
            self._keeper = sqlite3.connect(f"{name}?vfs=memdb", uri=True, check_same_thread=False)
            url = url.set(database=name, query={"vfs": "memdb", "uri": "true"})
        return url, {"check_same_thread": False, "timeout": lock_timeout}

    def prepare(self, engine: Engine, first_wait: float) -> Pool:
        @event.listens_for(engine, "connect")
        def make_durable(connection: Any, record: ConnectionPoolEntry) -> None:
            _set(connection, "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON")

        pool = engine.pool.recreate()

        @event.listens_for(pool, "connect")
        def tune(connection: Any, record: ConnectionPoolEntry) -> None:
            # 16 MB each. Callers' ids land on random pages, which a checkpoint writes only once.
            _set(connection, "busy_timeout=0", "cache_size=-16000", "wal_autocheckpoint=4000")
            is_async = engine.dialect.is_async
            record.info[TUNED] = (
                DirectAiosqlite(record.driver_connection) if is_async else DirectCursor(connection)
            )

        return pool

    def begin(self, tx: Transaction) -> None:
        if tx.intent.writes:
            self._lock(tx)
        elif tx.intent is Intent.SNAPSHOT and not _in_transaction(tx):
            tx.run("BEGIN")

    def join(self, tx: JoinedTransaction) -> None:
        if not tx.intent.writes:
            return
        if not _in_transaction(tx) and _autocommits(tx):
            raise faults.no_transaction()
        # A savepoint outside a transaction would commit on release, so the lock comes first.
        self._lock(tx)
        tx.save()

    def _lock(self, tx: Transaction) -> None:
        if tx.private:
            return _begin_immediate(tx)
        [(timeout,)] = tx.run("PRAGMA busy_timeout")
        upgrading = _in_transaction(tx)
        tx.run(f"PRAGMA busy_timeout={round(tx.wait * 1000) if upgrading else 0}")
        try:
            if upgrading:
                # Only SQLite knows whether waiting can help here or would be a deadlock.
                fence = tx.repository.tables.fence
                tx.connection.execute(fence.update().values(id=1).where(fence.c.id < 0))
            else:
                _begin_immediate(tx)
        except OperationalError as error:
            # Before the first migration there is no fence to write to. The runner locks for itself.
            if not (upgrading and error.orig and self.fault(error.orig) is Fault.NO_SCHEMA):
                raise
        finally:
            if not tx.connection.invalidated:
                tx.run(f"PRAGMA busy_timeout={int(timeout)}")
        return None

    def commit(self, tx: Transaction) -> None:
        # Under autocommit=True, Python's commit() does nothing.
        if not tx.private and _autocommits(tx) and _in_transaction(tx):
            tx.run("COMMIT")
        super().commit(tx)

    def roll_back(self, tx: Transaction) -> None:
        super().roll_back(tx)
        if _in_transaction(tx) and _autocommits(tx):
            tx.run("ROLLBACK")

    def fault(self, cause: BaseException) -> Fault:
        code = getattr(cause, "sqlite_errorcode", 0)
        if code == sqlite3.SQLITE_BUSY_SNAPSHOT:
            return Fault.DOOMED
        if code & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return Fault.LOCKED
        if code in (sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY):
            return Fault.COLLISION
        if str(cause).startswith(("no such table", "no such column")):
            return Fault.NO_SCHEMA
        return Fault.OTHER

    def may_have_committed(self, cause: BaseException) -> bool:
        return bool(getattr(cause, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_IOERR)

    def close(self) -> None:
        if self._keeper is not None:
            self._keeper.close()


def _set(connection: Any, *pragmas: str) -> None:
    cursor = connection.cursor()
    for pragma in pragmas:
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


def _driver(tx: Transaction) -> Any:
    return tx.connection.connection.driver_connection


def _in_transaction(tx: Transaction) -> bool:
    return bool(_driver(tx).in_transaction)


def plain_connection(driver: Any) -> sqlite3.Connection:
    """The sqlite3 connection itself, which aiosqlite does not offer by a public name."""
    return driver if isinstance(driver, sqlite3.Connection) else driver._conn


def _autocommits(tx: Transaction) -> bool:
    driver = _driver(tx)
    plain = plain_connection(driver)

    def ask() -> bool:
        setting = getattr(plain, "autocommit", None)  # Python 3.12 and later
        return setting if isinstance(setting, bool) else plain.isolation_level is None

    # sqlite3 may answer only the thread that opened the connection, which aiosqlite keeps.
    return ask() if plain is driver else bool(await_only(driver._execute(ask)))


def _begin_immediate(tx: Transaction) -> None:
    """Wait for the write lock by short random sleeps.

    SQLite's own handler sleeps longer the longer it has waited, so under load the oldest waiter
    starves. Here a caller that has already waited once tries ten times as often.
    """
    deadline = monotonic() + tx.wait
    longest_sleep = 0.010 if tx.wait == tx.database.first_wait else 0.001
    while True:
        try:
            tx.run("BEGIN IMMEDIATE")
        except (OperationalError, sqlite3.OperationalError) as error:
            cause = getattr(error, "orig", error)
            if tx.database.backend.fault(cause) is not Fault.LOCKED or monotonic() >= deadline:
                raise
            tx.database.sleep(uniform(0, longest_sleep))
        else:
            return
