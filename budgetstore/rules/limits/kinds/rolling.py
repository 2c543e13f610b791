"""A rolling limit, counted in buckets that each cover a sixtieth of its length.

For one hour, each bucket takes a minute's holds. Any hour touches at most 61 buckets, so no 61 in a
row may exceed the limit. A bucket's `ends_at` is an hour after its minute ends, when its holds stop
counting. So the buckets that count are exactly those that have not ended.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from budgetstore.rules.core.state import CounterInfo, CounterKey, Share
from budgetstore.rules.ledger.meters import (
    CONSUMED,
    OWED,
    RESERVED,
    UNACCOUNTED,
    USED,
    Gauge,
    Meter,
)
from budgetstore.rules.limits.kinds.bound import Ceiling
from budgetstore.values import limit_names
from budgetstore.values.instants import FOREVER
from budgetstore.values.limits import Limit

BUCKETS = 60


def _bucket_at(period: str, at: int) -> int:
    return ((at + 1) * BUCKETS - 1) // limit_names.rolling_length(period)


def _key(period: str, number: int) -> CounterKey:
    length = limit_names.rolling_length(period)
    return (number + 1) * length // BUCKETS + length, number * length // BUCKETS, period


def key_of(limit: Limit, at: int) -> CounterKey:
    return _key(limit.period, _bucket_at(limit.period, at))


def window_start(limit: Limit, at: int) -> int:
    """When the oldest bucket that counts at this instant starts."""
    return _key(limit.period, _bucket_at(limit.period, at) - BUCKETS)[1]


def is_known_empty(limit: Limit, meter: Meter, at: int) -> bool:
    """Whether a missing bucket at `at` is known to be empty, so that no holds need summing.

    The latest hold's bucket is opened only after the 60 before it are filled, and each later hold
    opens its own. So if that bucket exists, missing buckets near it had no holds.
    """
    last_admission = meter.unguarded_last_admission
    if last_admission is None:
        return True
    own, latest = _bucket_at(limit.period, at), _bucket_at(limit.period, last_admission)
    return own > latest or (
        latest - own <= BUCKETS and meter.get(_key(limit.period, latest)) is not None
    )


def unfilled_keys(limit: Limit, meter: Meter, at: int, *, anew: bool = False) -> list[CounterKey]:
    """The buckets that may need summing, because they have holds from before the limit was set.

    `anew` is for a limit that was just set, whose buckets from an earlier use may have gaps.
    """
    last_admission = meter.unguarded_last_admission
    if last_admission is None:
        return []
    period = limit.period
    own, latest = _bucket_at(period, at), _bucket_at(period, last_admission)
    is_near, has_latest = abs(latest - own) <= BUCKETS, meter.get(_key(period, latest)) is not None
    if is_near and has_latest and not anew:
        return []
    numbers = set[int]()
    if is_near:
        numbers.update(range(min(own, latest) - BUCKETS, latest + 1))
    elif own < latest and (anew or not meter.get(_key(period, own))):
        numbers.update(range(own - BUCKETS, own + BUCKETS + 1))
    if anew and has_latest:
        numbers.update(range(latest - BUCKETS, latest + 1))
    return [_key(period, number) for number in sorted(numbers)]


class RollingBound(Ceiling):
    def __init__(self, meter: Meter, counter: CounterInfo, amount: int, declared: Limit) -> None:
        self._period = period = counter.per
        self._own = own = _bucket_at(period, counter.starts_at)
        self.meter, self.counter, self.limit = meter, counter, amount
        self.name, self.enforced, self.alert_at = declared.name, declared.enforce, declared.alert_at
        self.starts_at = _key(period, own - BUCKETS)[1]
        self.valid_until = _key(period, own + 1)[1]

    def _run(self, first: int, last: int, figures: int = USED) -> Gauge:
        ends_from, starts_from, period = _key(self._period, first)
        ends_to, starts_to, _ = _key(self._period, last)
        return Gauge(period, ends_from, ends_to, starts_from, starts_to, figures)

    def _runs(self) -> list[tuple[int, int]]:
        """Ranges of bucket numbers that cover every 61 in a row which include the hold's bucket.

        A new hold needs one range. An old hold needs another for each later bucket that is loaded.
        Each range reaches up to the next, so the write also checks buckets that were never loaded.
        """
        own = self._own
        numbers = (_bucket_at(self._period, counter.starts_at) for counter in self.counters())
        ends = [own, *sorted(number for number in numbers if number > own), own + BUCKETS + 1]
        return [(end - BUCKETS, after - 1) for end, after in pairwise(ends)]

    def counters(self) -> Sequence[CounterInfo]:
        return self.meter.counters_in(self._run(self._own - BUCKETS, self._own + BUCKETS))

    def gauge(self, figures: int) -> Gauge:
        return self._run(*self._runs()[-1], figures)

    def fits(self, amount: int) -> bool:
        meter, own, ceiling = self.meter, self._own, self.limit - amount
        return meter.at_most(self._run(own - BUCKETS, own + BUCKETS), ceiling) or all(
            meter.at_most(self._run(*run), ceiling) for run in self._runs()
        )

    def figures(self) -> Share:
        fullest = max(self._runs(), key=lambda run: self.meter.exact(self._run(*run)))
        consumed, reserved, unaccounted, owed = (
            self.meter.exact(self._run(*fullest, figure))
            for figure in (CONSUMED, RESERVED, UNACCOUNTED, OWED)
        )
        return consumed, reserved, unaccounted, owed

    def resets_at(self, amount: int = 0) -> int:
        """When enough usage will have aged out for `amount` to fit, or if 0, for any more to."""
        ceiling, last = self.limit - (amount or self.room() + 1), self._own + BUCKETS
        if ceiling < 0:
            return FOREVER

        def fits_without(number: int) -> bool:
            return self.meter.at_most(self._run(number + 1, last), ceiling)

        leaving = range(self._own - BUCKETS, last + 1)
        return _key(self._period, leaving[bisect_left(leaving, True, key=fits_without)])[0]
