"""A limit on a single counter: the lifetime counter, or that of one fixed window."""

from budgetstore.rules.core.state import CounterInfo, Share
from budgetstore.rules.ledger.meters import Gauge, Meter, gauge_of, share_of
from budgetstore.rules.limits.kinds.bound import Ceiling
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.limits import Limit


def with_top_up(counter: CounterInfo, amount: int) -> int:
    return min(amount + counter.top_up, MAX_AMOUNT)


class FixedBound(Ceiling):
    """`declared` is None if the window's limit has since been removed from the budget."""

    def __init__(
        self, meter: Meter, counter: CounterInfo, amount: int, declared: Limit | None
    ) -> None:
        self.meter, self.counter, self.limit = meter, counter, with_top_up(counter, amount)
        self.starts_at, self.valid_until = counter.starts_at, counter.ends_at
        self._resets_at, self.top_up = counter.ends_at, counter.top_up
        if declared and declared.form == "first_use" and not meter.is_kept(counter):
            # No hold has opened this first-use window yet, so it has no start and no reset.
            self.starts_at, self._resets_at = BEGINNING, FOREVER
        self.name = declared.name if declared else counter.per
        self.enforced = declared is None or declared.enforce
        self.alert_at = declared.alert_at if declared else ()

    def gauge(self, figures: int) -> Gauge:
        return gauge_of(self.counter, figures)

    def fits(self, amount: int) -> bool:
        return self.meter.at_most(gauge_of(self.counter), self.limit - amount)

    def figures(self) -> Share:
        return share_of(self.meter.read(self.counter))

    def resets_at(self, amount: int = 0) -> int:
        return self._resets_at
