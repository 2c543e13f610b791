"""What every `Limit` has in common: a ceiling on counters, with alerts that are marked on them."""

from abc import abstractmethod
from collections.abc import Sequence

from budgetstore.rules.core.state import Span
from budgetstore.rules.ledger.meters import Gauge, Meter
from budgetstore.rules.limits.kinds.bound import Bound


class Ceiling(Bound):
    meter: Meter
    span: Span  # the counter that a hold admitted now goes into
    alert_at: Sequence[int]

    @abstractmethod
    def gauge(self, figures: int) -> Gauge:
        """The sum that its alerts watch."""

    def spans(self) -> Sequence[Span]:
        """The counters on which an alert that it has given may be marked."""
        return (self.meter.current(self.span),)
