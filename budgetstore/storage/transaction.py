"""One transaction: the store's own, or a savepoint in the caller's. Uncommitted, it rolls back."""

import logging
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from time import monotonic
from traceback import walk_tb
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy import Connection, Executable

from budgetstore.errors import BudgetStoreError, TransactionError
from budgetstore.storage.connections import faults, internals, interrupts
from budgetstore.storage.connections.drivers import Driver, Rows
from budgetstore.storage.connections.faults import Fault
from budgetstore.storage.connections.link import Link, driver_of, is_gone
from budgetstore.storage.connections.watchdog import watchdog
from budgetstore.storage.database import Database
from budgetstore.storage.rows.statements import Statement

if TYPE_CHECKING:
    from budgetstore.storage.repository import Repository

logger = logging.getLogger("budgetstore")
CHUNK = 1_000
IDLE_TIMEOUT = 5.0  # seconds after which PostgreSQL ends a call that sits idle in a transaction
_JOINED = "budgetstore.joined"


class Intent(Enum):
    READ = auto()  # statements that need not agree with each other
    LIST = auto()  # the same, for a page: the fence comes along with the settings
    SNAPSHOT = auto()  # reads of one instant
    REPORT = auto()  # the same, except on a cluster, where that would hold others up
    VIEW = auto()  # reads that bring their own settings
    CALL = auto()  # reads and guarded writes that do, and that may each commit by themselves
    WRITE = auto()

    @property
    def writes(self) -> bool:
        return self is Intent.CALL or self is Intent.WRITE


