"""Dating the calls that wrote no `balance` event, of which an entry has only the total.

The total is exact, and the holds only say how it divides between periods. Each entry takes the
latest calls in its span until its total is made up, and any rest is dated at the span's start. So a
statement adds up even if an old release pruned the calls and kept no times.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from budgetstore.rules.core.entries import Entry
from budgetstore.rules.core.periods import MINUTE
from budgetstore.rules.statements.past import UNWRITTEN, Change, Past
from budgetstore.rules.statements.periods import Periods
from budgetstore.values.paths import Place
from budgetstore.vocabulary import LineKind

BIN = 15 * MINUTE  # calls are added up by quarter of an hour, on which every zone's days begin
_OF_CALLS = (LineKind.USED, LineKind.REFUNDED)


class Span(NamedTuple):
    """The calls under a budget that were admitted from `first` to `last`, both included."""

    place: Place
    first: int
    last: int
    after_index: int  # their commit indexes are between these two, which keeps the search short
    before_index: int


class Stretch(Struct):
    """Entries in a row whose calls overlap in time, each with its place among the changes."""

    since: int
    at: int
    entries: list[tuple[int, Entry]] = field(default_factory=list)
    bins: Counter[int] | None = None  # once they are read: the calls' amounts, by time


class Usage:
    """Read the calls of each `span` in `wanted` and `add` them, then those of `tied`."""

    def __init__(self, past: Past, periods: Periods) -> None:
        self.past, self.periods = past, periods
        self.changes = past.newest_first[::-1]
        self._stretches: list[Stretch] = []
        # Charges and refunds with entries of their own: admission, amount, and the event's index.
        self._single: list[tuple[int, int, int]] = []
        self._opened_by: dict[int, int] = {}  # by instant: the change that began a stretch
        for number, change in enumerate(self.changes):
            for entry in change.entries:
                if entry.since is not None:
                    self._add_entry(number, entry, entry.since)
                elif entry.admitted_at is not None and entry.kind in _OF_CALLS:
                    self._single.append((entry.admitted_at, entry.amount, change.commit_index))
                if entry.kind in (LineKind.GRANTED, LineKind.CREDITED, LineKind.REVOKED):
                    self._opened_by.setdefault(entry.at, number)
        self._single.sort()

    def _add_entry(self, number: int, entry: Entry, since: int) -> None:
        last = self._stretches[-1] if self._stretches else None
        if last is None or (since >= last.at and since != last.since):
            self._stretches.append(last := Stretch(since, entry.at))
        last.since, last.at = min(last.since, since), max(last.at, entry.at)
        last.entries.append((number, entry))

    def wanted(self) -> list[Stretch]:
        """The stretches that are not all in one period."""
        return [each for each in self._stretches if self.periods.at(each.since)[1] <= each.at]

    def tied(self) -> list[Stretch]:
        """The further stretches to read, if two that meet at an instant may share calls at it.

        Pruned calls have no commit index, so only the later stretch can tell how many are its own.
        """
        for number, stretch in enumerate(self._stretches[:-1], 1):
            if stretch.bins and stretch.bins[stretch.at] > 0:
                later = [each for each in self._stretches[number:] if each.since < each.at]
                if later and later[0].since == stretch.at and later[0].bins is None:
                    return [each for each in later if each.bins is None]
        return []

    def span(self, stretch: Stretch) -> Span:
        first, changes = max(stretch.since + 1, self.periods.since), self.changes
        opened_by = self._opened_by.get(stretch.since)
        before = stretch.entries[0][0] - 1
        while before >= 0 and before != opened_by and not _written_before(changes[before], first):
            before -= 1
        while before >= 0 and changes[before].commit_index == UNWRITTEN:
            before -= 1
        after = stretch.entries[-1][0]
        while changes[after].commit_index != UNWRITTEN and changes[after].recorded_at <= stretch.at:
            after += 1
        # A call that was recorded late has a commit index above those of its neighbours in time.
        late = (index for _, _, index in self._singles(first, stretch.at))
        lowest = changes[before].commit_index if before >= 0 else 0
        highest = max([changes[after].commit_index, *late])
        return Span(self.past.place, first, stretch.at, lowest, highest)

    def _singles(self, first: int, last: int) -> list[tuple[int, int, int]]:
        every = self._single
        return every[bisect_left(every, (first,)) : bisect_left(every, (last + 1,))]

    def add(self, stretch: Stretch, span: Span, calls: Iterable[tuple[int, int]]) -> None:
        """Take in the times and amounts of a span's calls, which are net of their refunds."""
        stretch.bins = bins = Counter[int]()
        first, last, until = span.first, span.last, self.periods.until
        singles = (each[:2] for each in self._singles(first, last))
        for at, amount in (*calls, *singles):
            start = max(at - at % BIN, first, until if at >= until else first)
            bins[last if at == last else start] += amount

    def divided(self) -> dict[int, list[Entry]]:
        """By the `id` of an entry that is not all in one period: its parts, newest first."""
        parts: dict[int, list[Entry]] = {}
        taken: Counter[int] = Counter()  # what later stretches had at their first instants
        for stretch in reversed(self._stretches):
            if stretch.bins is None:
                if stretch.since == stretch.at:
                    taken[stretch.since] -= sum(entry.amount for _, entry in stretch.entries)
                continue
            stretch.bins[stretch.at] -= taken[stretch.at]
            bins = sorted([at, amount] for at, amount in stretch.bins.items() if amount > 0)
            for _, entry in reversed(stretch.entries):
                amounts = self._take(entry, bins)
                taken[stretch.since] += amounts.get(stretch.since, 0)
                parts[id(entry)] = [*_parts(entry, self._by_period(amounts))] if amounts else []
        return parts

    def _take(self, entry: Entry, bins: list[list[int]]) -> dict[int, int]:
        """Remove an entry's total from the latest bins in its span. The answer is newest first."""
        assert entry.since is not None
        amounts, left = Counter[int](), -entry.amount
        while bins and left > 0:
            at, amount = bins.pop()
            if at <= entry.at:
                amounts[max(at, entry.since)] += min(amount, left)
                if amount > left:
                    bins.append([at, amount - left])
                left -= min(amount, left)
        if left:
            amounts[entry.since] += left
        return amounts

    def _by_period(self, newest_first: dict[int, int]) -> list[list[int]]:
        """Add up the amounts in each period, and date each sum by its earliest."""
        sums: list[list[int]] = []
        ends_at = None
        for at, amount in reversed(newest_first.items()):
            if ends_at is None or at >= ends_at:
                sums.append([at, 0])
                _, ends_at = self.periods.at(at)
            sums[-1][1] += amount
        return sums


def _written_before(change: Change, instant: int) -> bool:
    return change.commit_index != UNWRITTEN and change.recorded_at < instant


def _parts(entry: Entry, amounts: list[list[int]]) -> Iterator[Entry]:
    """Divide an entry. Each part earns what it would have if the wallet had been stored then.

    The first takes what is left over, since a `rewind` can merge the entries of different lots.
    """
    price, size, remaining = entry.lot or (0, 1, 0)
    billed_left, deferred_left = entry.billed, entry.deferred
    (first_at, first_amount), *later = amounts
    for at, amount in reversed(later):
        billed = min(amount, billed_left)
        deferred = price * remaining // size - price * (remaining + amount) // size
        yield replace(entry, at=at, amount=-amount, billed=billed, deferred=deferred)
        remaining += amount
        billed_left, deferred_left = billed_left - billed, deferred_left - deferred
    yield replace(
        entry, at=first_at, amount=-first_amount, billed=billed_left, deferred=deferred_left
    )
