"""A transaction as a repository sees it: something that runs SQL and knows no tables."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from sqlalchemy import Connection

from budgetstore.storage.connections.drivers import Rows
from budgetstore.storage.rows.statements import Statement


class SqlRunner(Protocol):
    """`storage.transaction.Transaction` implements this, and describes each member."""

    writes: bool
    is_snapshot: bool
    joined: bool
    wait: float
    in_doubt: bool
    opening_fence: str | None
    sleep: Callable[[float], None]

    @property
    def connection(self) -> Connection: ...
    def run(self, sql: str, parameters: Any = ()) -> Rows: ...
    def run_many(self, sql: str, rows: Rows) -> None: ...
    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Rows: ...
    def fetch_write(self, statement: Statement, values: Mapping[str, Any]) -> Rows: ...
    def ensure_begun(self) -> None: ...
    def choose_repository(self, *, distributed: bool) -> None: ...
