"""One transaction: the store's own, or a savepoint in the caller's. It rolls back by default."""

import logging
import sys
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from time import monotonic
from traceback import walk_tb
from typing import Any, Self

from sqlalchemy import Connection, Executable, Result

from budgetstore.errors import BudgetStoreError, TransactionError
from budgetstore.storage.connections import faults, internals, interrupts
from budgetstore.storage.connections.drivers import Driver, Rows
from budgetstore.storage.connections.faults import Fault
from budgetstore.storage.connections.link import Link, driver_of, is_gone
from budgetstore.storage.connections.watchdog import watchdog
from budgetstore.storage.database import Database
from budgetstore.storage.repository import Repository
from budgetstore.storage.sql_runner import SqlRunner

logger = logging.getLogger("budgetstore")
CHUNK = 1_000
_JOINED = "budgetstore.joined"  # the key in a connection's `info` for the call that has joined it


class Intent(Enum):
    """What a transaction is for, which decides its isolation level and its locks."""

    READ = auto()  # reads that need not agree with each other
    LIST = auto()  # like READ, but the first statement also reads the fence, to save a round trip
    SNAPSHOT = auto()  # reads that all see the same instant
    REPORT = auto()  # like SNAPSHOT, except on Citus, where a snapshot would hold up writers
    VIEW = auto()  # reads through `Repository.read`, which on PostgreSQL needs no BEGIN
    CALL = auto()  # like VIEW, with a guarded write that on PostgreSQL may commit by itself
    WRITE = auto()  # any other writes, which commit together


