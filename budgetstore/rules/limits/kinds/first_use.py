"""Windows of a fixed length, each opened by the first admission after the last one ended.

Workers cannot work out such a window from the clock, so opening one gives the budget a new version.
"""

from datetime import timedelta

from budgetstore.rules.core.state import CounterKey
from budgetstore.rules.ledger.meters import UNACCOUNTED, USED, Gauge, Meter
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
