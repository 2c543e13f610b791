"""A parent budget's own usage: its lifetime counter, less the sum of its children's counters.

Adding up many children is slow. But a child's call raises both figures alike, so only an event that
names the parent itself changes the difference. The children are therefore added up once, outside
the lock, and the result is cached and brought up to date from the parent's own events. A `free`
records the figure in its event, so that other processes can start from there.

A call that names two children counts in each, so then their sum is too large. Where `also` has
named a descendant, the usage is instead replayed from the parent's creation, if that is possible.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import CompoundSelect, Select, func, null, select, text, union_all

from budgetstore.models import INDEXED_PATH, RARE_KIND
from budgetstore.rules.core import shares
from budgetstore.rules.core.nodes import creation_id
from budgetstore.rules.core.state import Share, StoredEvent
from budgetstore.rules.limits import stock
from budgetstore.storage.dialect_sql import join_sums
from budgetstore.storage.queries import fetching, journal_state, subtrees
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.conversions import EVENT
from budgetstore.storage.rows.statements import int_value, number, text_value
from budgetstore.storage.sums.figures import Subject
from budgetstore.storage.sums.past_calls import home_of, replay_holds
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import Place, place_of
from budgetstore.vocabulary import EventKind

_ITSELF, _CHILDREN, _COUNT = range(3)  # labels for the rows that `_counters` selects


@dataclass(frozen=True)
class CachedUsage:
    share: Share  # only its consumed and owed amounts are used
    through: int  # the share includes every event of the tree up to this commit index
    last_event: frozenset[object]  # the id and token of that event, to detect a rollback
    prunes: int | None  # how many batches `prune` had committed at that point, if known


def from_counters(tx: Transaction, subject: Subject, most: int | None = None) -> Share | None:
    """Subtract the children's counters in one statement. None if there are over `most` children."""
    place, resource = subject
    asked = {"account": place.account, "id": place.id, "resource": resource}
    query = tx.repository.query(_counters, most is not None)
    found = tx.connection.execute(query, asked if most is None else asked | {"limit": most + 1})
    figures = {row[-1]: row[:-1] for row in map(list, found)}
    if most is not None and figures[_COUNT][0] > most:
        return None
    (consumed, owed), below = (join_sums(figures[row], 2) for row in (_ITSELF, _CHILDREN))
    return consumed - below[0], 0, 0, owed - below[1]


def _counters(repository: Repository, limited: bool) -> CompoundSelect[Any]:
    b, c, sql = repository.tables.budgets.c, repository.tables.counters.c, repository.sql
    account, budget_id = text_value("account"), text_value("id")
    children = select(b.budget_id).where(b.account == account, b.parent_id == budget_id)
    if limited:  # without ORDER BY, the planner might scan the table to find its first few rows
        children = children.order_by(b.name).limit(int_value("limit"))
    # A hold that names several children counts in each, so their sum may pass 64 bits.
    sums = sql.sums(c.consumed, c.owed)
    lifetime = select(*sums).where(
        c.account == account,
        c.resource == text_value("resource"),
        c.ends_at == number(FOREVER),
        c.starts_at == number(BEGINNING),
    )
    parts = [
        lifetime.add_columns(number(_ITSELF)).where(c.budget_id == budget_id),
        lifetime.add_columns(number(_CHILDREN)).where(repository.in_query(c.budget_id, children)),
    ]
    if limited:
        count = select(func.count(), *[null()] * (len(sums) - 1), number(_COUNT))
        parts.append(count.select_from(children.subquery()))
    return union_all(*parts)


