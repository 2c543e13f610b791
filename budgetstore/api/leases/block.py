"""What a lease keeps in memory: its blocks, and the last refusal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from budgetstore.errors import BudgetExceededError


@dataclass(slots=True, eq=False)
class Block:
    """One hold, and how much of it has been handed out. Instants are by the store's clock."""

    hold: Any  # a Hold or an AsyncHold
    size: Mapping[str, int]
    left: dict[str, int]  # neither spent nor in an inner hold; below 0 after an overage
    taken_at: int
    usable_until: int
    extended_at: int
    open_holds: int = 0
    # One entry for each inner hold that was collected unsettled. A finalizer may take no lock.
    dropped_holds: list[None] = field(default_factory=list)

    def is_usable(self, now: int) -> bool:
        return self.taken_at <= now < self.usable_until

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
        last = self.refusal
        reserved = max(0, last.reserved + last.remaining - remaining)
        figures = requested, last.limit, last.consumed, reserved, remaining
        return BudgetExceededError(last.scope, last.resource, *figures, last.resets_at, last.owed)
