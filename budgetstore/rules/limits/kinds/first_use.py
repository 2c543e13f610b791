"""A window of a fixed length that opens at the first admission after the last one ended.

It does not follow from the clock alone, so the hold that opens one gives the budget a new version.
"""

from datetime import timedelta

from budgetstore.rules.core.state import CounterKey, Span
from budgetstore.rules.ledger.meters import UNACCOUNTED, USED, Gauge, Meter
from budgetstore.rules.limits.kinds.fixed import FixedBound
from budgetstore.values.instants import BEGINNING, FOREVER, MICROSECOND
from budgetstore.values.limits import Limit


def keys(limit: Limit, meter: Meter, at: int) -> list[CounterKey]:
    """Two overlap only if a clock ran behind, or an old hold grew, and then both of them bind."""
    assert isinstance(limit.per, timedelta)
    running = [span.key for span in meter.windows(at) if span.per == limit.period]
    return running or [(min(at + limit.per // MICROSECOND, FOREVER - 1), at, limit.period)]


def may_have_holds(meter: Meter, key: CounterKey) -> bool:
    """Whether a window that overlaps this new one is in use, as a clock that runs ahead can do."""
    ends_at, starts_at, per = key
    overlapping = Gauge(per, starts_at + 1, FOREVER, BEGINNING, ends_at - 1, USED | UNACCOUNTED)
    return not meter.at_most(overlapping, 0)


class UnopenedBound(FixedBound):
    """The window that a hold would open. Until one does, no time is running."""

    def __init__(self, meter: Meter, span: Span, amount: int, declared: Limit | None) -> None:
        super().__init__(meter, span, amount, declared)
        self.starts_at = BEGINNING

    def resets_at(self, amount: int = 0) -> int:
        return FOREVER
