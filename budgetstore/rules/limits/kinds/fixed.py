"""A limit on a single counter: the lifetime counter, or that of one fixed window."""

from budgetstore.rules.core.state import Share, Span
from budgetstore.rules.ledger.meters import Gauge, Meter, gauge_of, share_of
from budgetstore.rules.limits.kinds.bound import Ceiling
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.limits import Limit


def with_top_up(span: Span, amount: int) -> int:
    return min(amount + span.top_up, MAX_AMOUNT)


class FixedBound(Ceiling):
    """`declared` is None if the window's limit has since been removed from the budget."""

    def __init__(self, meter: Meter, span: Span, amount: int, declared: Limit | None) -> None:
        self.meter, self.span, self.limit = meter, span, with_top_up(span, amount)
        self.top_up, self.starts_at, self.valid_until = span.top_up, span.starts_at, span.ends_at
        self.name = declared.name if declared else span.per
        self.enforced = declared is None or declared.enforce
        self.alert_at = declared.alert_at if declared else ()

    def gauge(self, figures: int) -> Gauge:
        return gauge_of(self.span, figures)

    def fits(self, amount: int) -> bool:
        return self.meter.at_most(gauge_of(self.span), self.limit - amount)

    def figures(self) -> Share:
        return share_of(self.meter.counter(self.span))

    def resets_at(self, amount: int = 0) -> int:
        return self.span.ends_at
