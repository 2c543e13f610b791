"""SQLite's transactions. A writing transaction takes the file's write lock before it reads."""

import sqlite3
from collections.abc import Hashable
from random import uniform
from time import monotonic

from sqlalchemy import StaticPool
from sqlalchemy.exc import OperationalError

from budgetstore.errors import BudgetStoreError, StorageError
from budgetstore.storage.connections import faults
from budgetstore.storage.connections.faults import Fault
from budgetstore.storage.connections.link import Link, is_gone
from budgetstore.storage.sqlite import savepoints
from budgetstore.storage.transaction import Intent, Transaction

_SLEEP_PER_TRY = 100  # a waiter sleeps for up to this many times as long as its failed try took
_LONGEST_SLEEP = 0.05
_READERS_BLOCK = (
    ". Unless the file is in WAL mode, which migrate() turns on, an unfinished query blocks it too"
)


def is_locked(cause: BaseException) -> bool:
    code = getattr(cause, "sqlite_errorcode", 0)
    waiting_helps = code != sqlite3.SQLITE_BUSY_SNAPSHOT
    return waiting_helps and code & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)


class SqliteTransaction(Transaction):
    def _begin(self, link: Link) -> None:
        if self.database.pool.single:
            self._take_the_only_connection(link)
        if self._observed and not self.connection.in_transaction():
            self.connection.begin()  # a `begin` listener may send the application's own BEGIN
        if self.writes:
            self._lock()
        elif self.intent in (Intent.SNAPSHOT, Intent.REPORT) and not self.driver.in_transaction():
            self.run("BEGIN")

    def _take_the_only_connection(self, link: Link) -> None:
        """Refuse if the application has a transaction open, which the store would otherwise end."""
        pool = self.database.engine.pool
        # A StaticPool rolls its connection back at checkin, so this check must precede checkout.
        if isinstance(pool, StaticPool) and getattr(
            pool.connection.driver_connection, "in_transaction", False
        ):
            raise faults.locked()
        connection = self._check_out()
        if self.driver.in_transaction():
            self._connected, link.connection = False, None
            connection.close()
            raise faults.locked()

    def find_destination(self) -> Hashable:
        """List the attached files. The table's name shows whether a listener rewrites the SQL."""
        name = self.repository.names["accounts"].replace("'", "''")
        return tuple(map(tuple, self.run(f"SELECT '{name}', name, file FROM pragma_database_list")))

    def _join(self) -> None:
        if not self.writes:
            return
        if not self.driver.in_transaction() and self.driver.autocommits():
            raise faults.no_transaction()
        # A savepoint outside a transaction would commit on release, so the lock comes first.
        [(timeout,)] = self.run("PRAGMA busy_timeout")
        upgrading = self.driver.in_transaction()
        # In a transaction that has already read, SQLite does the waiting, because only SQLite can
        # tell when waiting is useless.
        self.run(f"PRAGMA busy_timeout={round(self.wait * 1000) if upgrading else 0}")
        try:
            if upgrading:
                self._write_nothing()
            else:
                self._lock()
        finally:
            if not is_gone(self.connection):
                self.run(f"PRAGMA busy_timeout={int(timeout)}")
        if upgrading and self.connection.in_nested_transaction() and not self.driver.autocommits():
            savepoints.keep_the_outermost(self.connection)
        self._begin_savepoint()

    def _lock(self) -> None:
        """Wait for the write lock by short random sleeps.

        SQLite's own busy handler sleeps longer the longer it has waited, which starves the oldest
        waiter. Here a new caller sleeps for up to 10 ms, and a caller on a later attempt for up to
        1 ms. A slow try adds to the sleep, so that waiters leave the CPU to the lock's holder.
        """
        deadline = monotonic() + self.wait
        while True:
            started = monotonic()
            try:
                if self.driver.in_transaction():
                    self._write_nothing()
                else:  # this bypasses listeners, or a tracer would log each failed try as an error
                    self.driver.run("BEGIN IMMEDIATE", ())
            except (OperationalError, sqlite3.OperationalError) as error:
                if not is_locked(getattr(error, "orig", error)) or monotonic() >= deadline:
                    raise
                self.driver.statement_deadline = 0
                first = self.wait == self.database.first_wait
                rest = min(_SLEEP_PER_TRY * (monotonic() - started), _LONGEST_SLEEP)
                self.sleep(uniform(0, rest + (0.010 if first else 0.001)))
            else:
                return

    def _write_nothing(self) -> None:
        """Take the write lock in a transaction that has already begun, by updating no rows."""
        try:
            self.run(f"UPDATE {self._file()}.budgetstore_fence SET id = 1 WHERE id < 0")
        except (OperationalError, sqlite3.OperationalError) as error:
            # The table is missing before the first migration, which takes the lock by other means.
            if self._fault(getattr(error, "orig", error)) is not Fault.NO_SCHEMA:
                raise

    def _file(self) -> str:
        preparer = self.connection.dialect.identifier_preparer
        return preparer.quote_identifier(self.database.schema or "main")

    def stop_readers_blocking(self) -> None:
        [(mode,)] = self.run(f"PRAGMA {self._file()}.journal_mode")
        if self.joined or mode in ("wal", "memory"):
            return
        # The mode cannot change in a transaction, and some engines always have one open.
        opened = self.driver.in_transaction()
        if opened:
            self.run("ROLLBACK")
        self.database.pool.expire()  # each connection's busy timeout was set for the old mode
        try:
            self.run(f"PRAGMA {self._file()}.journal_mode=WAL")
        finally:
            if opened:
                self.run("BEGIN")

    def _end(self, how: str) -> None:
        super()._end(how)
        # With sqlite3's `autocommit=True`, the `commit` and `rollback` methods do nothing.
        if self.driver.raw.in_transaction and self.driver.autocommits():
            self.driver.run(how, ())

    def _fault(self, cause: BaseException) -> Fault:
        code = getattr(cause, "sqlite_errorcode", 0)
        if code == sqlite3.SQLITE_BUSY_SNAPSHOT:
            return Fault.DOOMED
        if is_locked(cause):
            return Fault.LOCKED
        if code in (sqlite3.SQLITE_CONSTRAINT_UNIQUE, sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY):
            return Fault.COLLISION
        if code & 0xFF == sqlite3.SQLITE_IOERR and code != sqlite3.SQLITE_IOERR_WRITE:
            return Fault.UNSURE  # the commit may have been written, and only its flush failed
        if str(cause).startswith(("no such table", "no such column")):
            return Fault.NO_SCHEMA
        return Fault.OTHER

    def _error_for(self, fault: Fault, cause: BaseException) -> BudgetStoreError:
        if fault is Fault.LOCKED:
            return faults.locked(_READERS_BLOCK)
        error = faults.error_for(fault, cause)
        if getattr(cause, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_WRITE:
            return StorageError(f"{error}; check the disk, and any quota or file-size limit")
        return error
