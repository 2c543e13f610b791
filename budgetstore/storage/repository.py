"""The statements of a unit of work: lock, load and write. The repository never commits.

However many holds, nodes or resources a call touches, it loads them with one statement.
Subclasses supply what differs between databases.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Dialect,
    Select,
    TableClause,
    Text,
    Update,
    case,
    cast,
    exists,
    func,
    literal,
    literal_column,
    select,
    union,
    union_all,
)
from sqlalchemy.sql.elements import CompilerElement
from sqlalchemy.sql.selectable import TableValuedAlias
from sqlalchemy.types import TypeEngine

from budgetstore import ids
from budgetstore.errors import SchemaError
from budgetstore.models import REVISION
from budgetstore.paths import Place, lineage_of
from budgetstore.rules.facts import Account, Facts, Meter, MeterKey, Wanted
from budgetstore.rules.ledger import Ledger
from budgetstore.rules.state import Counter, Entry, Fence, GrantUsage
from budgetstore.storage import rows
from budgetstore.storage.rows import Row, to_json
from budgetstore.storage.statements import Arity, Statement, int_value, number, put_list, text_value
from budgetstore.storage.tables import Tables
from budgetstore.storage.transaction import Transaction

FENCE, ACCOUNT, HOLD, EVENT, PRUNED_ID, NODE, COUNTERS = range(7)


class Guard(NamedTuple):
    """The shape of the ids that a write decided from memory has assumed to be new."""

    holds: Arity
    events: Arity
    digests: Arity


class Repository(ABC):
    # Whether one lock covers the whole database, so that any two calls may share a commit.
    single_writer: bool

    def __init__(self, dialect: Dialect, schema: str | None) -> None:
        self.tables = Tables(schema)
        self._dialect = dialect
        self._statements: dict[tuple[Any, ...], Statement] = {}

    @abstractmethod
    def lock(self, tx: Transaction, accounts: Sequence[str]) -> None:
        """Lock these accounts, in this order, whether or not they exist yet."""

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
    def _among(self, column: ColumnElement[Any], array: ColumnElement[str]) -> ColumnElement[bool]:
        """Whether the column is in a JSON array of text."""

    @abstractmethod
    def _elements(self, array: ColumnElement[str]) -> TableValuedAlias:
        """The elements of a JSON array, in a column named `value`."""

    @abstractmethod
    def _field(
        self, array: ColumnElement[Any], at: int, kind: TypeEngine[Any]
    ) -> ColumnElement[Any]:
        """One item of a JSON array."""

    @abstractmethod
    def _packed(self, table: TableClause, *, every_row: bool = False) -> ColumnElement[Any]:
        """A row as the text of a JSON array or, as an aggregate, an array of them."""

    def _statement(self, build: Callable[..., CompilerElement], *shape: Any) -> Statement:
        key = (build.__name__, *shape)
        statement = self._statements.get(key)
        if statement is None:
            statement = self._statements[key] = Statement(build(*shape), self._dialect)
        return statement

    def _matches(self, column: ColumnElement[Any], name: str, arity: Arity) -> ColumnElement[bool]:
        value = text_value(name)
        return column == value if arity is Arity.ONE else self._among(column, value)

    def among(self, column: ColumnElement[Any], items: Iterable[str]) -> ColumnElement[bool]:
        """`IN` for a list of any length, as a single parameter."""
        return self._among(column, literal(to_json(list(items)), Text()))

    def fence(self, tx: Transaction) -> Fence:
        found = tx.fetch(self._statement(self._fence_statement), {})
        if not found:
            raise SchemaError("the fence row is missing; restore the database from a backup")
        return rows.fence_from(found[0])

    def _fence_statement(self) -> Select[Any]:
        return select(self.tables.fence).where(self.tables.fence.c.id == number(1))

    def last_index(self, tx: Transaction) -> int:
        return int(tx.fetch(self._statement(self._last_index), {})[0][0])

    def _last_index(self) -> Select[Any]:
        t = self.tables
        newest = select(func.max(t.events.c.commit_index).label("newest")).scalar_subquery()
        # Pruning can remove the newest events, and their indexes must not be given out again.
        pruned = t.journal.c.pruned_through
        return select(case((newest > pruned, newest), else_=pruned))

    def load(self, tx: Transaction, facts: Facts, wanted: Wanted) -> None:
        """Read the fence, the accounts and all that is wanted into `facts`, at one instant."""
        places, meters = _nodes_and_meters(wanted)
        surveyed = {place.id: place for lineage, _ in wanted.inventories for place in lineage}
        places |= surveyed
        pruning = facts.fence is not None and facts.fence.pruned
        former = [*wanted.holds, *wanted.events, *wanted.former_ids] if pruning else ()
        digests = {ids.digest(each): each for each in former}

        values: dict[str, Any] = {}
        shape = (
            put_list(values, "accounts", list(facts.accounts)),
            put_list(values, "holds", list(wanted.holds)),
            put_list(values, "events", list(wanted.events)),
            put_list(values, "digests", list(digests)),
            put_list(values, "nodes", list(places)),
            put_list(values, "surveyed", list(surveyed)),
            bool(meters),
        )
        if meters:
            values["meters"] = to_json([(*key, since) for key, since in meters.items()])
        if surveyed:
            values["now"] = wanted.inventories[0][1]
        found: list[list[Row]] = [[] for _ in range(COUNTERS + 1)]
        for part, packed in tx.fetch(self._statement(self._load_statement, *shape), values):
            if packed is not None:
                found[part].append(json.loads(packed))

        facts.fence = rows.fence_from(found[FENCE][0]) if found[FENCE] else self.fence(tx)
        if facts.fence.pruned and not pruning:
            return self.load(tx, facts, wanted)
        _learn_accounts(facts, found[ACCOUNT])
        accounts = facts.accounts
        holds = {row[1]: rows.hold_from(row) for row in found[HOLD]}
        for hold_id, account in wanted.holds.items():
            accounts[account].holds[hold_id] = holds.get(hold_id)
        facts.events = dict.fromkeys(wanted.events)
        facts.events.update((row[1], rows.entry_from(row)) for row in found[EVENT])
        facts.pruned_ids = {digests[digest] for (digest,) in found[PRUNED_ID]}
        if places:
            nodes = {row[0]: rows.node_from(row) for row in found[NODE]}
            for place in places.values():
                accounts[place.account].nodes[place.id] = nodes.get(place.id)
            for key, meter in _meters(meters, values.get("now", 0), found[COUNTERS]):
                accounts[places[key[0]].account].meters[key] = meter
            facts.inventoried = set(surveyed)
        return None

    def _load_statement(
        self,
        accounts: Arity,
        holds: Arity,
        events: Arity,
        digests: Arity,
        nodes: Arity,
        surveyed: Arity,
        meters: bool,
    ) -> CompilerElement:
        t = self.tables
        parts: list[Any] = [
            select(number(FENCE), self._packed(t.fence)).where(t.fence.c.id == number(1))
        ]
        for part, table, key, name, arity in (
            (ACCOUNT, t.accounts, "account", "accounts", accounts),
            (HOLD, t.holds, "hold_id", "holds", holds),
            (EVENT, t.events, "event_id", "events", events),
            (PRUNED_ID, t.pruned_ids, "digest", "digests", digests),
            (NODE, t.budgets, "budget_id", "nodes", nodes),
        ):
            if arity:
                lookup = select(number(part), self._packed(table))
                parts.append(lookup.where(self._matches(table.c[key], name, arity)))
        counters, all_packed = t.counters.c, self._packed(t.counters, every_row=True)
        if surveyed:
            parts.append(
                select(number(COUNTERS), all_packed).where(
                    self._matches(counters.budget_id, "surveyed", surveyed),
                    counters.ends_at > int_value("now"),
                )
            )
        if meters:
            # A subquery for each meter leaves the planner no choice but the primary key.
            each = self._elements(text_value("meters"))
            meter = select(all_packed).where(
                counters.budget_id == self._field(each.c.value, 0, Text()),
                counters.resource == self._field(each.c.value, 1, Text()),
                counters.ends_at > self._field(each.c.value, 2, BigInteger()),
            )
            packed = meter.correlate(each).scalar_subquery()
            parts.append(select(number(COUNTERS), packed).select_from(each))
        return union_all(*parts)

    def _guard(self, ledger: Ledger, values: dict[str, Any]) -> Guard:
        fence = ledger.facts.fence
        assert fence is not None
        values["generation"] = fence.generation
        holds, events = ledger.assumed_holds, ledger.assumed_events
        return Guard(
            # A hold that is about to be inserted needs no lookup: its unique index is the check.
            put_list(values, "new_holds", [each for each in holds if each not in ledger.holds]),
            put_list(values, "new_events", self._events_to_rule_out(ledger)),
            put_list(values, "digests", [*map(ids.digest, holds + events)] if fence.pruned else []),
        )

    def _events_to_rule_out(self, ledger: Ledger) -> list[str]:
        return [each for each in ledger.assumed_events if each not in ledger.entries]

    def _lone_account(self, ledger: Ledger, token: int, values: dict[str, Any]) -> bool:
        """Whether the write is to one account that exists, as most are. If so, pass its row."""
        if len(ledger.facts.accounts) > 1:
            return False
        [(key, account)] = ledger.facts.accounts.items()
        usage = ledger.usages.get(key) or account.usage or (None, None, None)
        values["count"], values["held"], values["spent"] = usage
        values["key"], values["known"], values["token"] = key, account.version, token
        return bool(account.version)

    def _lone_update(self, guard: Guard | None) -> Update:
        """One account's update is its own guard: it matches no row unless all still holds."""
        accounts = self.tables.accounts
        updating = accounts.update().values(
            version=int_value("token"),
            invocation_count=int_value("count"),
            exposed=int_value("held"),
            realized=int_value("spent"),
        )
        return updating.where(
            accounts.c.account == text_value("key"),
            accounts.c.version == int_value("known"),
            *(self._conditions(guard) if guard else ()),
        )

    def _pass_versions(self, ledger: Ledger, values: dict[str, Any]) -> None:
        accounts = ledger.facts.accounts
        values["accounts"], values["account_count"] = to_json([*accounts]), len(accounts)
        values["versions"] = to_json([f"{each.version} {key}" for key, each in accounts.items()])

    def _all_unchanged(self) -> ColumnElement[bool]:
        """Whether every one of several accounts has the version known. Locks them, in order."""
        accounts = self.tables.accounts.c
        stamp = cast(accounts.version, Text) + literal_column("' '") + accounts.account
        unchanged = select(accounts.account).where(
            self._among(accounts.account, text_value("accounts")),
            self._among(stamp, text_value("versions")),
        )
        locked = unchanged.order_by(accounts.account).with_for_update().subquery("unchanged")
        return select(func.count()).select_from(locked).scalar_subquery() == int_value(
            "account_count"
        )

    def _conditions(self, guard: Guard) -> Iterator[ColumnElement[bool]]:
        t = self.tables
        yield exists().where(
            t.fence.c.id == number(1),
            t.fence.c.generation == int_value("generation"),
            number(REVISION).between(t.fence.c.oldest_writer, t.fence.c.revision),
        )
        for column, name, arity in (
            (t.holds.c.hold_id, "new_holds", guard.holds),
            (t.events.c.event_id, "new_events", guard.events),
            (t.pruned_ids.c.digest, "digests", guard.digests),
        ):
            if arity:
                yield ~exists().where(self._matches(column, name, arity))

    def _changes(
        self, ledger: Ledger, token: int, *, lone: bool
    ) -> Iterator[tuple[TableClause, list[Row]]]:
        """Every row to write but the events, parents first."""
        t = self.tables
        if not lone:
            yield t.accounts, _account_rows(ledger.facts, token, ledger.usages)
        if ledger.holds:
            yield t.holds, [*map(rows.hold_row, ledger.holds.values())]
        if ledger.nodes:
            yield t.budgets, [*map(rows.node_row, ledger.nodes.values())]
        if ledger.meters and (counters := list[Row](ledger.changed_counters())):
            yield t.counters, counters

    def renew(self, tx: Transaction, facts: Facts, token: int) -> None:
        """Give locked accounts a new version, so that whatever anyone remembers is stale."""
        self.put(tx, self.tables.accounts, _account_rows(facts, token, {}))

    def landed(self, tx: Transaction, entries: Sequence[Entry], token: int) -> list[int]:
        """The commit indexes of the events that the attempt with this token wrote, if it did."""
        events = self.tables.events.c
        ours = select(events.commit_index).where(events.token == token)
        found = union(
            ours.where(self.among(events.hold_id, {e.hold_id for e in entries if e.hold_id})),
            ours.where(self.among(events.event_id, [e.event_id for e in entries if not e.hold_id])),
        )
        return sorted(tx.connection.scalars(found))


