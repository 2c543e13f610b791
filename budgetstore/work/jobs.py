"""What a caller hands to a unit of work."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from budgetstore.errors import BudgetStoreError
from budgetstore.rules.core.state import Outcome
from budgetstore.storage import faults


class Step(Struct, frozen=True):
    """A checked command: `rule(ledger, *arguments)`, and the accounts that it is known to need."""

    rule: Callable[..., Outcome]
    arguments: tuple[Any, ...]
    accounts: tuple[str, ...]
    event_id: str | None = None
    hold_id: str | None = None
    request_id: str | None = None


class Job(Struct, eq=False):
    """One caller's steps, which are decided in order and committed together."""

    steps: Sequence[Step]
    accounts: tuple[str, ...]
    deadline: float
    # Only an admission may be dropped when its caller is cancelled. A settlement is owed.
    withdrawable: bool = False
    withdrawn: bool = False
    outcomes: list[Outcome] | None = None
    error: Exception | None = None

    @property
    def finished(self) -> bool:
        return self.outcomes is not None or self.error is not None or self.withdrawn

    def fail(self, error: Exception) -> None:
        """Each caller gets an error of its own, to which it may add a traceback and fields."""
        self.error = faults.public(error) if isinstance(error, BudgetStoreError) else error
