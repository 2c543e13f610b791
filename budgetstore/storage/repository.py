"""What a unit of work asks of a database. The repository never commits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Dialect,
    Select,
    Text,
    cast,
    func,
    literal,
    select,
    text,
    union,
    union_all,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.elements import CompilerElement
from sqlalchemy.sql.selectable import SelectBase
from sqlalchemy.util import LRUCache

from budgetstore.models import NAMED
from budgetstore.rules.core.state import Account, Fence, StoredEvent
from budgetstore.rules.ledger.facts import Facts, Wanted
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.connections import faults
from budgetstore.storage.dialect_sql import DialectSql
from budgetstore.storage.rows import conversions
from budgetstore.storage.rows.statements import Statement, number, text_value
from budgetstore.storage.rows.tables import Record, Table, Tables
from budgetstore.storage.sql_runner import SqlRunner
from budgetstore.values import ids
from budgetstore.values.text.jsontext import to_json

Upsert = TypeVar("Upsert", postgresql.Insert, sqlite.Insert)
Query = TypeVar("Query")


class Repository(ABC):
    sql: DialectSql
    _greatest: Any  # the SQL function for the larger of two values
    # Whether one lock covers the whole database, so that any two calls may share a commit.
    single_writer: bool
    # Whether a statement or a snapshot sees all accounts as of one instant, without taking locks.
    reads_one_instant = True
    # Whether two accounts may use the same event id, and so may have the same digest once pruned.
    ids_are_per_account = False
    # Whether a change to a plan has to lock the whole fence, which makes every call wait.
    plan_changes_pause_calls = False

    def __init__(self, dialect: Dialect, schema: str | None) -> None:
        self.tables = Tables(schema)
        self._dialect, quote = dialect, dialect.identifier_preparer.format_table
        # For hand-written SQL: each table's quoted name with its schema, by its short name.
        self.names = {name: quote(table.clause) for name, table in self.tables.by_name.items()}
        self._statements: dict[tuple[Any, ...], Statement] = {}
        # This cache has a size limit, as a listing's query depends on the tag keys that users give.
        self._queries: LRUCache[object, Any] = LRUCache(200)

    @abstractmethod
    def read(self, tx: SqlRunner, wanted: Wanted, fence: Fence | None, *, lock: bool) -> Facts:
        """Read the fence, the accounts and every row that is wanted, as of one instant.

        `fence` is the fence as last seen, and the plans are read only if it has changed since. With
        `lock`, the accounts are first locked, in order, whether or not they exist yet.
        """

    def lock_fence(self, tx: SqlRunner) -> None:  # noqa: B027
        """Wait for every transaction that has read the fence, and keep new ones out."""

    @abstractmethod
    def write(self, tx: SqlRunner, ledger: Ledger, token: int) -> str | None:
        """Lock the ledger's accounts, check its guard, and write its changes.

        If the guard fails, this writes nothing and returns the reason.
        """

    @abstractmethod
    def put(self, tx: SqlRunner, table: Table, records: Sequence[Record], *only: str) -> None:
        """Insert rows. A row that already exists is updated instead.

        The update sets the columns in `only`, or by default every column that can change.
        """

    @abstractmethod
    def number(self, tx: SqlRunner, indexes: Sequence[int], first: int) -> None:
        """Give these events, in order, the positions from `first` up."""

    def continue_above(self, tx: SqlRunner, index: int) -> None:  # noqa: B027
        """After an import, make sure that new events get commit indexes above `index`."""

    @abstractmethod
    def in_query(self, column: ColumnElement[Any], query: SelectBase) -> ColumnElement[bool]:
        """`IN`, planned as an index probe for each row of the query."""

    @abstractmethod
    def texts(self, array: ColumnElement[str]) -> ColumnElement[str]:
        """A column of the elements of a JSON array of text."""

    def statement(self, build: Callable[..., CompilerElement], *options: Any) -> Statement:
        """The SQL text of `build(*options)`, which is compiled only the first time."""
        key = (build.__name__, *options)
        statement = self._statements.get(key)
        if statement is None:
            statement = self._statements[key] = Statement(build(*options), self._dialect)
        return statement

    def query(self, build: Callable[..., Query], *options: Hashable) -> Query:
        """`build(self, *options)`, cached. SQLAlchemy runs a reused query much faster."""
        query: Query | None = self._queries.get((build, *options))
        if query is None:
            query = self._queries[build, *options] = build(self, *options)
        return query

    def in_array(
        self, column: ColumnElement[Any], array: ColumnElement[str]
    ) -> ColumnElement[bool]:
        """Whether the column is in a JSON array of text."""
        return self.in_query(column, select(self.texts(array)))

    def in_indexes(self, column: ColumnElement[Any]) -> ColumnElement[bool]:
        """Whether the column is in `indexes`, a parameter that is a JSON array of integers."""
        return self.in_query(column, select(cast(self.texts(text_value("indexes")), BigInteger)))

    def among(self, column: ColumnElement[Any], items: Iterable[str]) -> ColumnElement[bool]:
        """`IN` for a list of any length, as a single parameter."""
        return self.in_array(column, literal(to_json(list(items)), Text()))

    def of_holds(self, accounts: Sequence[str] | None = None) -> ColumnElement[bool]:
        """Whether an event belongs to a hold in the JSON array `hold_ids`, a parameter.

        Given the holds' accounts, a cluster asks only their shards.
        """
        events, holds = self.tables.events, self.tables.holds
        c, h, listed = events.clause.alias("e").c, holds.clause.alias("h").c, text_value("hold_ids")
        indexes = select(c.commit_index)
        hold_indexes = select(h.commit_index).where(self.in_array(h.hold_id, listed))
        if accounts is not None:
            indexes = indexes.where(c.account.in_(accounts))
            hold_indexes = hold_indexes.where(h.account.in_(accounts))
        found = union_all(
            indexes.where(self.in_query(c.hold_index, hold_indexes)),
            indexes.where(text(NAMED), self.in_array(c.hold_id, listed)),
        )
        return self.in_query(events.c.commit_index, found)

    def _replacing(self, adding: Upsert, table: Table, only: Sequence[str], **key: Any) -> Upsert:
        if table is self.tables.events:  # an event is never updated
            return adding
        changing = {name: adding.excluded[name] for name in only or table.changing}
        if not changing:
            return adding.on_conflict_do_nothing()
        return adding.on_conflict_do_update(set_=changing, **key or {"index_elements": table.key})

    def fence(self, tx: SqlRunner) -> Fence:
        found = tx.fetch(self.statement(self._fence_statement), {})
        if not found:
            raise faults.no_schema()
        return conversions.FENCE.states(found)[0]

    def _fence_statement(self) -> Select[Any]:
        return self.tables.fence.select().where(self.tables.fence.c.id == number(1))

    def last_index(self, tx: SqlRunner) -> int:
        return int(tx.fetch(self.statement(self._last_index), {})[0][0])

    def _last_index(self) -> Select[Any]:
        index = self.tables.events.c.commit_index
        newest = select(index).order_by(index.desc()).limit(number(1)).offset(number(0))
        # Pruning can remove the newest events, and their indexes must not be given out again.
        stored = func.coalesce(newest.scalar_subquery(), number(0))
        return select(self._greatest(stored, self.tables.journal.c.pruned_through))

    def home_of(self, tx: SqlRunner, account: str, *, complete: bool) -> str | None:
        """The one account that has all of a tree's holds, or None if a search must try them all.

        Only a cluster gains from knowing. With `complete`, a cluster first waits for commits that
        have reached some of its nodes and not yet the others.
        """
        return None

    def renew(self, tx: SqlRunner, accounts: Iterable[str]) -> None:
        """Lock accounts and give them new versions, which fails any write already sent."""
        renewed = (Account(key, ids.new_token(), None) for key in sorted(accounts))
        records = [*map(conversions.ACCOUNT.record, renewed)]
        self.put(tx, self.tables.accounts, records, "version")

    def landed(
        self, tx: SqlRunner, entries: Sequence[StoredEvent], token: int
    ) -> list[StoredEvent]:
        """The stored events that carry this token, in order. A failed write has none."""
        events = self.tables.events
        accounts = sorted({event.account for event in entries})
        ours = events.select().where(events.c.token == token, events.c.account.in_(accounts))
        holdless = [event.event_id for event in entries if not event.hold_id]
        found = union(
            ours.where(self.of_holds(accounts)),
            ours.where(self.among(events.c.event_id, holdless)),
        )
        hold_ids = to_json({event.hold_id for event in entries if event.hold_id})
        stored = conversions.EVENT.states(tx.connection.execute(found, {"hold_ids": hold_ids}))
        return sorted(stored, key=lambda event: event.commit_index)