class Transaction(SqlRunner):
    """A context manager. A driver's errors become the library's as they leave the `with`."""

    repository: Repository
    committed = False
    overran = False  # the watchdog cut the connection because the time limit of `in_time` ran out
    _entered = _connected = _has_savepoint = _lost = False
    _link: Link | None = None
    _connection: Connection | None = None

    def __init__(
        self,
        database: Database,
        intent: Intent,
        wait: float,
        borrow: Callable[[], Connection] | None = None,
    ) -> None:
        self.database, self.sleep, self.repository = database, database.sleep, database.repository
        self.intent, self.wait = intent, wait
        self.writes = intent is Intent.CALL or intent is Intent.WRITE
        self.is_snapshot = intent is Intent.SNAPSHOT
        self.joined, self._borrow = borrow is not None, borrow
        self._answer_timeout = database.network_timeout + 2 * wait
        self._began_at, self._older_error = monotonic(), sys.exception()

    @abstractmethod
    def _begin(self, link: Link) -> None:
        """Start the store's own transaction. If `_connected` is False, call `_check_out` first."""

    @abstractmethod
    def _join(self) -> None:
        """Start a savepoint in the caller's transaction, if one is needed."""

    @abstractmethod
    def _fault(self, cause: BaseException) -> Fault: ...

    @abstractmethod
    def find_destination(self) -> Hashable | None:
        """Ask the database which tables this caller's statements reach, after any listeners.

        Callers who get equal answers may share a commit. None means that this caller may not.
        """

    def __enter__(self) -> Self:
        database = self.database
        try:
            self._entered = True
            if self._borrow is not None:
                self._use_callers_connection(self._borrow())
                self._join()
                return self
            while True:
                link = self._link = database.pool.take(self, database.network_timeout)
                is_fresh = link.source is database.engine.pool and monotonic() < link.expires
                if is_fresh or database.connect(link):
                    break
            link.uses += 1
            self._observed = internals.is_observed(database.engine)
            if not self._observed and link.driver is not None:
                self.driver, self._connected = link.driver, True
            self._begin(link)
        except BaseException as error:
            self.__exit__(type(error), error, error.__traceback__)
            raise
        return self

    @property
    def connection(self) -> Connection:
        """SQLAlchemy's connection. While nothing listens, it is checked out only on first use."""
        return self._connection or self._check_out()

    def _check_out(self) -> Connection:
        assert self._link is not None
        connection = self._connection = self._link.check_out(self.database.engine)
        self.driver, self._connected = driver_of(connection), True
        return connection

    def _use_callers_connection(self, connection: Connection) -> None:
        self._info = connection.info
        # Two calls in one transaction share its locks, so nothing would keep them apart.
        if self._info.setdefault(_JOINED, self) is not self:
            if self._borrow is self.database.stand_in:
                raise faults.locked()
            raise TransactionError(
                "another call is still running in this transaction; make joined calls one "
                "after another, or together with apply()"
            )
        self._connection, self.driver, self._connected = connection, driver_of(connection), True
        self._observed = internals.is_observed(connection.engine, connection)
        self.repository = self.database.repository_for(connection.dialect, type(self.repository))
        # Unless SQLAlchemy knows of a transaction, the caller's `commit()` would do nothing.
        if not connection.in_transaction():
            connection.begin()

    def _begin_savepoint(self) -> None:
        self.run("SAVEPOINT budgetstore")
        self._has_savepoint = True

    def allow_pauses(self) -> None:
        """Turn off the timeouts that end a slow or idle transaction, as for a migration."""

    def stop_readers_blocking(self) -> None:
        """Put a SQLite file in WAL mode, in which reads do not block commits. The mode persists."""

    @contextmanager
    def in_time(self, timeouts: float = 2) -> Iterator[None]:
        """Cut the store's own connection if the `with` outlasts this many network timeouts."""
        driver, seconds = self.driver, timeouts * self.database.network_timeout
        if self.joined or driver.batch_deadline:
            yield
            return
        try:
            driver.batch_deadline = monotonic() + seconds
            yield
        finally:
            if driver.was_cut and 0 < driver.batch_deadline < monotonic():
                self.overran, self._answer_timeout = True, seconds
            driver.batch_deadline = 0

    def stream(self, query: Executable, values: Mapping[str, Any] | None = None) -> Iterator[Rows]:
        """Yield a large result in chunks. An async caller can be cancelled between chunks."""
        options = {"yield_per": CHUNK}
        with self.connection.execute(query, values, execution_options=options) as result:
            for chunk in result.partitions(CHUNK):
                yield chunk
                self.sleep(0)

    def commit(self) -> None:
        if self.joined:
            self._leave_savepoint()
        else:
            self.in_doubt = True
            if self.begun or self._connection:
                self._end("commit")
        self.committed = True

    def _leave_savepoint(self) -> None:
        if self._has_savepoint:
            self.run("RELEASE SAVEPOINT budgetstore")

    def _roll_back(self) -> None:
        if not self.joined:
            self._end("rollback")
        elif self._has_savepoint:
            self.run("ROLLBACK TO SAVEPOINT budgetstore")
            self.run("RELEASE SAVEPOINT budgetstore")

    def _end(self, how: str) -> None:
        driver, connection = self.driver, self._connection
        driver.statement_deadline = monotonic() + self._answer_timeout
        sqlalchemy_began = connection is not None and connection.get_transaction() is not None
        if sqlalchemy_began:
            getattr(connection, how)()
        # SQLAlchemy does not end a transaction that began on the driver alone. It also sends no
        # rollback after a commit has failed.
        if self.begun and (not sqlalchemy_began or how == "rollback"):
            getattr(driver.dbapi, how)()
        driver.statement_deadline = 0

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        translated, reusable = None, False
        interrupt = None if error is None else interrupts.find(error, self._older_error)
        try:
            if error is not None and interrupt is None:
                translated = self._translate(error)
            gone = self._lost or (self._connection is not None and is_gone(self._connection))
            if self._connected and not (gone or self.driver.was_cut):
                # An interrupt in mid-statement leaves a connection in an unknown state, so the
                # connection is closed rather than rolled back, unless it is the application's.
                is_ours = not (self.joined or self.database.pool.single)
                half_done = is_ours and self.driver.statement_deadline and translated is None
                if not (self.committed or half_done):
                    self._roll_back()
                reusable = not half_done
        except self.database.errors as failure:
            # A failed rollback must not replace the error that caused the rollback.
            logger.debug("could not tidy up after a transaction: %r", failure)
            interrupt = interrupts.find(failure, self._older_error)
        finally:
            self._connected = False
            if self.joined:
                self._return_callers_connection()
            else:
                self.database.give_back(self, self._link, reusable=reusable)
            self._entered = False
        if interrupt is not None and interrupt is not error:
            raise interrupt from None
        if translated is not None:
            raise translated from getattr(error, "orig", error)

    def _return_callers_connection(self) -> None:
        if hasattr(self, "_info") and self._info.get(_JOINED) is self:
            del self._info[_JOINED]
            if hasattr(self, "driver"):
                watchdog.unwatch(self.driver)
                self.driver.restore()

    def abandon(self) -> None:
        """Roll back, if an interrupt stopped `__exit__` from running and so left locks held."""
        if self._entered:
            self.__exit__(None, None, None)

    def _translate(self, error: BaseException) -> BudgetStoreError | None:
        """Return the library's error for a database failure, or None for any other exception."""
        if not isinstance(error, self.database.errors):
            return None
        if isinstance(error, OSError | UnicodeError) and not _came_from_a_statement(error):
            return None  # the caller's export file or `progress` callback raised it
        cause = getattr(error, "orig", None) or error
        driver = self.driver if self._connected else getattr(self._link, "driver", None)
        was_cut = driver is not None and driver.was_cut
        if was_cut:
            silence = f"the server sent no answer in {self._answer_timeout:.1f} seconds"
            fault, cause = Fault.LOST, TimeoutError(silence)
        else:
            fault = Fault.LOST if self._is_disconnect(cause) else self._fault(cause)
        if fault is Fault.LOST:
            self._lost = True
            if self._connection is not None and not is_gone(self._connection):
                self._connection.invalidate()
            if not self.joined:
                self.database.pool.expire()
        # An error from some other statement is a listener's, and may have followed the commit.
        failed_sql = getattr(error, "statement", None) or ""
        from_listener = self._observed and not self.begun and self._last_write not in failed_sql
        if self.in_doubt and (fault in (Fault.LOST, Fault.UNSURE) or from_listener):
            translated: BudgetStoreError = faults.CommitLostError(
                f"the commit did not land: {faults.summary(cause)}"
            )
        else:
            self.in_doubt, translated = False, self._error_for(fault, cause)
        if isinstance(translated, faults.TransientError) and self._lost and not was_cut:
            # A call may idle for IDLE_TIMEOUT, and any other write for the network timeout.
            idle_timeout = min(faults.IDLE_TIMEOUT, self.database.network_timeout)
            translated.after_a_pause = self.begun and monotonic() >= self._began_at + idle_timeout
        return translated

    @abstractmethod
    def _error_for(self, fault: Fault, cause: BaseException) -> BudgetStoreError: ...

    def _is_disconnect(self, cause: Any) -> bool:
        """Ask SQLAlchemy whether the error means a lost connection, even if it never saw it."""
        connection = self._connection
        if isinstance(cause, OSError) or (connection is not None and is_gone(connection)):
            return True
        dialect = (connection or self.database.engine).dialect
        return dialect.is_disconnect(cause, self.driver.dbapi if self._connected else None, None)


def _came_from_a_statement(error: BaseException) -> bool:
    callers = (frame.f_locals.get("self") for frame, _ in walk_tb(error.__traceback__))
    return any(isinstance(each, Connection | Result | Driver | Link) for each in callers)
