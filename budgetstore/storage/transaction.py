"""One transaction: the store's own, or a savepoint in the caller's. Uncommitted, it rolls back."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy import Connection, Executable
from sqlalchemy.exc import SQLAlchemyError

from budgetstore.errors import BudgetStoreError, TransactionError
from budgetstore.storage import faults
from budgetstore.storage.direct import TUNED, Direct, direct_on, is_observed
from budgetstore.storage.faults import Fault
from budgetstore.storage.rows import Row
from budgetstore.storage.statements import Statement

if TYPE_CHECKING:
    from budgetstore.storage.database import Database

logger = logging.getLogger("budgetstore")
CHUNK = 1_000
_JOINED = "budgetstore.joined"


class Intent(Enum):
    READ = auto()  # statements that need not agree with each other
    SNAPSHOT = auto()  # reads of one instant
    VIEW = auto()  # reads that bring their own settings
    CALL = auto()  # reads and guarded writes that do, and that may each commit by themselves
    WRITE = auto()

    @property
    def writes(self) -> bool:
        return self is Intent.CALL or self is Intent.WRITE


class Transaction:
    """Driver errors leave the `with` as the library's errors."""

    joined = False
    connection: Connection
    # Of a private connection, whose session settings are already the store's.
    private: Direct | None = None
    direct: Direct | None = None  # where statements go, unless they have to go through SQLAlchemy

    def __init__(self, database: "Database", intent: Intent, wait: float) -> None:
        self.database = database
        self.intent = intent
        self.wait = wait  # for each lock, in seconds
        self.begun = True  # False while each statement commits by itself
        self.in_doubt = False  # a commit has been sent and not yet answered
        self.committed = False
        self._connected = False
        self.restorers: list[Callable[[], object]] = []

    def __enter__(self) -> Self:
        self.connection, self._connected = self._connect(), True
        try:
            self.repository = self.database.repository_for(self.connection.dialect)
            self.private = None if self.joined else self.connection.info.get(TUNED)
            if not is_observed(self.connection):
                self.direct = self.private or direct_on(self.connection)
            self._begin()
        except BaseException as error:
            self.__exit__(type(error), error, error.__traceback__)
            raise
        return self

    def _connect(self) -> Connection:
        return self.database.connections.take()

    def _begin(self) -> None:
        if not self.private:
            self.connection.begin()  # the application may open transactions from this event
        self.database.backend.begin(self)

    def ensure_begun(self) -> None:
        if not self.begun:
            self.run("BEGIN")
            self.begun = True

    def run(self, sql: str, parameters: Any = ()) -> Sequence[Row]:
        if self.direct is not None:
            return self.direct.run(sql, parameters)
        result = self.connection.exec_driver_sql(sql, parameters)
        return result.fetchall() if result.returns_rows else ()

    def run_many(self, sql: str, rows: Sequence[Row]) -> None:
        if self.direct is not None:
            self.direct.run_many(sql, rows)
        else:
            self.connection.exec_driver_sql(sql, list(rows))

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        if self.direct is not None:
            return self.direct.fetch(statement, values)
        return self.run(statement.sql, statement.bound(values))

    def fetch_write(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        """Run a statement that writes. Outside a transaction it commits by itself."""
        self.in_doubt = not self.begun
        return self.fetch(statement, values)

    def wrote_nothing(self) -> None:
        """The last write's guard failed, so there is no commit to be in doubt about."""
        self.in_doubt = False

    def stream(self, query: Executable) -> Iterator[Sequence[Row]]:
        """A large result in chunks, with a chance to be cancelled between them."""
        with self.connection.execute(query, execution_options={"yield_per": CHUNK}) as result:
            for chunk in result.partitions(CHUNK):
                yield chunk
                self.database.sleep(0)

    def commit(self) -> None:
        self.in_doubt = True
        self.database.backend.commit(self)
        self.committed = True

    def _roll_back(self) -> None:
        self.database.backend.roll_back(self)

    def _disconnect(self, *, broken: bool) -> None:
        self.database.connections.give_back(self.connection, broken=broken)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        translated, broken = None, True
        try:
            translated = None if error is None else self._translated(error)
            if not self.connection.invalidated:
                if not self.committed:
                    self._roll_back()
                while self.restorers:
                    self.restorers.pop()()
                broken = False
        except Exception as failure:
            # The outcome is already decided. This must not replace it.
            logger.debug("could not tidy up after a transaction: %r", failure)
        finally:
            self._connected = False
            self._disconnect(broken=broken)
        if translated is not None:
            raise translated from getattr(error, "orig", error)

    def abandon(self) -> None:
        """An interrupt can land on the way into `__exit__`, which would leave the locks held."""
        if self._connected:
            self.__exit__(None, None, None)

    def _translated(self, error: BaseException) -> BudgetStoreError | None:
        cause = getattr(error, "orig", None) or error
        if self.direct and not self.connection.invalidated and self._ends_the_connection(error):
            self.connection.invalidate()
        lost = self.connection.invalidated and isinstance(error, Exception)
        from_database = isinstance(
            error, SQLAlchemyError | self.connection.dialect.loaded_dbapi.Error
        )
        if isinstance(error, BudgetStoreError) or not (lost or from_database):
            return None
        fault = Fault.PASSING if lost else self.database.backend.fault(cause)
        if self.in_doubt and (lost or self.database.backend.may_have_committed(cause)):
            return faults.CommitLostError(f"the commit did not land: {faults.summary(cause)}")
        self.in_doubt = False
        return faults.error_for(fault, cause)

    def _ends_the_connection(self, error: BaseException) -> bool:
        """SQLAlchemy's own judgement, for an error that did not pass through it."""
        dialect = self.connection.dialect
        if isinstance(error, dialect.loaded_dbapi.Error):
            return dialect.is_disconnect(error, self.connection.connection, None)
        # After an interrupt the application's connection is kept, if it can be rolled back.
        return self.private is not None and not isinstance(error, Exception)


class JoinedTransaction(Transaction):
    """A savepoint. The caller's transaction stays usable whatever happens inside it."""

    joined = True

    def __init__(
        self, database: "Database", intent: Intent, wait: float, borrow: Callable[[], Connection]
    ) -> None:
        super().__init__(database, intent, wait)
        self._borrow = borrow
        self._saved = False
        self.before_release: list[Callable[[], object]] = []

    def _connect(self) -> Connection:
        connection = self._borrow()
        self._info = connection.info
        # Two calls in one transaction share its locks, so nothing would keep them apart.
        if self._info.setdefault(_JOINED, self) is not self:
            raise TransactionError(
                "another call is still running in this transaction; make joined calls one "
                "after another, or together with apply()"
            )
        return connection

    def _begin(self) -> None:
        # As any statement through SQLAlchemy would, or the caller's commit() would do nothing.
        if not self.connection.in_transaction():
            self.connection.begin()
        self.database.backend.join(self)

    def save(self) -> None:
        self.run("SAVEPOINT budgetstore")
        self._saved = True

    def commit(self) -> None:
        for step in self.before_release:
            step()
        if self._saved:
            self.run("RELEASE SAVEPOINT budgetstore")
        self.committed = True

    def _roll_back(self) -> None:
        if self._saved:
            self.run("ROLLBACK TO SAVEPOINT budgetstore")
            self.run("RELEASE SAVEPOINT budgetstore")

    def _disconnect(self, *, broken: bool) -> None:
        self._info.pop(_JOINED, None)
