"""What a lease keeps in memory: its blocks, and the latest refusal for each resource."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from budgetstore.errors import BudgetExceededError
from budgetstore.rules.holds.overage import Overage
from budgetstore.rules.limits import refusals
from budgetstore.rules.limits.kinds.bound import reason_for, room_needed
from budgetstore.values.units import Resources
from budgetstore.vocabulary import Reason


@dataclass(slots=True)
class Excess:
    """Usage that a block does not pay for. It is recorded by committing a separate hold of 0."""

    amounts: Mapping[str, int]
    overage: Overage
    hold: Any = None  # the hold of 0, kept so that a retry cannot charge the excess twice


@dataclass(slots=True, eq=False)
class Block:
    """One stored hold, and how much of it is still free. Times are by the store's clock."""

    hold: Any  # a Hold or an AsyncHold
    size: Mapping[str, int]  # what is held; omits any resource that the budget has run out of
    left: dict[str, int]  # neither spent nor in an inner hold; negative after an overage
    taken_at: int
    usable_until: int
    extended_at: int
    units: Resources  # for the message of an overage, which must need no I/O
    open_holds: int = 0
    # Counts the inner holds that were garbage-collected unsettled. It is a list because a
    # finalizer must not take a lock, and `append` is atomic.
    dropped_holds: list[None] = field(default_factory=list)
    excesses: list[Excess] = field(default_factory=list)  # overages not yet written to the database

    def is_usable(self, now: int) -> bool:
        return self.taken_at <= now < self.usable_until

    def has_room_for_unknown(self, resource: str) -> bool:
        """Whether an inner hold may ask for 0 of a resource, which means "amount not known yet".

        It may if some is left, or if the budget admitted the block itself with such a 0.
        """
        return self.left[resource] > 0 or self.size.get(resource) == 0

    @property
    def is_idle(self) -> bool:
        return self.open_holds == len(self.dropped_holds)


@dataclass(slots=True)
class Shortage:
    """A recent refusal, kept so that the lease can refuse later calls without the database."""

    refusal: BudgetExceededError
    until: int
    room: int  # what the budget had left, adjusted for the blocks taken and settled since

    def error_for(self, requested: int, remaining: int) -> BudgetExceededError:
        """Restate the refusal, which was of a whole block, with the figures of one call."""
        first, *others = self.refusal.blockers
        reserved = max(0, first.reserved + first.remaining - remaining)
        reason = reason_for(requested, first.limit, first.consumed, first.owed)
        own = replace(
            first, requested=requested, reserved=reserved, remaining=remaining, reason=reason
        )
        if first.reason is Reason.TOO_LARGE and reason is not Reason.TOO_LARGE:
            own = replace(own, retry_at=first.resets_at)
        # Leave out the limits that refused the block but have room for this smaller call.
        blockers = [
            replace(each, requested=requested)
            for each in others
            if each.resource == own.resource and each.remaining < room_needed(requested)
        ]
        return refusals.summary([own, *blockers]).error()
