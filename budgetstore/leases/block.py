"""What a lease keeps in memory: its blocks, and the latest refusal for each resource."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from budgetstore.errors import BudgetExceededError
from budgetstore.rules.holds.overage import Overage
from budgetstore.rules.limits import refusals
from budgetstore.rules.limits.kinds.bound import reason_for, room_needed
from budgetstore.values.records import Denial
from budgetstore.values.units import Resources
from budgetstore.vocabulary import LimitKind, Reason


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
        """Restate the refusal with the figures of another call."""
        first, *others = self.refusal.blockers
        reserved = max(0, first.reserved + first.remaining - remaining)
        blockers = [replace(first, reserved=reserved, remaining=remaining)]
        blockers += (
            each
            for each in others
            if each.resource == first.resource and each.remaining < room_needed(requested)
        )
        return refusals.summary([_restated(each, requested) for each in blockers]).error()


def _restated(blocker: Denial, requested: int) -> Denial:
    figures = blocker.limit, blocker.consumed, blocker.owed
    reason = reason_for(requested, *figures, is_balance=blocker.kind is LimitKind.ALLOWANCE)
    retry_at = blocker.resets_at if blocker.reason is Reason.TOO_LARGE else blocker.retry_at
    if reason is Reason.TOO_LARGE:
        retry_at = None
    return replace(blocker, requested=requested, reason=reason, retry_at=retry_at)
