"""A sum of a budget's calls as of one event, which its later events can bring up to date."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Entry, Hold
from budgetstore.storage.queries import journal_state
from budgetstore.storage.sums import figures
from budgetstore.storage.sums.figures import Subject, Subtotal
from budgetstore.storage.sums.past_calls import PastCalls, Search, Unrecorded, steps
from budgetstore.storage.transaction import Transaction
from budgetstore.values.paths import lineage_of


@dataclass(frozen=True)
class Need:
    """What a draft must be able to tell."""

    edges: tuple[int, ...]  # the starts and ends of the spans asked about, in order; at least two
    payers: bool  # whether it must say who paid, too

    def __or__(self, other: "Need") -> "Need":
        return Need(tuple(sorted({*self.edges, *other.edges})), self.payers or other.payers)


@dataclass(frozen=True)
class CachedSum:
    """It has every call that was admitted at the first edge or later, stored or pruned."""

    subject: Subject
    need: Need
    subtotals: Sequence[Subtotal]  # in order
    unrecorded: Unrecorded
    through: int  # it has the effect of every event up to this commit index
    prunes: int  # how many batches had been pruned by then
    last_event: frozenset[object] = frozenset()  # that event's id and token, once it is kept

    def meets(self, need: Need) -> bool:
        edges = need.edges
        if edges[0] < self.need.edges[0] or (need.payers and not self.need.payers):
            return False
        return all(
            bisect_right(edges, first) == bisect_right(edges, last)
            for first, last, _ in self.subtotals
        )

    def total(self, start: int, end: int) -> Counter[str]:
        """Of the calls admitted from one edge until another."""
        low, high = (bisect_left(self.subtotals, at, key=_first) for at in (start, end))
        return figures.total(each.figures for each in self.subtotals[low:high])

    def to_keep(self, tx: Transaction) -> "CachedSum":
        return replace(self, last_event=frozenset(journal_state.stored_tokens(tx, [self.through])))

    def is_of_this_history(self, tx: Transaction) -> bool:
        """A rollback, a restore or an erasure removes or renames the last event that it has."""
        return bool(self.last_event) and self.to_keep(tx).last_event == self.last_event

    def caught_up(self, tx: Transaction, need: Need, most: int) -> "CachedSum | None":
        """None if it is more than so many events behind, or some were pruned or erased."""
        need = self.need | need
        history = PastCalls(tx, self.subject, need.edges[0])
        listed = history.changes(self.through - 1, most + 2)
        changes = [each for each in listed if each.commit_index > self.through]
        # Its own last event is no longer among the budget's if that has been erased.
        if len(changes) > most or len(changes) == len(listed):
            return None
        through = max((each.commit_index for each in changes), default=self.through)
        moves = self._moves(steps(tx, changes, through))
        subtotals = sorted([*self.subtotals, *_merged(moves, need.edges)], key=_first)
        # With no lock, an erasure may have renamed a hold before its steps were looked up.
        if changes and not {*listed} <= {*history.changes(self.through - 1, 2 * most + 2)}:
            return None
        journal = journal_state.journal(tx)
        if journal.prunes != self.prunes and journal.pruned_through > self.through:
            return None
        return replace(self, need=need, subtotals=subtotals, through=through, prunes=journal.prunes)

    def _moves(self, replayed: Iterable[tuple[Entry, Hold | None, Hold]]) -> Iterator[Subtotal]:
        """What each step that is new to the draft adds to it."""
        place, resource = self.subject
        for entry, before, hold in replayed:
            at = hold.admitted_at
            is_new = entry.commit_index > self.through and at >= self.need.edges[0]
            if not (is_new and place in (lineage := lineage_of(hold.places))):
                continue
            change = shares.tree_changes(before, hold).get(resource, shares.NO_SHARE)
            yield Subtotal(at, at, dict(zip(figures.SHARE, change, strict=True)))
            for draw in entry.details.get("draws", ()):
                is_ours = (lineage[draw["level"]], draw["resource"]) == self.subject
                if is_ours and (payer := figures.payer_of(draw.get("lot"))):
                    yield Subtotal(at, at, {payer: draw["amount"]})


def read(tx: Transaction, subject: Subject, need: Need) -> CachedSum:
    history = PastCalls(tx, subject, need.edges[0])
    return _read(tx, subject, need, history, history.shortest_search())


def read_if_short(tx: Transaction, subject: Subject, need: Need, most: int) -> CachedSum | None:
    """None if it would take more than so many rows."""
    history = PastCalls(tx, subject, need.edges[0])
    search = history.short_search(most)
    return search and _read(tx, subject, need, history, search)


def _read(
    tx: Transaction, subject: Subject, need: Need, history: PastCalls, search: Search
) -> CachedSum:
    # A few calls are fetched one by one, so that the statements are the same whatever the edges.
    edges = None if search.is_short else need.edges

    def pruned_calls(prunes: int) -> list[Subtotal]:
        found = history.pruned(need.edges, payers=need.payers) if prunes else ()
        return _merged(found, need.edges, lump_the_rest=True)

    while True:
        prunes = journal_state.journal(tx).prunes
        gone, sums = pruned_calls(prunes), history.shares(search.by_time, edges)
        paid = history.payments(sums, edges) if need.payers else ()
        subtotals = _merged(chain(gone, sums.subtotals, paid), need.edges, lump_the_rest=True)
        # With no lock or snapshot, a call that is pruned between two statements is in neither.
        later = journal_state.journal(tx).prunes
        if later == prunes or pruned_calls(later) == gone:
            unrecorded = history.unrecorded() if prunes else Unrecorded()
            return CachedSum(subject, need, subtotals, unrecorded, sums.through, prunes)


def _first(subtotal: Subtotal) -> int:
    return subtotal.first


def _merged(
    subtotals: Iterable[Subtotal], edges: Sequence[int], *, lump_the_rest: bool = False
) -> list[Subtotal]:
    """One subtotal between each two edges, in order.

    Unless they are lumped, calls after the last edge stay apart. A rolling limit's edges move on
    with the clock, so the next question may have edges among those calls.
    """
    merged: dict[tuple[int, int], tuple[int, int, Counter[str]]] = {}
    for first, last, amounts in subtotals:
        stretch = bisect_right(edges, first)
        key = stretch, 0 if lump_the_rest or stretch < len(edges) else first
        earliest, latest, summed = merged.get(key) or (first, last, Counter())
        summed.update(amounts)
        merged[key] = min(earliest, first), max(latest, last), summed
    return [Subtotal(*merged[key]) for key in sorted(merged)]
