"""Noting which events a report has seen, and later finding the rest, without writing anything.

PostgreSQL can commit event 8 before event 7. So a `Mark` has the gaps in the commit indexes that it
saw as well as the last index, and each later read looks into those gaps again.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    CompoundSelect,
    Select,
    cast,
    func,
    literal_column,
    or_,
    select,
    union,
)

from budgetstore.rules.core.lifecycle import HOLD_STEPS, apply_event, new_hold
from budgetstore.rules.core.state import Hold
from budgetstore.storage.queries import fetching, journal_state
from budgetstore.storage.queries.fetching import cached_query
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, text_value
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import CHUNK, Transaction
from budgetstore.values.text.jsontext import to_json
from budgetstore.vocabulary import EventKind

# A rollback or a prune leaves a gap for ever. A gap is given up once this many later events have
# committed, or this many later gaps have opened, unless a transaction could still fill it.
_EVENTS_WATCHED, _GAPS_WATCHED = 1_000_000, 2_000

Gap = tuple[int, int]  # the first and last of a run of missing commit indexes


class Source(NamedTuple):
    """What must be unchanged for later events to account for every change since a mark."""

    destination: Hashable
    prunes: int


class Mark(NamedTuple):
    source: Source
    through: int
    gaps: Sequence[Gap]  # the newest is first
    last_event: frozenset[object]  # the id and token of the event at `through`


class UnseenKind(NamedTuple):
    """Stands in for the unseen events in a cached query, which gets `Unseen.parameters`."""

    has_late: bool

    def parts(self, repository: Repository, table: Table) -> list[ColumnElement[bool]]:
        """Indexed conditions for these events, or for the holds or mentions that they made."""
        index = table.c.commit_index
        # Without an upper bound, SQLite expects so many rows that it prefers another index.
        newer = index.between(int_value("first"), int_value("last"))
        return [newer, repository.in_indexes(index)] if self.has_late else [newer]


class Unseen(NamedTuple):
    """The events that have committed since a mark."""

    after: int
    late: frozenset[int]  # those that have filled the mark's gaps
    about: int  # how many there are, at most

    def has(self, index: int) -> bool:
        return index > self.after or index in self.late

    @property
    def kind(self) -> UnseenKind:
        return UnseenKind(bool(self.late))

    @property
    def parameters(self) -> dict[str, object]:
        late = to_json(sorted(self.late))
        return {"first": self.after + 1, "last": self.after + self.about, "indexes": late}


def _source(tx: Transaction) -> Source | None:
    """None if this transaction's reads cannot be carried forward to another's."""
    if tx.joined or not tx.repository.reads_one_instant or fetching.unfinished_seals(tx):
        return None
    destination = tx.find_destination()
    return None if destination is None else Source(destination, journal_state.journal(tx).prunes)


def mark(tx: Transaction, earlier: Mark | None = None) -> Mark | None:
    """Any `earlier` mark saves searching the older events for gaps."""
    if earlier and (news := since(tx, earlier)):
        return news[1]
    if (at := _source(tx)) is None:
        return None
    through = tx.repository.last_index(tx)
    return _mark(tx, at, through, _gaps_after(tx, 0, through))


def since(tx: Transaction, old: Mark) -> tuple[Unseen, Mark] | None:
    """The unseen events and a new mark. None if all must be read again, as after a prune."""
    if (at := old.source) != _source(tx) or not old.last_event:
        return None
    if fetching.fingerprints(tx, [old.through]) != old.last_event:
        return None
    through = tx.repository.last_index(tx)
    in_gaps = _in_gaps(tx, gaps=[f"{low} {high}" for low, high in old.gaps]) if old.gaps else ()
    late = sorted(index for (index,) in in_gaps)
    unseen = Unseen(old.through, frozenset(late), through - old.through + len(late))
    if _erasures(tx, unseen.kind, **unseen.parameters):
        return None
    unfilled = [rest for gap in old.gaps for rest in _without(gap, late)]
    new = _mark(tx, at, through, _gaps_after(tx, old.through, through) + unfilled)
    return None if new is None else (unseen, new)


def _mark(tx: Transaction, at: Source, through: int, gaps: list[Gap]) -> Mark | None:
    """None while a transaction is open that is old enough to fill a gap which would be given up."""
    given_up_to = through - _EVENTS_WATCHED
    if len(gaps) >= _GAPS_WATCHED:
        given_up_to = max(given_up_to, gaps[_GAPS_WATCHED - 1][0] - 1)
    if given_up_to > 0 and not tx.repository.single_writer:
        # Concurrent writes get transaction ids and commit indexes in slightly different orders,
        # so compare with an event that is well clear of the gaps given up.
        halfway = (given_up_to + through) // 2
        if any(is_open for (is_open,) in _older_is_open(tx, index=halfway)):
            return None
    watched = [gap for gap in gaps if gap[1] > given_up_to]
    return Mark(at, through, watched, fetching.fingerprints(tx, [through]))


@cached_query
def _older_is_open(repository: Repository) -> Select[Any]:
    """Whether an open transaction on the server first wrote before the event at `index` did."""
    index = repository.tables.events.c.commit_index
    oldest_open = "pg_snapshot_xmin(pg_current_snapshot())::xid"
    # The age of a row from over two billion transactions ago can be negative.
    is_younger: ColumnElement[bool] = literal_column(f"age(xmin) BETWEEN 0 AND age({oldest_open})")
    return select(is_younger).where(index >= int_value("index")).order_by(index).limit(1)


def _without(gap: Gap, filled: Sequence[int]) -> Iterator[Gap]:
    low, high = gap
    for index in reversed([index for index in filled if low <= index <= high]):
        if index < high:
            yield index + 1, high
        high = index - 1
    if low <= high:
        yield low, high


def _gaps_after(tx: Transaction, after: int, through: int) -> list[Gap]:
    if tx.repository.single_writer or after == through:
        return []
    after = max(after, through - _EVENTS_WATCHED)
    return [(low, high) for low, high in _gaps(tx, after=after, most=_GAPS_WATCHED)]


@cached_query
def _gaps(repository: Repository) -> Select[Any]:
    index, after = repository.tables.events.c.commit_index, int_value("after")
    previous = func.coalesce(func.lead(index).over(order_by=index.desc()), after)
    runs = select((previous + 1).label("low"), (index - 1).label("high")).where(index > after)
    low, high = runs.order_by(index.desc()).subquery().c
    return select(low, high).where(low <= high).limit(int_value("most"))


@cached_query
def _in_gaps(repository: Repository) -> Select[Any]:
    """Only PostgreSQL has gaps. Each is sent as its two ends, with a space between them."""
    index, gap = repository.tables.events.c.commit_index, repository.texts(text_value("gaps"))
    ends = select(*(cast(func.split_part(gap, " ", n), BigInteger) for n in (1, 2))).subquery()
    inside = select(index).where(index.between(*ends.c)).scalar_subquery()
    return select(func.unnest(func.array(inside))).select_from(ends)


def _among(
    repository: Repository, query: Select[Any], table: Table, unseen: UnseenKind
) -> list[Select[Any]]:
    return [query.where(part) for part in unseen.parts(repository, table)]


@cached_query
def _erasures(repository: Repository, unseen: UnseenKind) -> CompoundSelect[Any]:
    events = repository.tables.events
    erasures = select(events.c.commit_index).where(events.c.kind == EventKind.BUDGET_ERASED.value)
    return union(*_among(repository, erasures, events, unseen))


def budgets_changed(tx: Transaction, unseen: Unseen) -> set[str]:
    """The paths that the unseen events name. Their ancestors' figures have changed too."""
    return {path for (path,) in _paths_named(tx, unseen.kind, **unseen.parameters)}