class Transaction(ABC):
    """Driver errors leave the `with` as the library's errors. Each database has a subclass."""

    connection: Connection
    repository: "Repository"
    driver: Driver
    begun = True  # False while each statement commits by itself
    in_doubt = False  # a commit has been sent and not yet answered
    committed = False
    overran = False  # it was cut for outlasting `in_time`
    opening_fence: str | None = None  # what `budgetstore_read` gave as the transaction began
    _entered = _connected = _saved = False
    _observed = True  # whether statements go through SQLAlchemy, for its echo and listeners
    _written = ""  # the last statement that may have committed by itself
    _link: Link | None = None

    def __init__(
        self,
        database: Database,
        intent: Intent,
        wait: float,
        borrow: Callable[[], Connection] | None = None,
    ) -> None:
        self.database = database
        self.intent = intent
        self.wait = wait  # for each lock, in seconds
        self.joined = borrow is not None
        self._borrow = borrow
        self._began_at, self._older_error = monotonic(), sys.exception()
        self._longest_silence = database.network_timeout + 2 * wait

    @abstractmethod
    def _begin(self, link: Link) -> None:
        """Start the store's own transaction, calling `_check_out` on the way."""

    @abstractmethod
    def _join(self) -> None:
        """Start a savepoint in the caller's transaction, if one is needed."""

    @abstractmethod
    def _fault(self, cause: BaseException) -> Fault: ...

    def __enter__(self) -> Self:
        try:
            self._entered = True
            if self._borrow is None:
                self._begin(self._take_link())
            else:
                self._take_theirs(self._borrow())
                self._join()
        except BaseException as error:
            self.__exit__(type(error), error, error.__traceback__)
            raise
        return self

    def _take_link(self) -> Link:
        database = self.database
        while True:
            link = self._link = database.pool.take(self, database.network_timeout)
            if link.source is database.engine.pool and monotonic() < link.expires:
                return link
            if database.connect(link):
                return link

    def _check_out(self, link: Link, hooked: bool) -> None:
        self._use(link.connection_for(self.database.engine, check_out=hooked), link.driver)
        link.uses += 1

    def _take_theirs(self, connection: Connection) -> None:
        self._info = connection.info
        # Two calls in one transaction share its locks, so nothing would keep them apart.
        if self._info.setdefault(_JOINED, self) is not self:
            if self._borrow is self.database.stand_in:
                raise faults.locked()
            raise TransactionError(
                "another call is still running in this transaction; make joined calls one "
                "after another, or together with apply()"
            )
        self._use(connection, None)
        # As any statement through SQLAlchemy would, or the caller's commit() would do nothing.
        if not connection.in_transaction():
            connection.begin()

    def _use(self, connection: Connection, driver: Driver | None) -> None:
        self.connection = connection
        self.driver = driver or driver_of(connection)
        self._connected = True
        self._observed = internals.is_observed(connection)
        database = self.database
        self.repository = database.repository_for(connection.dialect, database.repository_type)

    def choose_repository(self, *, distributed: bool) -> None:  # noqa: B027
        """Switch to the repository that suits the tables, as a read has just found them."""

    def _save(self) -> None:
        self.run("SAVEPOINT budgetstore")
        self._saved = True

    def ensure_begun(self) -> None:  # noqa: B027
        """From here on, statements commit together."""

    def allow_pauses(self) -> None:  # noqa: B027
        """Keep the locks however long the caller or a statement takes."""

    def stop_readers_blocking(self) -> None:  # noqa: B027
        """For good, and for every connection to this database."""

    @contextmanager
    def in_time(self, patiences: float = 2) -> Iterator[None]:
        """Cut our own connection if these statements, however they are run, take longer in all."""
        driver, seconds = self.driver, patiences * self.database.network_timeout
        if self.joined or driver.all_due:
            yield
            return
        try:
            driver.all_due = monotonic() + seconds
            yield
        finally:
            if driver.silenced and 0 < driver.all_due < monotonic():
                self.overran, self._longest_silence = True, seconds
            driver.all_due = 0

    def run(self, sql: str, parameters: Any = ()) -> Rows:
        driver = self.driver
        driver.due = monotonic() + self._longest_silence
        if self._observed:
            result = self.connection.exec_driver_sql(sql, parameters)
            rows: Rows = result.fetchall() if result.returns_rows else ()
        else:
            rows = driver.run(sql, parameters)
        driver.due = 0
        return rows

    def run_many(self, sql: str, rows: Rows) -> None:
        self.driver.due = monotonic() + self._longest_silence
        if self._observed:
            self.connection.exec_driver_sql(sql, list(rows))
        else:
            self.driver.run_many(sql, rows)
        self.driver.due = 0

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Rows:
        return self.run(statement.sql, statement.bound(values))

    def fetch_write(self, statement: Statement, values: Mapping[str, Any]) -> Rows:
        """Run a statement that writes. Outside a transaction it commits by itself."""
        self.in_doubt, self._written = not self.begun, statement.sql
        return self.fetch(statement, values)

    def wrote_nothing(self) -> None:
        """The last write's guard failed, so there is no commit to be in doubt about."""
        self.in_doubt = False

    def stream(self, query: Executable, values: Mapping[str, Any] | None = None) -> Iterator[Rows]:
        """A large result in chunks, with a chance to be cancelled between them."""
        options = {"yield_per": CHUNK}
        with self.connection.execute(query, values, execution_options=options) as result:
            for chunk in result.partitions(CHUNK):
                yield chunk
                self.database.sleep(0)

    def commit(self) -> None:
        if not self.joined:
            self.in_doubt = True
            self._end("commit")
        elif self._saved:
            self.run("RELEASE SAVEPOINT budgetstore")
        self.committed = True

    def _roll_back(self) -> None:
        if not self.joined:
            self._end("rollback")
        elif self._saved:
            self.run("ROLLBACK TO SAVEPOINT budgetstore")
            self.run("RELEASE SAVEPOINT budgetstore")

    def _end(self, how: str) -> None:
        driver = self.driver
        driver.due = monotonic() + self._longest_silence
        known = self.connection.get_transaction() is not None
        if known:
            getattr(self.connection, how)()
        # SQLAlchemy has not heard of what went straight to the driver, and forgets a failed commit.
        if self.begun and (not known or how == "rollback"):
            getattr(driver.dbapi, how)()
        driver.due = 0

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        translated, sound = None, False
        interrupt = error and interrupts.find(error, self._older_error)
        try:
            if error is not None and interrupt is None:
                translated = self._translated(error)
            if self._connected and not (is_gone(self.connection) or self.driver.silenced):
                # What an interrupt left half done is not worth the risk on a link of our own.
                interrupted = self.driver.due and translated is None and self._can_reconnect()
                if not (self.committed or interrupted):
                    self._roll_back()
                sound = not interrupted
        except self.database.errors as failure:
            interrupt = interrupts.find(failure, self._older_error)
            # The outcome is already decided. This must not replace it.
            logger.debug("could not tidy up after a transaction: %r", failure)
        finally:
            self._connected = False
            self._let_go(sound)
            self._entered = False
        if interrupt is not None and interrupt is not error:
            raise interrupt from None
        if translated is not None:
            if isinstance(translated, faults.TransientError) and not self.overran:
                translated.after_a_pause = self._was_paused()
            raise translated from getattr(error, "orig", error)

    def _was_paused(self) -> bool:
        lasted = monotonic() - self._began_at
        is_ours = self.begun and hasattr(self, "driver") and not self.driver.silenced
        return is_ours and lasted >= min(IDLE_TIMEOUT, self.database.network_timeout)

    def _can_reconnect(self) -> bool:
        return not (self.joined or self.database.pool.single)

    def _let_go(self, sound: bool) -> None:
        if not self.joined:
            self.database.give_back(self, self._link, sound=sound)
        elif hasattr(self, "_info") and self._info.get(_JOINED) is self:
            del self._info[_JOINED]
            if hasattr(self, "driver"):
                self.driver.due = 0
                watchdog.watched.discard(self.driver)
                self.driver.restore()

    def abandon(self) -> None:
        """An interrupt can land on the way into `__exit__`, which would leave the locks held."""
        if self._entered:
            self.__exit__(None, None, None)

    def _translated(self, error: BaseException) -> BudgetStoreError | None:
        if not isinstance(error, self.database.errors):
            return None
        if isinstance(error, OSError | UnicodeError) and not _came_from_a_statement(error):
            return None  # as from the caller's file, or its `progress`
        cause = getattr(error, "orig", None) or error
        driver = self.driver if self._connected else getattr(self._link, "driver", None)
        if driver is not None and driver.silenced:
            fault, cause = Fault.LOST, faults.silence(self._longest_silence)
        else:
            fault = Fault.LOST if self._is_disconnect(cause) else self._fault(cause)
        if fault is Fault.LOST:
            if self._connected and not is_gone(self.connection):
                self.connection.invalidate()
            if not self.joined:
                self.database.pool.expire()
        if self.in_doubt and (fault in (Fault.LOST, Fault.UNSURE) or self._is_a_listeners(error)):
            return faults.CommitLostError(f"the commit did not land: {faults.summary(cause)}")
        self.in_doubt = False
        return self._error_for(fault, cause)

    def _is_a_listeners(self, error: BaseException) -> bool:
        """Such an error may have come after our statement, and so after its commit."""
        failed = getattr(error, "statement", None) or ""
        return self._observed and not self.begun and self._written not in failed

    def _error_for(self, fault: Fault, cause: BaseException) -> BudgetStoreError:
        return faults.error_for(fault, cause)

    def _is_disconnect(self, cause: Any) -> bool:
        """SQLAlchemy's own judgement, also for an error that did not pass through it."""
        if isinstance(cause, OSError) or (self._connected and is_gone(self.connection)):
            return True
        dialect = self.connection.dialect if self._connected else self.database.engine.dialect
        pooled = self.connection.connection if self._connected else None
        return dialect.is_disconnect(cause, pooled, None)


def _came_from_a_statement(error: BaseException) -> bool:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    return any(each.startswith(("sqlalchemy.engine", Driver.__module__)) for each in modules)
