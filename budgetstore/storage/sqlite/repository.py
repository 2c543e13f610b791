"""SQLite's statements. A call that writes already holds the database's one write lock."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Any

from sqlalchemy import ColumnElement, Dialect, Text, func, type_coerce
from sqlalchemy.dialects.sqlite import Insert, insert
from sqlalchemy.sql.selectable import SelectBase

from budgetstore.errors import BudgetOverflowError
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Fence, GrantUsage
from budgetstore.rules.ledger.facts import Facts, Wanted
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.calls import guards, numbering
from budgetstore.storage.calls.lookups import Lookups
from budgetstore.storage.calls.steps import FENCE, STEPS, Items
from budgetstore.storage.dialect_sql import SqliteSql
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.tables import Record, Table
from budgetstore.storage.sql_runner import SqlRunner
from budgetstore.storage.sqlite import statements
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.text.jsontext import from_json, to_json

_CHECKS_AT_ONCE = 512  # items of each step in one SELECT, which may have 32,766 parameters


class SqliteRepository(Repository):
    sql, _greatest = SqliteSql(), func.max
    single_writer = True

    def __init__(self, dialect: Dialect, schema: str | None) -> None:
        super().__init__(dialect, schema)
        self._checks = {
            name: statements.check(step, self.names[step.table.short_name])
            for name, step in ({"fence": FENCE} | STEPS).items()
            if step.requires
        }
        self._writes = {
            name: statements.write(step, self.names[step.table.short_name])
            for name, step in STEPS.items()
            if step.updates or step.inserts
        }
        self._read_sql = cache(partial(statements.read, self.tables, self.names))
        self._guard_sql = lru_cache(100)(self._make_guard_sql)

    def _make_guard_sql(self, *counts: tuple[str, int]) -> str:
        checks = ", ".join(self._checks[name].for_items(count) for name, count in counts)
        return f"SELECT ({self.statement(self._last_index).sql}), {checks}"

    def read(self, tx: SqlRunner, wanted: Wanted, fence: Fence | None, *, lock: bool) -> Facts:
        lookups = Lookups(wanted, fence)
        lists = {kind: to_json(items) for kind, items in lookups.items.items() if items}
        rows = tx.run(self._read_sql(*lists), (lookups.known_generation, *lists.values()))
        found = [(table, each) for table, json_array in rows for each in from_json(json_array)]
        fence_row = found.pop(0)[1] if found and found[0][0] == "fence" else None
        facts = lookups.facts(self.tables, fence_row, found)
        facts.final = tx.writes
        return facts

    def write(self, tx: SqlRunner, ledger: Ledger, token: int) -> str | None:
        items = guards.guarded_items(ledger, token)
        checked = self._check(tx, items | {"fence": [guards.fence_item(ledger)]})
        if checked is None:
            return "a guard failed"
        if not ledger.events:
            return None
        last_index, usages = checked
        indexes = range(last_index + 1, last_index + 1 + len(ledger.events))
        if indexes[-1] > MAX_AMOUNT:
            raise BudgetOverflowError("commit_index")
        shifts = {}
        for (key, *_), stored in zip(items["grants"], usages, strict=False):
            if seen := ledger.grants[key].stored:
                shifts[key] = shares.plus(stored, seen, -1)
        numbering.fill_in(ledger, indexes, shifts)
        # Under the one write lock, a stored tree's row needs no update.
        items["trees"] = [(key, version) for key, version in items["trees"] if version is None]
        for name, rows in (items | numbering.numbered_items(ledger)).items():
            if rows and name in self._writes:
                sql, parameters = self._writes[name]
                tx.run_many(sql, [parameters((*row, token)) for row in rows])
        return None

    def _check(self, tx: SqlRunner, items: Items) -> tuple[int, list[GrantUsage]] | None:
        """The last commit index and each grant's stored usage, or None if any guard fails."""
        usages: list[GrantUsage] = []
        for start in range(0, max(map(len, items.values())), _CHECKS_AT_ONCE):
            counts = []
            values: list[Any] = []
            for name, rows in items.items():
                if len(rows) > start and name in self._checks:
                    some = rows[start : start + _CHECKS_AT_ONCE]
                    # Repeating an item up to a power of two means few statements to prepare.
                    some += some[-1:] * ((1 << (len(some) - 1).bit_length()) - len(some))
                    counts.append((name, len(some)))
                    for row in some:
                        values += self._checks[name].parameters(row)
            [(last_index, *found)] = tx.run(self._guard_sql(*counts), tuple(values))
            if not all(found):
                return None
            if counts[0][0] == "grants":
                usages += from_json(found[0])
        return last_index, usages

    def put(self, tx: SqlRunner, table: Table, records: Sequence[Record], *only: str) -> None:
        if records:
            putting = self.statement(self._put_statement, table, only)
            tx.run_many(putting.sql, [*map(table.row, records)])

    def _put_statement(self, table: Table, only: Sequence[str]) -> Insert:
        return self._replacing(insert(table.clause), table, only)

    def number(self, tx: SqlRunner, indexes: Sequence[int], first: int) -> None:
        sql = f"UPDATE {self.names['events']} SET position = ? WHERE commit_index = ?"
        tx.run_many(sql, [*enumerate(indexes, first)])

    def in_query(self, column: ColumnElement[Any], query: SelectBase) -> ColumnElement[bool]:
        return column.in_(query)

    def texts(self, array: ColumnElement[str]) -> ColumnElement[str]:
        return type_coerce(func.json_each(array).table_valued("value").c.value, Text)
