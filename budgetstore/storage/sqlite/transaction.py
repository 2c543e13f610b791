"""SQLite's transactions. One that writes takes the file's one write lock before it reads."""

import sqlite3
from random import uniform
from time import monotonic

from sqlalchemy import StaticPool
from sqlalchemy.exc import OperationalError

from budgetstore.errors import BudgetStoreError, StorageError
from budgetstore.storage.connections import faults, internals
from budgetstore.storage.connections.faults import Fault
from budgetstore.storage.connections.link import Link, is_gone
from budgetstore.storage.sqlite import savepoints
from budgetstore.storage.transaction import Intent, Transaction

_RESTS_FOR, _LONGEST_REST = 100, 0.05
_READERS_BLOCK = (
    ". Unless the file is in WAL mode, which migrate() turns on, an unfinished query blocks it too"
)


def is_locked(cause: BaseException) -> bool:
    code = getattr(cause, "sqlite_errorcode", 0)
    waiting_helps = code != sqlite3.SQLITE_BUSY_SNAPSHOT
    return waiting_helps and code & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)


class SqliteTransaction(Transaction):
    def _begin(self, link: Link) -> None:
        single = self.database.pool.single
        if single:
            self._take_the_only_connection(link)
        hooked = single or internals.hears_checkouts(self.database.engine)
        if not single:
            self._check_out(link, hooked)
        if hooked and not self.connection.in_transaction():
            self.connection.begin()  # the application may open transactions from this event
        if self.intent.writes:
            self._lock()
        elif self.intent in (Intent.SNAPSHOT, Intent.REPORT) and not self.driver.in_transaction():
            self.run("BEGIN")

    def _take_the_only_connection(self, link: Link) -> None:
        """Taking it over in mid-transaction would commit or undo someone else's work."""
        pool = self.database.engine.pool
        # Even returning a StaticPool's connection rolls it back, so look before taking it.
        if isinstance(pool, StaticPool) and getattr(
            pool.connection.driver_connection, "in_transaction", False
        ):
            raise faults.locked()
        self._check_out(link, hooked=True)
        if self.driver.in_transaction():
            self._connected = False
            link.check_in()
            raise faults.locked()

    def _join(self) -> None:
        if not self.intent.writes:
            return
        if not self.driver.in_transaction() and self.driver.autocommits():
            raise faults.no_transaction()
        # A savepoint outside a transaction would commit on release, so the lock comes first.
        [(timeout,)] = self.run("PRAGMA busy_timeout")
        upgrading = self.driver.in_transaction()
        # Only SQLite knows whether waiting can help a transaction that has begun.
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
        self._save()

    def _lock(self) -> None:
        """Wait for the write lock by short random sleeps.

        SQLite's own handler sleeps longer the longer it has waited, so under load the oldest
        waiter starves. Here a caller that has already waited once tries ten times as often. Each
        also sleeps many times as long as its try took, or waiters would take the holder's CPU.
        """
        deadline = monotonic() + self.wait
        while True:
            started = monotonic()
            try:
                if self.driver.in_transaction():
                    self._write_nothing()
                else:  # unheard, as a driver's own BEGIN is, or each wait would be traced as errors
                    self.driver.run("BEGIN IMMEDIATE", ())
            except (OperationalError, sqlite3.OperationalError) as error:
                if not is_locked(getattr(error, "orig", error)) or monotonic() >= deadline:
                    raise
                self.driver.due = 0
                first = self.wait == self.database.first_wait
                rest = min(_RESTS_FOR * (monotonic() - started), _LONGEST_REST)
                self.database.sleep(uniform(0, rest + (0.010 if first else 0.001)))
            else:
                return

    def _write_nothing(self) -> None:
        """Take the write lock in a transaction that has begun without it."""
        try:
            self.run(f"UPDATE {self._file()}.budgetstore_fence SET id = 1 WHERE id < 0")
        except (OperationalError, sqlite3.OperationalError) as error:
            # Before the first migration there is no fence to write to. The runner locks for itself.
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
        self.database.pool.expire()  # their busy timeouts were chosen for the old mode
        try:
            self.run(f"PRAGMA {self._file()}.journal_mode=WAL")
        finally:
            if opened:
                self.run("BEGIN")

    def _end(self, how: str) -> None:
        super()._end(how)
        # Under autocommit=True, Python's commit() and rollback() do nothing.
        if self.driver.in_transaction() and self.driver.autocommits():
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
            return Fault.UNSURE  # the commit may be written whole, with only the flush failing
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
