"""A sum of a budget's calls as of one event, which its later events can bring up to date."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from budgetstore.rules.core import lifecycle, shares
from budgetstore.rules.core.state import Entry, Hold
from budgetstore.storage import maintenance
from budgetstore.storage.tallies import figures, pruned
from budgetstore.storage.tallies.figures import Subject, Subtotal
from budgetstore.storage.tallies.pruned import Unrecorded
from budgetstore.storage.tallies.stored import History
from budgetstore.storage.transaction import CHUNK, Transaction
from budgetstore.values.instants import BEGINNING
from budgetstore.values.paths import lineage_of


@dataclass(frozen=True)
class Need:
    """What a draft must be able to tell."""

    edges: tuple[int, ...]  # the starts and ends of the spans asked about, in order; at least two
    payers: bool  # whether it must say who paid, too

    def __or__(self, other: "Need") -> "Need":
        return Need(tuple(sorted({*self.edges, *other.edges})), self.payers or other.payers)


@dataclass(frozen=True)
class Draft:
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

    def to_keep(self, tx: Transaction) -> "Draft":
        return replace(self, last_event=frozenset(maintenance.stored_tokens(tx, [self.through])))

    def is_of_this_history(self, tx: Transaction) -> bool:
        """A rollback, a restore or an erasure removes or renames the last event that it has."""
        return bool(self.last_event) and self.to_keep(tx).last_event == self.last_event

    def caught_up(self, tx: Transaction, need: Need, most: int) -> "Draft | None":
        """None if it is more than so many events behind, or some of them have been pruned."""
        history, need = History(tx, self.subject), self.need | need
        changes = history.changes(self.through, most + 1)
        if len(changes) > most:
            return None
        through = max((each.commit_index for each in changes), default=self.through)
        by_hold = [*{each.hold_id: each for each in changes if each.hold_id}.values()]
        moves = chain.from_iterable(
            self._moves(history.steps(by_hold[start : start + CHUNK], through))
            for start in range(0, len(by_hold), CHUNK)
        )
        subtotals = sorted([*self.subtotals, *_merged(moves, need.edges)], key=_first)
        journal = maintenance.journal(tx)
        if journal.prunes != self.prunes and journal.pruned_through > self.through:
            return None
        return replace(self, need=need, subtotals=subtotals, through=through, prunes=journal.prunes)

    def _moves(self, steps: Iterable[Entry]) -> Iterator[Subtotal]:
        """Replay some holds, and give what each step that is new to the draft adds to it."""
        (place, resource), holds = self.subject, dict[str | None, Hold]()
        for entry in steps:
            before = holds.get(entry.hold_id)
            hold = lifecycle.evolved(before, entry) if before else lifecycle.opened(entry, "")
            holds[entry.hold_id], at = hold, hold.admitted_at
            is_new = entry.commit_index > self.through and at >= self.need.edges[0]
            if is_new and place in lineage_of(hold.places):
                change = shares.tree_changes(before, hold).get(resource, shares.NO_SHARE)
                yield Subtotal(at, at, figures.of_share(change))
                for whose, payer, amount in figures.payments(hold, entry.details.get("draws", ())):
                    if whose == self.subject:
                        yield Subtotal(at, at, {payer: amount})


def read(tx: Transaction, subject: Subject, need: Need, *, few: bool = False) -> Draft:
    """If the calls are `few`, each stays apart, so that the statements do not depend on edges."""
    since, edges = need.edges[0], None if few else need.edges
    tx.ensure_begun()  # a server-side cursor needs a transaction
    history = History(tx, subject)

    def pruned_calls(prunes: int) -> list[Subtotal]:
        found = pruned.subtotals(tx, subject, since, edges, payers=need.payers) if prunes else ()
        return _merged(found, need.edges, lump_the_rest=True)

    while True:
        prunes = maintenance.journal(tx).prunes
        gone, sums = pruned_calls(prunes), history.shares(since, edges)
        paid = history.payments(sums, since, edges) if need.payers else ()
        subtotals = _merged(chain(gone, sums.subtotals, paid), need.edges, lump_the_rest=True)
        # With no lock or snapshot, a call that is pruned between two statements is in neither.
        later = maintenance.journal(tx).prunes
        if later == prunes or pruned_calls(later) == gone:
            unrecorded = pruned.unrecorded(tx, subject, since) if prunes else _NOTHING_UNRECORDED
            return Draft(subject, need, subtotals, unrecorded, sums.through, prunes)


_NOTHING_UNRECORDED = Unrecorded(BEGINNING, {})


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
