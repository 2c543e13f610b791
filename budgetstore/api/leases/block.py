"""What a lease keeps in memory: its blocks, and the last refusal."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from budgetstore.errors import BudgetExceededError
from budgetstore.rules.holds.overage import Overage
from budgetstore.rules.limits import refusals
from budgetstore.rules.limits.kinds.bound import reason_for, room_needed
from budgetstore.values.vocabulary import Reason


@dataclass(slots=True)
class Excess:
    """What an inner hold used beyond what its block pays for. It is settled on a hold of 0."""

    amounts: Mapping[str, int]
    overage: Overage
    hold: Any = None  # kept so that a second try is a replay


@dataclass(slots=True, eq=False)
class Block:
    """One hold, and how much of it has been handed out. Instants are by the store's clock."""

    hold: Any  # a Hold or an AsyncHold
    size: Mapping[str, int]  # it lacks a resource that was used up, if no call needed that
    left: dict[str, int]  # neither spent nor in an inner hold; below 0 after an overage
    taken_at: int
    usable_until: int
    extended_at: int
    open_holds: int = 0
    # One entry for each inner hold that was collected unsettled. A finalizer may take no lock.
    dropped_holds: list[None] = field(default_factory=list)
    excesses: list[Excess] = field(default_factory=list)  # yet to be written

    def is_usable(self, now: int) -> bool:
        return self.taken_at <= now < self.usable_until

    def has_room_for_unknown(self, resource: str) -> bool:
        """A block's own 0 was admitted as an amount not known yet, so it serves for others."""
        return self.left[resource] > 0 or self.size.get(resource) == 0

    @property
    def is_idle(self) -> bool:
        return self.open_holds == len(self.dropped_holds)

    @property
    def spent(self) -> dict[str, int]:
        return {resource: size - self.left[resource] for resource, size in self.size.items()}


@dataclass(slots=True)
class Shortage:
    """A refusal, kept so that the next ones need no database call."""

    refusal: BudgetExceededError
    until: int
    room: int  # what the budget had left, followed since through this lease's own blocks

    def error(self, requested: int, remaining: int) -> BudgetExceededError:
        first, *others = self.refusal.blockers
        reserved = max(0, first.reserved + first.remaining - remaining)
        reason = reason_for(requested, first.limit, first.consumed, first.owed)
        own = replace(
            first, requested=requested, reserved=reserved, remaining=remaining, reason=reason
        )
        if first.reason is Reason.TOO_LARGE and reason is not Reason.TOO_LARGE:
            own = replace(own, retry_at=first.resets_at)
        # The block was larger than the call, which the other limits may well have room for.
        blockers = [
            replace(each, requested=requested)
            for each in others
            if each.resource == own.resource and each.remaining < room_needed(requested)
        ]
        return refusals.summary([own, *blockers]).error()
