"""A sum of a budget's calls as of one event, which can be brought up to date from later events."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Hold, StoredEvent
from budgetstore.storage.queries import fetching, journal_state
from budgetstore.storage.sums import figures
from budgetstore.storage.sums.figures import Subject, Subtotal
from budgetstore.storage.sums.past_calls import PastCalls, Unrecorded, replay_holds
from budgetstore.storage.sums.queries import Edges
from budgetstore.storage.transaction import Transaction
from budgetstore.values.paths import lineage_of

_FIRST = attrgetter("first")


@dataclass(frozen=True)
class Need:
    """What a cached sum must be able to answer: totals between which times, and who paid."""

    edges: tuple[int, ...]  # the sorted starts and ends of the windows asked about; at least two
    payers: bool  # whether the totals of each allowance and of credits are needed too

    def __or__(self, other: "Need") -> "Need":
        return Need(tuple(sorted({*self.edges, *other.edges})), self.payers or other.payers)


@dataclass(frozen=True)
class CachedSum:
    """Subtotals of all of a budget's calls, stored or pruned, from `need.edges[0]` onwards."""

    subject: Subject
    need: Need
    subtotals: Sequence[Subtotal]  # in order of time
    unrecorded: Unrecorded
    through: int  # the subtotals include every event up to this commit index
    prunes: int  # how many batches `prune` had committed when the sum was made
    last_event: frozenset[object] = frozenset()  # the id and token of the event at `through`

    def meets(self, need: Need) -> bool:
        """Whether this sum reaches back far enough, and no subtotal straddles a needed edge."""
        edges = need.edges
        if edges[0] < self.need.edges[0] or (need.payers and not self.need.payers):
            return False
        return all(
            bisect_right(edges, first) == bisect_right(edges, last)
            for first, last, _ in self.subtotals
        )

    def total(self, start: int, end: int) -> Counter[str]:
        """Add up the calls admitted from `start` until `end`, which must each begin a subtotal."""
        low, high = (bisect_left(self.subtotals, at, key=_FIRST) for at in (start, end))
        summed: Counter[str] = Counter()
        for each in self.subtotals[low:high]:
            summed.update(each.figures)
        return summed

    def to_keep(self, tx: Transaction) -> "CachedSum":
        """Note the last event's id and token, which `is_still_valid` compares."""
        return replace(self, last_event=fetching.fingerprints(tx, [self.through]))

    def is_still_valid(self, tx: Transaction) -> bool:
        """False if a rollback, restore or erasure has removed or renamed the last event."""
        return bool(self.last_event) and self.to_keep(tx).last_event == self.last_event

    def caught_up(self, tx: Transaction, need: Need, most: int) -> "CachedSum | None":
        """Add the later events. None if there are over `most`, or any was pruned or erased."""
        need = self.need | need
        calls = PastCalls(tx, self.subject, need.edges[0])
        listed = calls.changes(self.through - 1, most + 2)
        changes = [each for each in listed if each.commit_index > self.through]
        # If the sum's own last event is no longer listed, an erasure has renamed that event.
        if len(changes) > most or len(changes) == len(listed):
            return None
        through = max((each.commit_index for each in changes), default=self.through)
        moves = self._moves(replay_holds(tx, changes, through))
        subtotals = sorted([*self.subtotals, *_merged(moves, need.edges)], key=_FIRST)
        # List the events again: with no lock, an erasure may have renamed a hold meanwhile.
        if changes and not {*listed} <= {*calls.changes(self.through - 1, 2 * most + 2)}:
            return None
        journal = journal_state.journal(tx)
        if journal.prunes != self.prunes and journal.pruned_through > self.through:
            return None
        return replace(self, need=need, subtotals=subtotals, through=through, prunes=journal.prunes)

    def _moves(
        self, replayed: Iterable[tuple[StoredEvent, Hold | None, Hold]]
    ) -> Iterator[Subtotal]:
        """Yield what each replayed event after `through` adds to this sum."""
        place, resource = self.subject
        for event, before, hold in replayed:
            at = hold.admitted_at
            is_new = event.commit_index > self.through and at >= self.need.edges[0]
            if not (is_new and place in (lineage := lineage_of(hold.places))):
                continue
            change = shares.tree_changes(before, hold).get(resource, shares.NO_SHARE)
            yield Subtotal(at, at, dict(zip(figures.SHARE, change, strict=True)))
            for draw in event.details.get("draws", ()):
                is_ours = (lineage[draw["level"]], draw["resource"]) == self.subject
                if is_ours and (payer := figures.payer_of(draw.get("lot"))):
                    yield Subtotal(at, at, {payer: draw["amount"]})


def read(tx: Transaction, subject: Subject, need: Need) -> CachedSum:
    calls = PastCalls(tx, subject, need.edges[0])
    return _read(tx, subject, need, calls, calls.time_index_is_best(), need.edges)


def read_if_short(tx: Transaction, subject: Subject, need: Need, most: int) -> CachedSum | None:
    """Sum the calls, unless that would read more than `most` rows."""
    calls = PastCalls(tx, subject, need.edges[0])
    rows, by_time = calls.count_rows(most)
    # With no edges, the few calls are binned in Python, so one cached statement serves any window.
    return _read(tx, subject, need, calls, by_time, None) if rows <= most else None


def _read(
    tx: Transaction, subject: Subject, need: Need, calls: PastCalls, by_time: bool, edges: Edges
) -> CachedSum:
    def pruned_calls(prunes: int) -> list[Subtotal]:
        found = calls.pruned(need.edges, payers=need.payers) if prunes else ()
        return _merged(found, need.edges, merge_the_rest=True)

    while True:
        prunes = journal_state.journal(tx).prunes
        gone, sums = pruned_calls(prunes), calls.shares(by_time, edges)
        paid = calls.payments(sums, edges) if need.payers else ()
        subtotals = _merged(chain(gone, sums.subtotals, paid), need.edges, merge_the_rest=True)
        # A call pruned between `pruned_calls` and `shares` would be in neither sum, so try again.
        later = journal_state.journal(tx).prunes
        if later == prunes or pruned_calls(later) == gone:
            unrecorded = calls.unrecorded() if prunes else Unrecorded()
            return CachedSum(subject, need, subtotals, unrecorded, sums.through, prunes)


def _merged(
    subtotals: Iterable[Subtotal], edges: Sequence[int], *, merge_the_rest: bool = False
) -> list[Subtotal]:
    """Merge the subtotals that lie between the same two edges, and sort them by time.

    Calls after the last edge stay apart unless `merge_the_rest`. A rolling limit's edges move on
    with the clock, so the next question may have edges among those calls.
    """
    merged: dict[tuple[int, int], tuple[int, int, Counter[str]]] = {}
    for first, last, amounts in subtotals:
        bin_number = bisect_right(edges, first)
        key = bin_number, 0 if merge_the_rest or bin_number < len(edges) else first
        earliest, latest, summed = merged.get(key) or (first, last, Counter())
        summed.update(amounts)
        merged[key] = min(earliest, first), max(latest, last), summed
    return [Subtotal(*merged[key]) for key in sorted(merged)]