@cached_query
def _paths_named(repository: Repository, unseen: UnseenKind) -> CompoundSelect[Any]:
    events, mentions = repository.tables.events, repository.tables.mentions
    own = select(events.c.budget).where(events.c.budget.is_not(None)).distinct()
    also = select(mentions.c.path).where(~mentions.c.path.startswith("/")).distinct()
    return union(
        *_among(repository, own, events, unseen), *_among(repository, also, mentions, unseen)
    )


@cached_query
def _older_holds_stepped(repository: Repository, unseen: UnseenKind) -> CompoundSelect[Any]:
    events = repository.tables.events
    steps = select(events.c.hold_id).where(
        (events.c.kind + "").in_(sorted(kind.value for kind in HOLD_STEPS)),
        or_(events.c.hold_index.is_(None), events.c.hold_index + 0 < int_value("first")),
    )
    return union(*_among(repository, steps, events, unseen))


def holds_changed(tx: Transaction, unseen: Unseen) -> list[tuple[Hold, Hold]]:
    """Each hold that the mark saw and that has changed since: as it was then, and as it is now."""
    hold_ids = [*{each for (each,) in _older_holds_stepped(tx, unseen.kind, **unseen.parameters)}]
    changed = []
    for start in range(0, len(hold_ids), CHUNK):
        then: dict[str | None, Hold] = {}
        now: dict[str | None, Hold] = {}
        for event in fetching.events_of(tx, hold_ids[start : start + CHUNK]):
            if event.has_a_hold:
                hold = now.get(event.hold_id)
                now[event.hold_id] = apply_event(hold, event) if hold else new_hold(event, "")
                if not unseen.has(event.commit_index):
                    then[event.hold_id] = now[event.hold_id]
        changed += [(hold, now[hold_id]) for hold_id, hold in then.items()]
    return changed
