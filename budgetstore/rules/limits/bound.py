"""One limit as it stands at one instant, and the questions that every kind of limit answers."""

from budgetstore.rules.core.meters import Meter, gauge_of
from budgetstore.rules.core.state import Counter, Span
from budgetstore.values.checks import MAX_AMOUNT


def with_top_up(span: Span, amount: int) -> int:
    return min(amount + span.top_up, MAX_AMOUNT)


class Bound:
    """A limit on one counter: the lifetime's, or a calendar window's. `limit` has its top-ups."""

    __slots__ = ("limit", "meter", "span")

    def __init__(self, meter: Meter, span: Span, amount: int) -> None:
        self.meter, self.span, self.limit = meter, span, with_top_up(span, amount)

    def fits(self, amount: int) -> bool:
        """Asked on every call, so it reads a range and not a figure."""
        return self.meter.at_most(gauge_of(self.span), self.limit - amount)

    def room(self) -> int:
        return max(0, self.limit - self.meter.exact(gauge_of(self.span)))

    def figures(self) -> Counter:
        """What counts against it, for a refusal or a snapshot to show."""
        return self.meter.counter(self.span)

    @property
    def resets_at(self) -> int:
        """When it frees room by itself, or FOREVER."""
        return self.span.ends_at
