"""Figures that every worker moves, and the ranges within which a decision about them stands.

A rule never needs a counter's value to know whether ten more fit. It asks a meter, which notes
every value that would give the same answer. The database then checks those ranges and adds the
differences, so another worker's spending seldom makes a decision stale.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Counter, CounterKey, GrantUsage, Share, Span
from budgetstore.rules.ledger.facts import Counters
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limit_names import lag
from budgetstore.values.paths import Place
from budgetstore.values.vocabulary import Period

# The figures of a counter, as bits that name any sum of them.
CONSUMED, RESERVED, UNACCOUNTED, OWED = 1, 2, 4, 8
USED = CONSUMED | RESERVED | OWED
LIFETIME: CounterKey = (FOREVER, BEGINNING, Period.LIFETIME.value)

# How to take changes back: a mapping, a key, and what that key held, or None for nothing.
Undo = list[tuple[dict[Any, Any], Any, Any]]


class Range(Struct):
    """The stored values of one figure that lead to the same decisions."""

    low: int = 0
    high: int = MAX_AMOUNT

    def at_most(self, ceiling: int, value: int, stored: int) -> bool:
        """`value` has this unit of work's changes in it, which a range of stored values has not."""
        last_that_fits = stored + ceiling - value
        if value <= ceiling:
            self.high = min(self.high, last_that_fits)
            return True
        self.low = max(self.low, last_that_fits + 1)
        return False

    def exactly(self, stored: int) -> None:
        self.low, self.high = max(self.low, stored), min(self.high, stored)

    def storable(self) -> tuple[int, int]:
        """Its ends as 64-bit integers. A range that lies beyond those is empty."""
        return (self.low, self.high) if self.low <= self.high else (1, 0)


class Gauge(NamedTuple):
    """A sum of some figures, over the counters of one period that end and start between bounds."""

    per: str
    ends_from: int
    ends_to: int
    starts_from: int
    starts_to: int
    figures: int

    def read(self, counters: Mapping[CounterKey, Counter]) -> int:
        per, ends_from, ends_to, starts_from, starts_to, figures = self
        is_single = ends_from == ends_to and starts_from == starts_to
        found = [counters.get((ends_to, starts_to, per))] if is_single else self.among(counters)
        total = 0
        for counter in filter(None, found):
            total += counter.consumed if figures & CONSUMED else 0
            total += counter.reserved if figures & RESERVED else 0
            total += counter.unaccounted if figures & UNACCOUNTED else 0
            total += counter.owed if figures & OWED else 0
        return total

    def among(self, counters: Mapping[CounterKey, Counter]) -> list[Counter]:
        per, ends_from, ends_to, starts_from, starts_to, _ = self
        return [
            counter
            for (ends_at, starts_at, its_per), counter in counters.items()
            if ends_from <= ends_at <= ends_to
            and its_per == per
            and starts_from <= starts_at <= starts_to
        ]


def gauge_of(span: Span, figures: int = USED) -> Gauge:
    return Gauge(span.per, span.ends_at, span.ends_at, span.starts_at, span.starts_at, figures)


LIFETIME_USED, LIFETIME_RESERVED, LIFETIME_UNACCOUNTED, LIFETIME_SETTLED = (
    gauge_of(Span("", "", ""), figures)
    for figures in (USED, RESERVED, UNACCOUNTED, CONSUMED | OWED)
)


def share_of(counter: Counter) -> Share:
    return counter.consumed, counter.reserved, counter.unaccounted, counter.owed


