"""Prepared statements on a private psycopg connection, through its `pq` layer.

A cursor spends as long choosing adapters for a write's hundred parameters as the rules do deciding.
"""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from msgspec import json
from psycopg import capabilities, errors, generators
from psycopg.abc import PQGen
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult
from sqlalchemy.util import await_only

from budgetstore.storage.direct import Direct
from budgetstore.storage.rows import Row
from budgetstore.storage.statements import Call, Statement

_digits = json.Encoder().encode  # of an int, or true or false; twice as fast as formatting


class Libpq(Direct):
    takes_cells = True
    pipelines = capabilities.has_pipeline()  # from libpq 14

    def __init__(self, driver_connection: Any, *, is_async: bool) -> None:
        self._driver, self._pgconn = driver_connection, driver_connection.pgconn
        self._is_async = is_async
        self._decoder = Transformer(driver_connection)
        self._names: dict[str, bytes] = {}
        self._numbers = count()

    def run(self, sql: str, parameters: Any = ()) -> Sequence[Row]:
        return self._execute(sql % parameters, [])

    def fetch(self, statement: Statement, values: Mapping[str, Any]) -> Sequence[Row]:
        return self._execute(statement.numbered, _texts(statement, values))

    def fetch_together(self, calls: Sequence[Call]) -> list[Sequence[Row]]:
        """In one round trip. After a failure the server skips the rest."""
        if not self.pipelines:
            return super().fetch_together(calls)
        pgconn = self._pgconn
        names = [self._name_of(statement.numbered) for statement, _ in calls]
        pgconn.enter_pipeline_mode()
        for name, (statement, values) in zip(names, calls, strict=True):
            pgconn.send_query_prepared(name, _texts(statement, values))
        pgconn.pipeline_sync()
        *results, _ = self._answers(_pipelined(pgconn, len(calls)))
        pgconn.exit_pipeline_mode()
        return [*map(self._rows, results)]

    def roll_back(self) -> None:
        """psycopg's own rollback would also throw away every prepared statement."""
        if self._pgconn.pipeline_status:
            self._pgconn.exit_pipeline_mode()
        if self._pgconn.transaction_status != TransactionStatus.IDLE:
            self._pgconn.send_query(b"ROLLBACK")
            self._answers(generators.execute(self._pgconn))

    def _execute(self, sql: str, parameters: list[bytes | None]) -> Sequence[Row]:
        try:
            self._pgconn.send_query_prepared(self._name_of(sql), parameters)
            [result] = self._answers(generators.execute(self._pgconn))
        except errors.InvalidSqlStatementName:
            if self._pgconn.transaction_status != TransactionStatus.IDLE:
                raise  # the whole transaction has to be tried again
            return self._execute(sql, parameters)
        return self._rows(result)

    def _name_of(self, sql: str) -> bytes:
        name = self._names.get(sql)
        if name is None:
            name = b"budgetstore_%d" % next(self._numbers)
            self._pgconn.send_prepare(name, sql.encode())
            self._answers(generators.execute(self._pgconn))
            self._names[sql] = name
        return name

    def _answers(self, exchange: PQGen[list[PGresult]]) -> list[PGresult]:
        answer = self._driver.wait(exchange)
        results: list[PGresult] = await_only(answer) if self._is_async else answer
        # Every one: a statement that commits by itself sends its rows before the commit can fail.
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                error = errors.error_from_result(result)
                if isinstance(error, errors.InvalidSqlStatementName):
                    self._names.clear()  # psycopg threw them all away, as it does after DDL
                raise error
        return results

    def _rows(self, result: PGresult) -> Sequence[Row]:
        self._decoder.set_pgresult(result)
        return self._decoder.load_rows(0, result.ntuples, tuple)


def _texts(statement: Statement, values: Mapping[str, Any]) -> list[bytes | None]:
    """The server reads each as the type that the statement gives that parameter."""
    return [
        None if each is None else each.encode() if isinstance(each, str) else _digits(each)
        for each in statement.listed(values)
    ]


def _pipelined(pgconn: PGconn, statements: int) -> PQGen[list[PGresult]]:
    yield from generators.send(pgconn)
    results: list[PGresult] = []
    for _ in range(statements + 1):  # the last answer marks the end of the pipeline
        results += yield from generators.fetch_many(pgconn)
    return results
