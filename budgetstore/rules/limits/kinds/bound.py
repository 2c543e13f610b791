"""A bound is one limit at one instant. Each kind of limit has a subclass of `Bound`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from budgetstore.rules.core.state import CounterInfo, Share
from budgetstore.rules.ledger.meters import Gauge, Meter
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.vocabulary import Reason


def room_in(limit: int, figures: Share) -> int:
    consumed, reserved, _, owed = figures
    return max(0, limit - consumed - reserved - owed)


def room_needed(requested: int) -> int:
    """The room that a request needs. A hold of 0 means "not known yet", so it needs 1."""
    return requested or 1


def reason_for(
    requested: int, limit: int, consumed: int, owed: int, *, is_balance: bool = False
) -> Reason:
    # No request is too large for a balance, since buying credit can make room for any.
    if requested > limit and not is_balance:
        return Reason.TOO_LARGE
    used_up = consumed + owed + room_needed(requested) > limit
    return Reason.EXHAUSTED if used_up else Reason.IN_FLIGHT


class Bound(ABC):
    """One limit at one instant. `fits` runs on every call, so it must avoid exact reads."""

    name: str  # the limit's stored name, such as "month" or "rolling:60"
    limit: int  # including top-ups
    top_up = 0
    enforced = True
    caps_charges = True  # whether the limit also caps an overage that is charged at settlement
    starts_at = BEGINNING
    valid_until = FOREVER  # when the current window stops taking new holds

    @abstractmethod
    def fits(self, amount: int) -> bool: ...

    @abstractmethod
    def figures(self) -> Share:
        """The limit's exact usage, for a refusal or a snapshot to show."""

    def room(self) -> int:
        return room_in(self.limit, self.figures())

    def resets_at(self, amount: int = 0) -> int:
        """When the limit next frees room, or FOREVER. `amount` is what it just refused."""
        return FOREVER

    def retry_at(self, amount: int) -> int:
        """When waiting will have made room for a refused amount, or FOREVER if it never will."""
        return self.resets_at(amount) if amount <= self.limit - self.top_up else FOREVER

    def reason(self, amount: int) -> Reason:
        consumed, _, _, owed = self.figures()
        return reason_for(amount, self.limit, consumed, owed)


class Ceiling(Bound):
    """The bound of a `Limit`: it caps some counters, and marks on them the alerts it has given."""

    meter: Meter
    counter: CounterInfo  # the counter that a hold admitted now is added to
    alert_at: Sequence[int]

    @abstractmethod
    def gauge(self, figures: int) -> Gauge:
        """The sum of these figures that the limit's alerts are compared with."""

    def counters(self) -> Sequence[CounterInfo]:
        """The counters that may carry the mark of an alert that has already fired."""
        return (self.meter.current(self.counter),)
