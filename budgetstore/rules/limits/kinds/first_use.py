"""Windows of a fixed length, each opened by the first admission after the last one ended.

Workers cannot work out such a window from the clock, so opening one gives the budget a new version.
"""

from datetime import timedelta

from budgetstore.rules.core.state import CounterInfo, CounterKey
from budgetstore.rules.ledger.meters import UNACCOUNTED, USED, Gauge, Meter
from budgetstore.rules.limits.kinds.fixed import FixedBound
from budgetstore.values.instants import BEGINNING, FOREVER, MICROSECOND
from budgetstore.values.limits import Limit


def keys(limit: Limit, meter: Meter, at: int) -> list[CounterKey]:
    """The windows running at `at`, or else a new one. Clock skew can make two run at once."""
    assert isinstance(limit.per, timedelta)
    running = [counter.key for counter in meter.windows(at) if counter.per == limit.period]
    return running or [(min(at + limit.per // MICROSECOND, FOREVER - 1), at, limit.period)]


def may_have_holds(meter: Meter, key: CounterKey) -> bool:
    """Whether a window overlapping this new one has usage, as a fast clock can cause."""
    ends_at, starts_at, per = key
    overlapping = Gauge(per, starts_at + 1, FOREVER, BEGINNING, ends_at - 1, USED | UNACCOUNTED)
    return not meter.at_most(overlapping, 0)


class UnopenedBound(FixedBound):
    """A first-use window that no hold has opened yet, so it has no start and no reset."""

    def __init__(
        self, meter: Meter, counter: CounterInfo, amount: int, declared: Limit | None
    ) -> None:
        super().__init__(meter, counter, amount, declared)
        self.starts_at = BEGINNING

    def resets_at(self, amount: int = 0) -> int:
        return FOREVER
