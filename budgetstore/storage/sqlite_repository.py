"""SQLite's statements. The transaction already holds the one write lock, and a trip is free."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, TableClause, Update, func, literal_column, select
from sqlalchemy.dialects.sqlite import Insert, insert
from sqlalchemy.sql.selectable import TableValuedAlias
from sqlalchemy.types import TypeEngine

from budgetstore.rules.ledger import Ledger
from budgetstore.storage import rows
from budgetstore.storage.repository import Guard, Repository
from budgetstore.storage.rows import Row
from budgetstore.storage.statements import int_value
from budgetstore.storage.tables import changing_columns, key_of
from budgetstore.storage.transaction import Transaction


class SqliteRepository(Repository):
    single_writer = True

    def lock(self, tx: Transaction, accounts: Sequence[str]) -> None:
        pass

    def lock_fence(self, tx: Transaction) -> None:
        pass

    def write(self, tx: Transaction, ledger: Ledger, token: int, *, guarded: bool) -> bool:
        values: dict[str, Any] = {}
        guard = self._guard(ledger, values) if guarded else None
        lone = self._lone_account(ledger, token, values)
        if guard and not lone:
            self._pass_versions(ledger, values)
        passed = tx.fetch(self._statement(self._gate, guard, lone), values)
        if not passed:
            return False
        first = passed[0][0] + 1
        ledger.assign(range(first, first + len(ledger.entries)))
        for table, changed in self._changes(ledger, token, lone=lone):
            self.put(tx, table, changed)
        events = [rows.event_row(entry, token) for entry in ledger.entries.values()]
        self.put(tx, self.tables.events, events)
        return True

    def _gate(self, guard: Guard | None, lone: bool) -> Select[Any] | Update:
        """Gives the last commit index, if the guard holds."""
        last = self._last_index()
        if lone:
            return self._lone_update(guard).returning(last.scalar_subquery())
        return last.where(self._all_unchanged(), *self._conditions(guard)) if guard else last

    def put(self, tx: Transaction, table: TableClause, new_rows: Sequence[Row]) -> None:
        tx.run_many(self._statement(self._put_statement, table).sql, new_rows)

    def _put_statement(self, table: TableClause) -> Insert:
        adding = insert(table)
        if table is self.tables.events:
            return adding
        changing = {name: adding.excluded[name] for name in changing_columns(table)}
        if not changing:
            return adding.on_conflict_do_nothing()
        return adding.on_conflict_do_update(index_elements=key_of(table), set_=changing)

    def number(self, tx: Transaction, indexes: Sequence[int], first: int) -> None:
        tx.run_many(self._statement(self._number_statement).sql, [*enumerate(indexes, first)])

    def _number_statement(self) -> Update:
        events = self.tables.events
        chosen = events.update().where(events.c.commit_index == int_value("index"))
        return chosen.values(position=int_value("place"))

    def continue_above(self, tx: Transaction, index: int) -> None:
        pass

    def _among(self, column: ColumnElement[Any], array: ColumnElement[str]) -> ColumnElement[bool]:
        return column.in_(select(self._elements(array).c.value))

    def _elements(self, array: ColumnElement[str]) -> TableValuedAlias:
        return func.json_each(array).table_valued("value")

    def _field(
        self, array: ColumnElement[Any], at: int, kind: TypeEngine[Any]
    ) -> ColumnElement[Any]:
        return func.json_extract(array, literal_column(f"'$[{at}]'"), type_=kind)

    def _packed(self, table: TableClause, *, every_row: bool = False) -> ColumnElement[Any]:
        row = func.json_array(*table.columns)
        return func.json_group_array(row) if every_row else row