def _account_rows(facts: Facts, token: int, usages: dict[str, GrantUsage]) -> list[Row]:
    return [
        rows.account_row(key, token, usages.get(key, account.usage))
        for key, account in facts.accounts.items()
    ]


def _nodes_and_meters(wanted: Wanted) -> tuple[dict[str, Place], dict[MeterKey, int]]:
    places: dict[str, Place] = {}
    meters: dict[MeterKey, int] = {}
    for named, resources, at in wanted.lineages:
        for place in lineage_of(named):
            places[place.id] = place
            for resource in resources:
                key = (place.id, resource)
                meters[key] = min(at, meters.get(key, at))
    return places, meters


def _learn_accounts(facts: Facts, found: list[Row]) -> None:
    stored = {row[0]: row for row in found}
    for key, known in facts.accounts.items():
        row = stored.get(key)
        version, usage = (row[1], rows.usage_from(row)) if row else (0, None)
        if version != known.version:
            facts.accounts[key] = Account(version, usage, contended=known.version is not None)
        elif key not in facts.confirmed:
            known.contended = False
    facts.confirmed = set(facts.accounts)


def _meters(
    wanted: dict[MeterKey, int], now: int, found: list[Row]
) -> Iterator[tuple[MeterKey, Meter]]:
    grouped: dict[MeterKey, list[Counter]] = {key: [] for key in wanted}
    for group in found:
        for row in group:
            grouped.setdefault((row[0], row[1]), []).append(Counter._make(row))
    for key, counters in grouped.items():
        # Latest end first, which puts the lifetime counter in front.
        yield key, Meter(wanted.get(key, now), sorted(counters, reverse=True))
