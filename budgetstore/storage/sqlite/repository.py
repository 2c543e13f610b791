"""SQLite's statements. A call that writes already holds the one write lock, and a trip is free."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, Update, func, type_coerce
from sqlalchemy.dialects.sqlite import Insert, insert
from sqlalchemy.sql.selectable import SelectBase

from budgetstore.errors import BudgetOverflowError
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import COST, INVOCATIONS, Fence, GrantUsage
from budgetstore.rules.ledger.facts import Facts, Wanted
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.calls import changes, guards
from budgetstore.storage.calls.guards import Part
from budgetstore.storage.calls.lookups import Lookups
from budgetstore.storage.repository import Repository, Stale
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.statements import int_value
from budgetstore.storage.rows.tables import Record, Table
from budgetstore.storage.sqlite import statements
from budgetstore.storage.transaction import Transaction
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.text.jsontext import from_json, to_json


class SqliteRepository(Repository):
    single_writer = True

    def read(self, tx: Transaction, wanted: Wanted, fence: Fence | None, *, lock: bool) -> Facts:
        lookups = Lookups(wanted, fence)
        always = {"accounts": to_json(wanted.accounts), "plans_of": lookups.parts[0]["plans_of"]}
        values = _lists(lookups.parts, statements.LOOKUPS) | always
        found = tx.fetch(self.statement(statements.reading, self.tables, (*values,)), values)
        parsed = [(kind, packed and from_json(packed)) for kind, packed in found]
        fence_row = parsed.pop(0)[1] if parsed and parsed[0][0] == "fence" else None
        facts = lookups.facts(self.tables, fence_row, parsed)
        facts.final = tx.intent.writes
        return facts

    def write(self, tx: Transaction, ledger: Ledger, token: int) -> Stale | None:
        parts = guards.account_guards(ledger, token, stores_check=False)
        lists = _lists(parts.values(), statements.GUARDS)
        values = {**guards.fence_guard(ledger), **lists, "accounts": to_json([*parts])}
        passed = tx.fetch(self.statement(self._guarding, (*lists,)), values)
        shifts = _shifts(parts, from_json(passed[0][1])) if passed else None
        if shifts is None:
            return Stale(self.read(tx, ledger.wanted, ledger.fence, lock=True), "a guard failed")
        if ledger.entries:
            indexes = range(passed[0][0] + 1, passed[0][0] + 1 + len(ledger.entries))
            if indexes[-1] > MAX_AMOUNT:
                raise BudgetOverflowError("commit_index")
            changes.complete(ledger, indexes, shifts)
            self._store(tx, ledger, parts, token)
        return None

    def _guarding(self, given: Collection[str]) -> Select[Any]:
        return statements.guarding(self.tables, self._last_index(), given)

    def _store(self, tx: Transaction, ledger: Ledger, parts: dict[str, Part], token: int) -> None:
        t = self.tables
        accounts = [
            conversions.ACCOUNT.record(guards.written_account(ledger, key, token))
            for key, part in parts.items()
            if "new_account" in part
            or any(part.get("added", ()))
            or part.get("next_version") == token
        ]
        if accounts:
            self.put(tx, t.accounts, accounts)
        by_table: dict[str, list[Record]] = {}
        for name, record in changes.records(ledger):
            if name not in ("counters", "mentions"):
                record["token" if name == "events" else "version"] = token
            guards.append(by_table, name.rpartition("_")[2], record)
        for name, records in by_table.items():
            if name == "counters":
                tx.run_many(self.statement(self._adding).sql, [*map(t.counters.row, records)])
            else:
                self.put(tx, getattr(t, name), records)

    def _adding(self) -> Insert:
        counters = self.tables.counters
        adding, c = insert(counters.clause), counters.c
        given = adding.excluded
        merged: dict[str, Any] = {name: given[name] for name in counters.changing}
        merged |= {f: c[f] + given[f] for f in ("consumed", "reserved", "unaccounted", "owed")}
        latest = c.last_admitted_at, given.last_admitted_at
        merged["last_admitted_at"] = func.coalesce(func.max(*latest), *latest)
        return adding.on_conflict_do_update(index_elements=counters.key, set_=merged)

    def lock_fence(self, tx: Transaction) -> None:
        pass

    def put(
        self,
        tx: Transaction,
        table: Table,
        records: Sequence[Record],
        replacing: tuple[str, ...] | None = None,
    ) -> None:
        putting = self.statement(self._put_statement, table, replacing)
        tx.run_many(putting.sql, [*map(table.row, records)])

    def _put_statement(self, table: Table, replacing: tuple[str, ...] | None) -> Insert:
        return self._replacing(insert(table.clause), table, replacing)

    def number(self, tx: Transaction, indexes: Sequence[int], first: int) -> None:
        tx.run_many(self.statement(self._number_statement).sql, [*enumerate(indexes, first)])

    def _number_statement(self) -> Update:
        events = self.tables.events
        chosen = events.clause.update().where(events.c.commit_index == int_value("index"))
        return chosen.values(position=int_value("place"))

    def continue_above(self, tx: Transaction, index: int) -> None:
        pass

    def in_query(self, column: ColumnElement[Any], query: SelectBase) -> ColumnElement[bool]:
        return column.in_(query)

    def texts(self, array: ColumnElement[str]) -> ColumnElement[str]:
        return type_coerce(func.json_each(array).table_valued("value").c.value, Text)


def _lists(parts: Collection[Part], names: Sequence[str]) -> dict[str, str]:
    """Each list that any account has, with all the accounts' items."""
    joined: dict[str, list[Any]] = {}
    for part in parts:
        for name in names:
            if name in part:
                joined.setdefault(name, []).extend(part[name])
    return {name: to_json(items) for name, items in joined.items()}


def _shifts(parts: dict[str, Part], found: list[list[Any]]) -> dict[str, GrantUsage] | None:
    """How far each grant's usage is from what was assumed, or None if an account's guard fails."""
    stored = {account: (version, figures) for account, version, *figures in found}
    shifts = {}
    for key, part in parts.items():
        version, figures = stored.get(key, (None, []))
        if version != part.get("version"):
            return None
        if "added" in part:
            usage: Any = shares.NO_SHARE if figures[0] is None else tuple(figures)
            fewest, most, least_cost, most_cost = part["ranges"]
            if (
                not fewest <= shares.grant_used(usage, INVOCATIONS) <= most
                or not least_cost <= shares.grant_used(usage, COST) <= most_cost
                or (part["pinned"] and usage != part["assumed"])
            ):
                return None
            shifts[key] = shares.plus(usage, part["assumed"], -1)
    return shifts
