"""Prepared statements on a private psycopg connection, through its `pq` layer.

A cursor spends as long choosing adapters for a write's hundred parameters as the rules do deciding.
"""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from psycopg import errors, generators
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult
from sqlalchemy.util import await_only

from budgetstore.storage.direct import Direct
from budgetstore.storage.rows import Row
from budgetstore.storage.statements import Statement


class Libpq(Direct):
    takes_cells = True

    def __init__(self, driver_connection: Any, *, is_async: bool) -> None:
        self._driver, self._pgconn = driver_connection, driver_connection.pgconn
        self._is_async = is_async
        self._decoder = Transformer(driver_connection)
        self._names: dict[bytes, bytes] = {}
        self._numbers = count()

    def run(self, sql: str, parameters: Any = ()) -> Sequence[Row]:
        return self._execute((sql % parameters).encode(), [])

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        # As text, which the server reads as the type that the statement gives each parameter.
        texts = [None if each is None else f"{each}".encode() for each in statement.listed(values)]
        return self._execute(statement.numbered, texts)

    def roll_back(self) -> None:
        """psycopg's own rollback would also throw away every prepared statement."""
        if self._pgconn.transaction_status != TransactionStatus.IDLE:
            self._pgconn.send_query(b"ROLLBACK")
            self._answer()

    def _execute(self, sql: bytes, parameters: list[bytes | None]) -> Sequence[Row]:
        try:
            self._pgconn.send_query_prepared(self._names.get(sql) or self._prepare(sql), parameters)
            result = self._answer()
        except errors.InvalidSqlStatementName:
            # psycopg has thrown them away, as it does after a migration. BEGIN is prepared too,
            # so this shows before a transaction has anything to lose.
            self._names.clear()
            if self._pgconn.transaction_status != TransactionStatus.IDLE:
                raise
            return self._execute(sql, parameters)
        self._decoder.set_pgresult(result)
        return self._decoder.load_rows(0, result.ntuples, tuple)

    def _prepare(self, sql: bytes) -> bytes:
        name = b"budgetstore_%d" % next(self._numbers)
        self._pgconn.send_prepare(name, sql)
        self._answer()
        self._names[sql] = name
        return name

    def _answer(self) -> PGresult:
        answer = self._driver.wait(generators.execute(self._pgconn))
        result: PGresult = (await_only(answer) if self._is_async else answer)[0]
        if result.status == ExecStatus.FATAL_ERROR:
            raise errors.error_from_result(result)
        return result