class OwnEvents:
    """Reads the events that name one budget itself, and not only a descendant of it.

    Every write that counts under a budget locks its tree, so these events commit in the order of
    their indexes. The statements here therefore need no common snapshot.
    """

    def __init__(self, tx: Transaction, subject: Subject) -> None:
        self._tx, self._subject, self._place = tx, subject, subject.place
        self._events, self._sql = tx.repository.tables.events, tx.repository.sql
        self._home = home = home_of(tx, self._place)
        self._at_home = subtrees.at_home(self._events, home)
        self._in_tree = self._sql.leading(self._events.c.root == self._place.root), *self._at_home
        mentions, path = tx.repository.tables.mentions, self._place.path
        self._mention = mentions.c.commit_index
        self._is_mentioned = [mentions.c.prefix == path[:INDEXED_PATH], mentions.c.path == path]
        self._is_mentioned += subtrees.at_home(mentions, home)

    def read(self) -> CachedUsage | None:
        """Add up every child. None if an event named the budget itself in the meantime."""
        prunes, through = journal_state.journal(self._tx).prunes, self._last_index()
        share = from_counters(self._tx, self._subject)
        if share is None or self._between(through, self._last_index(), 1):
            return None
        return self._usage(share, through, prunes)

    def at_creation(self) -> CachedUsage | None:
        """Start from zero at the budget's creation. None unless `also` has named its subtree."""
        below = subtrees.mentioning(self._tx.repository, self._place, self._home)
        if self._tx.connection.scalar(union_all(*below).limit(1)) is None:
            return None
        c = self._events.c
        its_own = c.account == self._place.account, c.event_id == creation_id(self._place)
        for event in fetching.events(self._tx, *its_own):
            return self._usage(shares.NO_SHARE, event.commit_index)
        return None

    def recorded(self, among: int) -> CachedUsage | None:
        """Find the usage that the newest `free` recorded, searching the last `among` frees."""
        c, resource = self._events.c, self._subject.resource
        frees = self._events.select().where(c.kind == EventKind.FREE.value, text(RARE_KIND))
        frees = frees.where(c.budget == self._place.path, c.account == self._place.account)
        for event in self._entries(frees.order_by(c.commit_index.desc()).limit(among)):
            if share := stock.recorded_own_use(event.details, resource):
                return self._usage(share, event.commit_index)
        return None

    def caught_up(self, usage: CachedUsage, most_read: int, most_passed: int) -> CachedUsage | None:
        """Apply the budget's later events to a cached usage. None if any is gone, or too many.

        The bounds are `most_read` of its own events and, for a root, `most_passed` of its tree's.
        """
        tx, after = self._tx, usage.through
        if not usage.last_event or fetching.fingerprints(tx, [after]) != usage.last_event:
            return None
        through = self._last_index()
        if not self._place.ancestors and self._tree_has_more(after, most_passed):
            return None  # no index separates a root's own events from its descendants' events
        events = self._between(after, through, most_read + 1)
        if len(events) > most_read:
            return None
        if any(event.kind is EventKind.BUDGET_CREATED for event in events):
            return None  # the budget was erased, and a new budget has taken its name
        share = usage.share
        for change, sign in self._changes(events, after, through):
            share = shares.plus(share, (change[0], 0, 0, change[3]), sign)
        journal = journal_state.journal(tx)
        if journal.prunes != usage.prunes and journal.pruned_through > after:
            return None
        return self._usage(share, through, journal.prunes)

    def _usage(self, share: Share, through: int, prunes: int | None = None) -> CachedUsage:
        return CachedUsage(share, through, fetching.fingerprints(self._tx, [through]), prunes)

    def _last_index(self) -> int:
        in_tree = select(func.max(self._events.c.commit_index)).where(*self._in_tree)
        mentioned = select(func.max(self._mention)).where(*self._is_mentioned)
        return max(n or 0 for n in self._tx.connection.scalars(union_all(in_tree, mentioned)))

    def _tree_has_more(self, after: int, than: int) -> bool:
        index = self._events.c.commit_index
        later = select(index).where(*self._in_tree, index > after).order_by(index)
        return self._tx.connection.scalar(later.offset(than).limit(1)) is not None

    def _between(self, after: int, through: int, limit: int) -> list[StoredEvent]:
        events, place = self._events, self._place
        c, between = events.c, (after + 1, through)
        mentions = select(self._mention).where(*self._is_mentioned, self._mention.between(*between))
        searches = [[self._tx.repository.in_query(c.commit_index, mentions.limit(limit))]]
        # Only the first of these conditions can match the budget's own events.
        for own in subtrees.own(events, place)[:1]:
            itself = c.budget == place.path, c.commit_index.between(*between)
            searches.append([self._sql.leading(own), *itself])
        queries = (events.select().where(*each, *self._at_home).limit(limit) for each in searches)
        return [event for query in queries for event in self._entries(query)]

    def _entries(self, query: Select[Any]) -> list[StoredEvent]:
        return EVENT.states(self._tx.connection.execute(query))

    def _changes(
        self, events: Sequence[StoredEvent], after: int, through: int
    ) -> Iterator[tuple[Share, int]]:
        """Yield each change to the budget's own usage, with 1 to add it or -1 to subtract it."""
        of_holds = (event for event in events if event.has_a_hold)
        for step, before, hold in replay_holds(self._tx, of_holds, through):
            if step.commit_index > after and self._names_no_descendant(hold.places):
                moved = shares.tree_changes(before, hold)
                yield moved.get(self._subject.resource, shares.NO_SHARE), 1
        for event in events:
            if event.kind is EventKind.FREE and event.place:
                named = event.place, *map(place_of, event.details.get("also", ()))
                if self._names_no_descendant(named):
                    yield self._amount_in(event), -1
            elif event.kind is EventKind.FREE_UNDONE:
                yield self._amount_in(event), 1
        if any(event.kind is EventKind.FREE_UNDONE for event in events):
            yield from ((self._amount_in(each), -1) for each in self._undone_below(after, through))

    def _names_no_descendant(self, named: Sequence[Place]) -> bool:
        """A call that also names a descendant is that descendant's usage, not the parent's."""
        return not any(self._place in each.ancestors for each in named)

    def _amount_in(self, event: StoredEvent) -> Share:
        return stock.shares_in(event.details).get(self._subject.resource, shares.NO_SHARE)

    def _undone_below(self, after: int, through: int) -> list[StoredEvent]:
        """Fetch the events by which a refund took back a child's `free`.

        The parent's own such events include these amounts, which are not the parent's own usage.
        """
        c, place = self._events.c, self._place
        is_undoing = c.kind == EventKind.FREE_UNDONE.value, text(RARE_KIND)
        its = c.account == place.account, c.commit_index.between(after + 1, through)
        undone = fetching.events(self._tx, *is_undoing, *its)
        return [e for e in undone if e.place and e.place.ancestors[-1:] == (place,)]
