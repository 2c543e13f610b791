"""A transaction as a repository sees it: something that runs SQL and knows no tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any

from sqlalchemy import Connection

from budgetstore.storage.connections.drivers import Driver, Rows
from budgetstore.storage.rows.statements import Statement


class SqlRunner(ABC):
    """Statements go through SQLAlchemy if anything listens to the engine, or else to the driver."""

    driver: Driver
    writes: bool
    is_snapshot: bool
    joined: bool
    wait: float  # the seconds for which a statement may wait for each lock
    sleep: Callable[[float], None]
    begun = True  # False in autocommit mode, where each statement commits by itself
    in_doubt = False  # a commit has been sent and not yet answered
    opening_fence: str | None = None  # the fence as JSON, if it was read as the transaction began
    _answer_timeout: float
    _observed = False  # statements go through SQLAlchemy, for the sake of its echo and listeners
    _last_write = ""  # the SQL of the last write, which in autocommit mode is also the commit

    @property
    @abstractmethod
    def connection(self) -> Connection: ...

    def run(self, sql: str, parameters: Any = ()) -> Rows:
        """Run SQL that is written for this driver, and return all its rows."""
        driver = self.driver
        driver.statement_deadline = monotonic() + self._answer_timeout
        if self._observed:
            result = self.connection.exec_driver_sql(sql, parameters)
            rows: Rows = result.fetchall() if result.returns_rows else ()
        else:
            rows = driver.run(sql, parameters)
        driver.statement_deadline = 0
        return rows

    def run_many(self, sql: str, rows: Rows) -> None:
        self.driver.statement_deadline = monotonic() + self._answer_timeout
        if self._observed:
            self.connection.exec_driver_sql(sql, list(rows))
        else:
            self.driver.run_many(sql, rows)
        self.driver.statement_deadline = 0

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Rows:
        return self.run(statement.sql, statement.bound(values))

    def fetch_write(self, statement: Statement, values: Mapping[str, Any]) -> Rows:
        """Run a statement that writes. In autocommit mode, the statement is also the commit."""
        self.in_doubt, self._last_write = not self.begun, statement.sql
        return self.fetch(statement, values)

    def choose_repository(self, *, distributed: bool) -> None:  # noqa: B027
        """Switch to the repository for Citus, or for plain PostgreSQL, as a read has found."""

    def ensure_begun(self) -> None:  # noqa: B027
        """Leave autocommit mode, so that the statements from here on commit together."""
