"""Meters: how rules read counters that other workers are changing at the same time.

To admit 10 under a limit of 100, a rule need only know that at most 90 is used. The meter notes
that range, 0 to 90. The write checks the range and adds 10, so another worker's spending makes the
decision stale only if it takes the counter past 90.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from budgetstore.rules.core import shares
from budgetstore.rules.core.state import Counter, CounterInfo, CounterKey, GrantUsage, Share
from budgetstore.rules.ledger.facts import Counters
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limit_names import rolling_length
from budgetstore.values.paths import Place
from budgetstore.vocabulary import Period

# One bit for each figure of a counter. Bits that are joined with `|` stand for the figures' sum.
CONSUMED, RESERVED, UNACCOUNTED, OWED = 1, 2, 4, 8
USED = CONSUMED | RESERVED | OWED
LIFETIME: CounterKey = (FOREVER, BEGINNING, Period.LIFETIME.value)

# The undo log. Each item is a dict, a key, and the key's old value (None if it was absent).
Undo = list[tuple[dict[Any, Any], Any, Any]]


class Range(Struct):
    """The range of stored values, ends included, for which the rules decide the same."""

    low: int = 0
    high: int = MAX_AMOUNT

    def at_most(self, ceiling: int, value: int, stored: int) -> bool:
        """Compare `value` (`stored` plus unwritten changes), and narrow the range to match."""
        last_that_fits = stored + ceiling - value
        if value <= ceiling:
            self.high = min(self.high, last_that_fits)
            return True
        self.low = max(self.low, last_that_fits + 1)
        return False

    def exactly(self, stored: int) -> None:
        self.low, self.high = max(self.low, stored), min(self.high, stored)

    def storable(self) -> tuple[int, int]:
        """The two ends as 64-bit integers. An empty range, whose ends may not fit, is (1, 0)."""
        return (self.low, self.high) if self.low <= self.high else (1, 0)


class Gauge(NamedTuple):
    """Names a sum of `figures`, over the counters of one `per` whose times are in given ranges."""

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


def gauge_of(info: CounterInfo, figures: int = USED) -> Gauge:
    return Gauge(info.per, info.ends_at, info.ends_at, info.starts_at, info.starts_at, figures)


LIFETIME_USED, LIFETIME_RESERVED, LIFETIME_UNACCOUNTED, LIFETIME_SETTLED = (
    gauge_of(CounterInfo("", "", ""), figures)
    for figures in (USED, RESERVED, UNACCOUNTED, CONSUMED | OWED)
)


def share_of(counter: Counter) -> Share:
    return counter.consumed, counter.reserved, counter.unaccounted, counter.owed


class Meter:
    """One budget's counters for one resource, with the unwritten changes made to them."""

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
    def lifetime(self) -> CounterInfo:
        return self._current[LIFETIME]

    @property
    def unguarded_last_admission(self) -> int | None:
        """The latest admission that this handle knows of. No write checks it: never admit on it.

        It misses what other workers admitted since the budget's version last changed. Use it to
        tell whether a new counter may have holds from before its limit was set, or beside an
        `exact` figure that those admissions would have changed.
        """
        return self._current[LIFETIME].last_admitted_at

    def knows(self, at: int) -> bool:
        """Whether every counter that a hold admitted at `at` counts in has been loaded."""
        gap = self._known.gap
        return at >= self._known.since and not (gap and gap[0] < at < gap[1])

    def get(self, key: CounterKey) -> CounterInfo | None:
        return self._current.get(key)

    def current(self, info: CounterInfo) -> CounterInfo:
        """The same counter, with any changes since made to its limit, top-up or alerts."""
        return self._current[info.key]

    def is_kept(self, info: CounterInfo) -> bool:
        """Whether the counter is already stored, or will be stored by this write."""
        return info.key in self.stored or info.key in self._touched

    def _windows(self, at: int) -> list[Counter]:
        """The loaded window counters that a hold admitted at `at` counts in."""
        current, keys = self._current, self._window_keys.get(at)
        if keys is None:  # searched for only once, since a rolling limit has many buckets
            keys = self._window_keys[at] = [
                key
                for key in current
                if key[0] < FOREVER and key[1] <= at < key[0] - rolling_length(key[2])
            ]
        return [*filter(None, map(current.get, keys))]  # skips those that were rolled back

    # Rules call it by this name, whose type hides the figures so that every read gets noted.
    windows: ClassVar[Callable[["Meter", int], Sequence[CounterInfo]]] = _windows

    def counters_in(self, gauge: Gauge) -> list[CounterInfo]:
        return [*gauge.among(self._current)]

    def at_most(self, gauge: Gauge, ceiling: int) -> bool:
        value = gauge.read(self._current)
        stored = gauge.read(self.stored) if self._touched else value
        return self.ranges[gauge].at_most(ceiling, value, stored)

    def exact(self, gauge: Gauge) -> int:
        """Read a sum exactly. The write then fails if another worker has changed that sum."""
        self.ranges[gauge].exactly(gauge.read(self.stored))
        return gauge.read(self._current)

    def read(self, info: CounterInfo) -> Counter:
        """Read all of a counter's figures exactly, as `exact` does."""
        for figure in (CONSUMED, RESERVED, UNACCOUNTED, OWED):
            self.exact(gauge_of(info, figure))
        return self._current[info.key]

    def open(
        self, key: CounterKey, limit: int | None, share: Share = shares.NO_SHARE
    ) -> CounterInfo:
        """Create a counter. An empty counter is not stored unless it is later kept or changed."""
        place = self.place
        counter = Counter(place.account, place.id, self.resource, *key, limit, 0, "", *share)
        self._undo.append((self._current, key, self._current.get(key)))
        self._current[key] = counter
        self._window_keys.clear()
        if share != shares.NO_SHARE:
            self.keep(counter)
        return counter

    def keep(self, info: CounterInfo) -> None:
        self._put(self._current[info.key])

    def forget_unkept(self) -> None:
        """Drop the empty counters that were opened but never used, to keep searches short."""
        for key in self._current.keys() - self.stored.keys() - self._touched.keys() - {LIFETIME}:
            self._undo.append((self._current, key, self._current.pop(key)))
        self._window_keys.clear()

    def revise(self, info: CounterInfo, **terms: Any) -> CounterInfo:
        """Change a counter's settings. Rules call `Ledger.revise`, which versions the budget."""
        return self._put(replace(self._current[info.key], **terms))

    def add(self, at: int, change: Share) -> None:
        """Add `change` to every counter that a hold admitted at `at` counts in."""
        lifetime = self._current[LIFETIME]
        if lifetime.last_admitted_at is None or lifetime.last_admitted_at < at:
            lifetime = replace(lifetime, last_admitted_at=at)
        for counter in (lifetime, *self._windows(at)):
            self._put(counter, change)

    def move(self, info: CounterInfo, change: Share) -> None:
        """Add `change` to this counter, and not to other windows, as `Budget.free` needs."""
        self._put(self._current[info.key], change)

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
        """Each changed counter, with its new settings, and figures that are the amounts to add."""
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

    def written(self) -> Counters:
        """The counters as they will be after the write, for the handle to cache."""
        by_key = dict(self.stored)
        for key in self._touched:
            by_key[key] = self._current[key]
        return Counters(self._known.since, by_key, self._known.gap)


class GrantMeter:
    """A meter for a grant's usage. `ranges` are by resource. `pinned` means an exact read."""

    # The stored usage plus unwritten changes, for events to record. The write adds whatever other
    # workers spent meanwhile. Undoing a grant's first change falls back to this default.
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
