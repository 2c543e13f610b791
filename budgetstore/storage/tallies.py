"""Adding up a budget's holds for a new window, without keeping its other callers waiting.

A call that needs the sum notes the last commit index under the lock, and lets go. It reads the
holds into a draft. Under the lock again, it has only to read those that have had an event since.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from itertools import accumulate
from typing import Any

from sqlalchemy import Select, select

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Hold, Share, Span
from budgetstore.rules.limits.windows import Tally
from budgetstore.storage import listing, maintenance, subtrees
from budgetstore.storage.transaction import Transaction
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limit_names import lag
from budgetstore.values.paths import Place, lineage_of

MOST_UNDER_LOCK = 1_000  # events to catch up with
_MOST_ROUNDS = 4  # after which the lock is kept, however much there is to do


class Draft:
    """The shares of one resource in a budget's holds that were admitted between two instants."""

    def __init__(
        self, place: Place, resource: str, since: int, until: int, prunes: int, rounds: int = 0
    ) -> None:
        self.place, self.resource, self.since, self.until = place, resource, since, until
        self.rounds = rounds  # how often it has been read
        self.prunes = prunes  # how many batches had been pruned before it was read
        self.through: int | None = None  # it has the effect of every event up to this one
        self._held: dict[int, tuple[int, Share]] = {}  # by commit index, which `erase` keeps
        self._times: list[int] = []
        self._running = [shares.NO_SHARE]

    def read(self, tx: Transaction, through: int) -> None:
        """Take in the holds that are new to it. `through` was the last index under the lock."""
        self._held = self._held | dict(self._unseen(tx))
        in_order = sorted(self._held.values())
        self._times = [at for at, _ in in_order]
        parts = (share for _, share in in_order)
        self._running = [*accumulate(parts, shares.plus, initial=shares.NO_SHARE)]
        self.through = through

    def totals(self, tx: Transaction, spans: Sequence[Span]) -> list[Share]:
        """The sum in each span as it now is. The time that this takes follows only what is new."""
        starts = [span.starts_at for span in spans]
        ends = [span.ends_at - lag(span.per) for span in spans]
        totals = [
            shares.plus(self._before(end), self._before(start), -1)
            for start, end in zip(starts, ends, strict=True)
        ]
        for index, (at, share) in self._unseen(tx):
            n = bisect_left(starts, at + 1) - 1
            if n >= 0 and at < ends[n]:
                _, known = self._held.get(index, (at, shares.NO_SHARE))
                totals[n] = shares.plus(totals[n], shares.plus(share, known, -1))
        return totals

    def _before(self, at: int) -> Share:
        return self._running[bisect_left(self._times, at)]

    def _unseen(self, tx: Transaction) -> Iterator[tuple[int, tuple[int, Share]]]:
        tx.ensure_begun()  # a server-side cursor needs a transaction
        for query in self._queries(tx):
            for chunk in tx.stream(query):
                for hold in filter(self._counts, listing.as_holds(tx, chunk)):
                    share = shares.tree_shares(hold).get(self.resource, shares.NO_SHARE)
                    yield hold.commit_index, (hold.admitted_at, share)

    def _counts(self, hold: Hold) -> bool:
        return self.place in lineage_of(hold.places)

    def _queries(self, tx: Transaction) -> list[Select[Any]]:
        holds, place = tx.repository.tables.holds, self.place
        c = holds.c
        within = holds.select().where(c.admitted_at >= self.since, c.admitted_at < self.until)
        home = tx.repository.home_of(tx, place.account, complete=True)
        within = within.where(*subtrees.at_home(holds, home))
        if self.through is not None:
            return [within.where(tx.repository.in_query(c.hold_id, self._changed(tx, home)))]
        return [within.where(part) for part in subtrees.parts(tx, holds, place, home)]

    def _changed(self, tx: Transaction, home: str | None) -> Select[Any]:
        """The hold of each later event, in any tree. They are few, unlike the subtree's events."""
        events = tx.repository.tables.events
        c = events.c
        later = select(c.hold_id).where(c.commit_index > self.through, c.budget.is_not(None))
        if tx.distributed and home is None:  # there `through` is as old as the tree's last event
            mentioned = subtrees.mentioned(tx, events, self.place)
            return later.where((c.root == self.place.root) | mentioned)
        return later.where(*subtrees.at_home(events, home))

    def needs_reading(self, tx: Transaction) -> bool:
        if self.through is None or self.rounds >= _MOST_ROUNDS:
            return self.rounds < _MOST_ROUNDS
        home = tx.repository.home_of(tx, self.place.account, complete=False)
        beyond = self._changed(tx, home).offset(MOST_UNDER_LOCK).limit(1)
        return tx.connection.execute(beyond).first() is not None