class Meter:
    """One budget's counters of one resource, as a unit of work reads and moves them."""

    def __init__(self, place: Place, resource: str, known: Counters, undo: Undo) -> None:
        self.place, self.resource, self._known = place, resource, known
        self.stored = known.by_key
        self.ranges: dict[Gauge, Range] = defaultdict(Range)
        self._current = dict(self.stored)
        self._touched: dict[CounterKey, bool] = {}
        self._window_keys: dict[int, list[CounterKey]] = {}
        self._undo = undo
        if LIFETIME not in self._current:
            self._current[LIFETIME] = Counter(place.account, place.id, resource)

    @property
    def lifetime(self) -> Span:
        return self._current[LIFETIME]

    @property
    def unguarded_last_admission(self) -> int | None:
        """When a hold was last admitted, for all that this handle knows. Never admit on it.

        It misses what other workers have admitted since the budget's shape last changed. So it
        only tells whether a new counter may have holds from before its limit was set.
        """
        return self._current[LIFETIME].last_admitted_at

    def knows(self, at: int) -> bool:
        """Whether it has every counter that matters to a hold admitted at this instant."""
        gap = self._known.gap
        return at >= self._known.since and not (gap and gap[0] < at < gap[1])

    def span(self, key: CounterKey) -> Span | None:
        return self._current.get(key)

    def current(self, span: Span) -> Span:
        """The same counter, with its terms as they now are."""
        return self._current[span.key]

    def is_kept(self, span: Span) -> bool:
        """Whether the counter is stored, or is about to be."""
        return span.key in self.stored or span.key in self._touched

    def _windows(self, at: int) -> list[Counter]:
        """The known counters, other than the lifetime's, that take a hold admitted at `at`."""
        current, keys = self._current, self._window_keys.get(at)
        if keys is None:  # searched for only once, since a rolling limit has many buckets
            keys = self._window_keys[at] = [
                key for key in current if key[0] < FOREVER and key[1] <= at < key[0] - lag(key[2])
            ]
        return [*filter(None, map(current.get, keys))]  # a rollback may have removed some

    # The same method for the rules, typed so that they cannot read a figure without a guard.
    windows: ClassVar[Callable[["Meter", int], Sequence[Span]]] = _windows

    def spans_in(self, gauge: Gauge) -> list[Span]:
        return [*gauge.among(self._current)]

    def at_most(self, gauge: Gauge, ceiling: int) -> bool:
        value = gauge.read(self._current)
        stored = gauge.read(self.stored) if self._touched else value
        return self.ranges[gauge].at_most(ceiling, value, stored)

    def exact(self, gauge: Gauge) -> int:
        """The value itself, so that any other worker's change to it makes the decision stale."""
        self.ranges[gauge].exactly(gauge.read(self.stored))
        return gauge.read(self._current)

    def counter(self, span: Span) -> Counter:
        """The counter with all its figures, each of them exact."""
        for figure in (CONSUMED, RESERVED, UNACCOUNTED, OWED):
            self.exact(gauge_of(span, figure))
        return self._current[span.key]

    def open(self, key: CounterKey, limit: int | None, share: Share = shares.NO_SHARE) -> Span:
        """Start a counter. An empty one is stored only once it is kept, moved or revised."""
        place = self.place
        counter = Counter(place.account, place.id, self.resource, *key, limit, 0, "", *share)
        self._undo.append((self._current, key, self._current.get(key)))
        self._current[key] = counter
        self._window_keys.clear()
        if share != shares.NO_SHARE:
            self.keep(counter)
        return counter

    def keep(self, span: Span) -> None:
        self._put(self._current[span.key])

    def forget_unkept(self) -> None:
        """Drop the empty windows that were only looked at, or each later search would pass them."""
        for key in self._current.keys() - self.stored.keys() - self._touched.keys() - {LIFETIME}:
            self._undo.append((self._current, key, self._current.pop(key)))
        self._window_keys.clear()

    def revise(self, span: Span, **terms: Any) -> Span:
        """Change a counter's terms. Go through the ledger, which gives the budget a new version."""
        return self._put(replace(self._current[span.key], **terms))

    def add(self, at: int, change: Share) -> None:
        """Move every counter that a hold admitted at this instant has a share in."""
        lifetime = self._current[LIFETIME]
        if lifetime.last_admitted_at is None or lifetime.last_admitted_at < at:
            lifetime = replace(lifetime, last_admitted_at=at)
        for counter in (lifetime, *self._windows(at)):
            self._put(counter, change)

    def move(self, span: Span, change: Share) -> None:
        """Move one counter alone, by something that is no hold's."""
        self._put(self._current[span.key], change)

    def _put(self, counter: Counter, change: Share = shares.NO_SHARE) -> Counter:
        """Add `change` to the counter's figures, and mark the counter to be written."""
        key = counter.ends_at, counter.starts_at, counter.per
        self._undo.append((self._current, key, self._current[key]))
        self._undo.append((self._touched, key, self._touched.get(key)))
        self._touched[key] = True
        self._current[key] = moved = replace(
            counter,
            consumed=counter.consumed + change[0],
            reserved=counter.reserved + change[1],
            unaccounted=counter.unaccounted + change[2],
            owed=counter.owed + change[3],
        )
        return moved

    def differences(self) -> Iterator[Counter]:
        """Each changed counter, with its terms as they now are and what to add to its figures."""
        for key in self._touched:
            now, was = self._current[key], self.stored.get(key)
            if was is None:
                yield now
            elif now != was:
                yield replace(
                    now,
                    consumed=now.consumed - was.consumed,
                    reserved=now.reserved - was.reserved,
                    unaccounted=now.unaccounted - was.unaccounted,
                    owed=now.owed - was.owed,
                )

    def added_to(self, gauge: Gauge) -> int:
        """What this unit of work adds to a sum, which no other worker's change alters."""
        return gauge.read(self._current) - gauge.read(self.stored)

    def written(self) -> Counters:
        """The counters once the differences are added, for all that this handle knows."""
        by_key = dict(self.stored)
        for key in self._touched:
            by_key[key] = self._current[key]
        return Counters(self._known.since, by_key, self._known.gap)


class GrantMeter:
    """A grant's usage. `ranges` are by resource, and `pinned` if its very figures were read."""

    # The usage with this unit of work's changes, for an event to record. When the event is
    # written, the database adds whatever other workers have spent meanwhile.
    believed: GrantUsage | None = None

    def __init__(self, stored: GrantUsage | None, undo: Undo) -> None:
        self.stored = self.believed = stored
        self.ranges: dict[str, Range] = defaultdict(Range)
        self.pinned = False
        self._undo = undo

    def at_most(self, resource: str, ceiling: int) -> bool:
        value = shares.grant_used(self.believed, resource)
        stored = value if self.believed is self.stored else shares.grant_used(self.stored, resource)
        return self.ranges[resource].at_most(ceiling, value, stored)

    def exact(self) -> GrantUsage | None:
        self.pinned = True
        return self.believed

    def add(self, change: GrantUsage) -> None:
        self._undo.append((vars(self), "believed", self.believed))
        self.believed = shares.plus(self.believed or shares.NO_SHARE, change)
