"""One limit as it stands at one instant, and the questions that every kind of limit answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from budgetstore.rules.core.state import Share, Span
from budgetstore.rules.ledger.meters import Gauge, Meter
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.vocabulary import Reason


def room_in(limit: int, figures: Share) -> int:
    consumed, reserved, _, owed = figures
    return max(0, limit - consumed - reserved - owed)


def room_needed(requested: int) -> int:
    """A hold of 0 is for an amount that is not known yet, which needs some room to be left."""
    return requested or 1


def reason_for(requested: int, limit: int, consumed: int, owed: int) -> Reason:
    if requested > limit:
        return Reason.TOO_LARGE
    used_up = consumed + owed + room_needed(requested) > limit
    return Reason.EXHAUSTED if used_up else Reason.IN_FLIGHT


class Bound(ABC):
    """Only `fits` is asked on every call, so only it must read ranges rather than figures."""

    name: str  # as in `values.limit_names`
    limit: int  # with its top-ups
    top_up = 0
    enforced = True
    caps_charges = True  # whether it also bounds what a hold is charged as it closes
    starts_at = BEGINNING
    valid_until = FOREVER  # when a new hold would no longer count where this one does

    @abstractmethod
    def fits(self, amount: int) -> bool: ...

    @abstractmethod
    def figures(self) -> Share:
        """What counts against it, for a refusal or a snapshot to show."""

    def room(self) -> int:
        return room_in(self.limit, self.figures())

    def resets_at(self, amount: int = 0) -> int:
        """When it frees room by itself, or FOREVER. `amount` is what it has just refused."""
        return FOREVER

    def retry_at(self, amount: int) -> int:
        """When time alone will have made room for an amount that does not fit, or FOREVER."""
        return self.resets_at(amount) if amount <= self.limit - self.top_up else FOREVER

    def reason(self, amount: int) -> Reason:
        consumed, _, _, owed = self.figures()
        return reason_for(amount, self.limit, consumed, owed)


class Ceiling(Bound):
    """The bound of a `Limit`: it caps some counters, and marks on them the alerts it has given."""

    meter: Meter
    span: Span  # the counter that a hold admitted now goes into
    alert_at: Sequence[int]

    @abstractmethod
    def gauge(self, figures: int) -> Gauge:
        """The sum that its alerts watch."""

    def spans(self) -> Sequence[Span]:
        """The counters on which an alert that it has given may be marked."""
        return (self.meter.current(self.span),)
