"""SQLite's statements. The transaction already holds the one write lock, and a trip is free."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    TableClause,
    Text,
    Update,
    func,
    literal_column,
    type_coerce,
)
from sqlalchemy.dialects.sqlite import Insert, insert
from sqlalchemy.sql.selectable import SelectBase, TableValuedAlias
from sqlalchemy.types import TypeEngine

from budgetstore.rules.core.ledger import Ledger
from budgetstore.storage import guards, rows
from budgetstore.storage.guards import Guard
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows import Row
from budgetstore.storage.statements import int_value
from budgetstore.storage.transaction import Transaction


class SqliteRepository(Repository):
    single_writer = True

    def locking(self, tx: Transaction, accounts: Sequence[str]) -> None:
        return None

    def lock_fence(self, tx: Transaction) -> None:
        pass

    def write(self, tx: Transaction, ledger: Ledger, token: int, *, guarded: bool) -> bool:
        values: dict[str, Any] = {}
        unwritten = [each for each in ledger.assumed_events if each not in ledger.entries]
        guard = guards.pass_assumptions(ledger, values, unwritten) if guarded else None
        lone = guards.pass_accounts(ledger, values, token)
        passed = tx.fetch(self.statement(self._gate, guard, lone), values)
        if not passed:
            return False
        first = passed[0][0] + 1
        ledger.assign(range(first, first + len(ledger.entries)))
        for table, changed in self.changes(ledger, token, lone=lone):
            self.put(tx, table, changed)
        events = [rows.event_row(entry, token) for entry in ledger.entries.values()]
        self.put(tx, self.tables.events, events)
        return True

    def _gate(self, guard: Guard | None, lone: bool) -> Select[Any] | Update:
        """Gives the last commit index, if the guard holds."""
        last = self._last_index()
        if lone:
            return guards.lone_update(self, guard).returning(last.scalar_subquery())
        return last.where(*guards.conditions(self, guard))

    def put(self, tx: Transaction, table: TableClause, new_rows: Sequence[Row]) -> None:
        tx.run_many(self.statement(self._put_statement, table).sql, new_rows)

    def _put_statement(self, table: TableClause) -> Insert:
        return self._replacing(insert(table), table)

    def number(self, tx: Transaction, indexes: Sequence[int], first: int) -> None:
        tx.run_many(self.statement(self._number_statement).sql, [*enumerate(indexes, first)])

    def _number_statement(self) -> Update:
        events = self.tables.events
        chosen = events.update().where(events.c.commit_index == int_value("index"))
        return chosen.values(position=int_value("place"))

    def continue_above(self, tx: Transaction, index: int) -> None:
        pass

    def in_query(self, column: ColumnElement[Any], query: SelectBase) -> ColumnElement[bool]:
        return column.in_(query)

    def texts(self, array: ColumnElement[str]) -> ColumnElement[str]:
        return type_coerce(self.elements(array).c.value, Text)

    def elements(self, array: ColumnElement[str]) -> TableValuedAlias:
        return func.json_each(array).table_valued("value")

    def field(
        self, array: ColumnElement[Any], at: int, kind: TypeEngine[Any]
    ) -> ColumnElement[Any]:
        return func.json_extract(array, literal_column(f"'$[{at}]'"), type_=kind)

    def packed(self, table: TableClause, *, every_row: bool = False) -> ColumnElement[Any]:
        row = func.json_array(*table.columns)
        return func.json_group_array(row) if every_row else row