Drafts = dict[tuple[Place, str], Draft]  # by budget and resource


class Unread(Exception):
    """Tallies have too much to read under the lock. Let go, call `read`, and ask again."""

    def __init__(self, question: Tally, drafts: Drafts, through: int) -> None:
        self.question, self._drafts, self._through = question, drafts, through

    def read(self, tx: Transaction) -> Drafts:
        drafts = {key: copy(draft) for key, draft in self._drafts.items()}  # others may have them
        for draft in drafts.values():
            draft.read(tx, self._through)
            draft.rounds += 1
        return drafts


def answers(questions: Collection[Tally], tx: Transaction, known: Drafts) -> dict[Any, Any]:
    """Raises Unread, in a transaction that writes, for all of them that need it at once."""
    drafts: Drafts = {}
    prunes = maintenance.journal(tx).prunes
    for question in questions:
        key = _subject(question)
        drafts[key] = _covering(question, drafts.get(key) or known.get(key), prunes)
    if tx.intent.writes and (unread := {k: d for k, d in drafts.items() if d.needs_reading(tx)}):
        first = next(each for each in questions if _subject(each) in unread)
        accounts = {place.account for place, _ in unread}
        raise Unread(first, unread, tx.repository.index_reached(tx, accounts))
    found = {}
    for each in questions:
        totals = drafts[_subject(each)].totals(tx, each.spans)
        if prunes and not lag(each.spans[0].per):
            totals = [*map(shares.plus, totals, (_checkpoint(tx, span) for span in each.spans))]
        found[each] = totals, _is_pruned(tx, each)
    return found


def _subject(question: Tally) -> tuple[Place, str]:
    return question.place, question.spans[0].resource


def _covering(question: Tally, draft: Draft | None, prunes: int) -> Draft:
    since = question.spans[0].starts_at
    # Ongoing spans may move on with the clock before the question is asked again.
    until = FOREVER if question.ongoing else question.spans[-1].ends_at
    if draft is None:
        return Draft(*_subject(question), since, until, prunes)
    # A hold that has been pruned has no event to say so.
    if draft.since <= since and until <= draft.until and draft.prunes == prunes:
        return draft
    since, until = min(since, draft.since), max(until, draft.until)
    return Draft(*_subject(question), since, until, prunes, draft.rounds)


def _checkpoint(tx: Transaction, span: Span) -> Share:
    """What was pruned from another period's window with the same ends. The two share that row."""
    c = tx.repository.tables.checkpoints.c
    query = select(c.consumed, c.unaccounted, c.owed).where(
        c.account == span.account,
        c.scope == span.budget_id,
        c.resource == span.resource,
        c.ends_at == span.ends_at,
        c.starts_at == span.starts_at,
    )
    consumed, unaccounted, owed = tx.connection.execute(query).first() or (0, 0, 0)
    return consumed, 0, unaccounted, owed


def _is_pruned(tx: Transaction, question: Tally) -> bool:
    place, resource = _subject(question)
    c = tx.repository.tables.checkpoints.c
    pruned = select(c.scope).where(
        c.account == place.account,
        c.scope == place.id,
        c.resource == resource,
        c.ends_at == FOREVER,
        c.starts_at == BEGINNING,
        c.last_admitted_at >= question.spans[0].starts_at,
    )
    return tx.connection.scalar(pruned) is not None
