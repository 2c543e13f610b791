"""What a unit of work asks of a database. The repository never commits.

Subclasses supply what differs between databases. `loading` and `guards` build on their hooks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import (
    ColumnElement,
    Dialect,
    Select,
    TableClause,
    Text,
    func,
    literal,
    select,
    text,
    union,
    union_all,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.elements import CompilerElement
from sqlalchemy.sql.selectable import SelectBase, TableValuedAlias
from sqlalchemy.types import TypeEngine

from budgetstore.errors import SchemaError
from budgetstore.models import NAMED_BY_CALLER
from budgetstore.rules.core.facts import Facts
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Entry, Fence, GrantUsage
from budgetstore.storage import rows
from budgetstore.storage.rows import Row
from budgetstore.storage.statements import Arity, Call, Statement, number, text_value
from budgetstore.storage.tables import Tables, changing_columns, key_of
from budgetstore.storage.transaction import Transaction
from budgetstore.values.jsontext import to_json

Upsert = TypeVar("Upsert", postgresql.Insert, sqlite.Insert)


class Repository(ABC):
    # Whether one lock covers the whole database, so that any two calls may share a commit.
    single_writer: bool

    def __init__(self, dialect: Dialect, schema: str | None) -> None:
        self.tables = Tables(schema)
        self._dialect = dialect
        self._statements: dict[tuple[Any, ...], Statement] = {}

    @abstractmethod
    def locking(self, tx: Transaction, accounts: Sequence[str]) -> Call | None:
        """What locks these accounts, in this order, whether or not they exist yet."""

    @abstractmethod
    def lock_fence(self, tx: Transaction) -> None:
        """Wait for every transaction that has read the fence, and keep new ones out."""

    @abstractmethod
    def write(self, tx: Transaction, ledger: Ledger, token: int, *, guarded: bool) -> bool:
        """Write a ledger's changes and number its entries.

        A guarded write does nothing, and returns False, unless every fact that the ledger
        relied on still holds.
        """

    @abstractmethod
    def put(self, tx: Transaction, table: TableClause, new_rows: Sequence[Row]) -> None:
        """Insert rows, or replace the changing columns of those that exist."""

    @abstractmethod
    def number(self, tx: Transaction, indexes: Sequence[int], first: int) -> None:
        """Give these events, in order, the positions from `first` up."""

    @abstractmethod
    def continue_above(self, tx: Transaction, index: int) -> None:
        """Make sure that new events are numbered above rows that came with their own indexes."""

    @abstractmethod
    def in_query(self, column: ColumnElement[Any], query: SelectBase) -> ColumnElement[bool]:
        """`IN`, planned as an index probe for each row of the query."""

    @abstractmethod
    def texts(self, array: ColumnElement[str]) -> ColumnElement[str]:
        """A column of the elements of a JSON array of text."""

    @abstractmethod
    def elements(self, array: ColumnElement[str]) -> TableValuedAlias:
        """The elements of a JSON array, in a column named `value`."""

    @abstractmethod
    def field(
        self, array: ColumnElement[Any], at: int, kind: TypeEngine[Any]
    ) -> ColumnElement[Any]:
        """One item of a JSON array."""

    @abstractmethod
    def packed(self, table: TableClause, *, every_row: bool = False) -> ColumnElement[Any]:
        """A row as the text of a JSON array or, as an aggregate, an array of them."""

    def statement(self, build: Callable[..., CompilerElement], *shape: Any) -> Statement:
        key = (build.__name__, *shape)
        statement = self._statements.get(key)
        if statement is None:
            statement = self._statements[key] = Statement(build(*shape), self._dialect)
        return statement

    def in_array(
        self, column: ColumnElement[Any], array: ColumnElement[str]
    ) -> ColumnElement[bool]:
        """Whether the column is in a JSON array of text."""
        return self.in_query(column, select(self.texts(array)))

    def matches(self, column: ColumnElement[Any], name: str, arity: Arity) -> ColumnElement[bool]:
        value = text_value(name)
        return column == value if arity is Arity.ONE else self.in_array(column, value)

    def among(self, column: ColumnElement[Any], items: Iterable[str]) -> ColumnElement[bool]:
        """`IN` for a list of any length, as a single parameter."""
        return self.in_array(column, literal(to_json(list(items)), Text()))

    @cached_property
    def of_holds(self) -> ColumnElement[bool]:
        """Whether an event belongs to a hold in the JSON array `hold_ids`, a parameter."""
        events = self.tables.events
        c, listed = events.alias("e").c, text_value("hold_ids")
        hold_id = self.texts(listed)
        begins_with_it = c.event_id.between(hold_id + ":", hold_id + ";")
        found = union_all(
            # Not `=`, which would invite a hash join with the whole table.
            select(c.commit_index).where(begins_with_it, c.hold_id.between(hold_id, hold_id)),
            select(c.commit_index).where(text(NAMED_BY_CALLER), self.in_array(c.hold_id, listed)),
        )
        return self.in_query(events.c.commit_index, found)

    def _replacing(self, adding: Upsert, table: TableClause) -> Upsert:
        """An insert that replaces the changing columns of a row that exists. Events never do."""
        if table is self.tables.events:
            return adding
        changing = {name: adding.excluded[name] for name in changing_columns(table)}
        if not changing:
            return adding.on_conflict_do_nothing()
        return adding.on_conflict_do_update(index_elements=key_of(table), set_=changing)

    def fence(self, tx: Transaction) -> Fence:
        found = tx.fetch(self.statement(self._fence_statement), {})
        if not found:
            raise SchemaError("the fence row is missing; restore the database from a backup")
        return rows.fence_from(found[0])

    def _fence_statement(self) -> Select[Any]:
        return select(self.tables.fence).where(self.tables.fence.c.id == number(1))

    def last_index(self, tx: Transaction) -> int:
        return int(tx.fetch(self.statement(self._last_index), {})[0][0])

    def _last_index(self) -> Select[Any]:
        index = self.tables.events.c.commit_index
        # Pruning can remove the newest events, and their indexes must not be given out again.
        pruned = self.tables.journal.c.pruned_through
        newest = select(func.max(index)).where(index > pruned).scalar_subquery()
        return select(func.coalesce(newest, pruned))

    def changes(
        self, ledger: Ledger, token: int, *, lone: bool
    ) -> list[tuple[TableClause, list[Row]]]:
        """Every row to write but the events, parents first."""
        t, changes = self.tables, []
        if not lone:
            changes.append((t.accounts, _account_rows(ledger.facts, token, ledger.usages)))
        if ledger.holds:
            changes.append((t.holds, [*map(rows.hold_row, ledger.holds.values())]))
        if ledger.nodes:
            changes.append((t.budgets, [*map(rows.node_row, ledger.nodes.values())]))
        if ledger.meters and (counters := list[Row](ledger.changed_counters())):
            changes.append((t.counters, counters))
        return changes

    def renew(self, tx: Transaction, facts: Facts, token: int) -> None:
        """Give locked accounts a new version, so that whatever anyone remembers is stale."""
        self.put(tx, self.tables.accounts, _account_rows(facts, token, {}))

    def landed(self, tx: Transaction, entries: Sequence[Entry], token: int) -> list[int]:
        """The commit indexes of the events that the attempt with this token wrote, if it did."""
        events = self.tables.events.c
        ours = select(events.commit_index).where(events.token == token)
        found = union(
            ours.where(self.of_holds),
            ours.where(self.among(events.event_id, [e.event_id for e in entries if not e.hold_id])),
        )
        hold_ids = to_json({e.hold_id for e in entries if e.hold_id})
        return sorted(tx.connection.scalars(found, {"hold_ids": hold_ids}))


def _account_rows(facts: Facts, token: int, usages: dict[str, GrantUsage]) -> list[Row]:
    return [
        rows.account_row(key, token, usages.get(key, account.usage))
        for key, account in facts.accounts.items()
    ]
