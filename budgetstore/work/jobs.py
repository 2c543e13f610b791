"""What a caller hands to a unit of work."""

from collections.abc import Sequence

from msgspec import Struct

from budgetstore.errors import BudgetStoreError
from budgetstore.rules.core.state import Outcome
from budgetstore.rules.ledger.command import Command
from budgetstore.storage.connections import faults


class Job(Struct, eq=False):
    """One caller's commands, which are decided in order and committed together."""

    commands: Sequence[Command]
    accounts: tuple[str, ...]
    deadline: float
    # Only an admission may be dropped when its caller is cancelled. A settlement is owed.
    withdrawable: bool = False
    withdrawn: bool = False
    outcomes: list[Outcome] | None = None
    error: Exception | None = None
    may_let_go: bool = True  # of the lock, for its caller to add up many holds without it

    @property
    def finished(self) -> bool:
        return self.outcomes is not None or self.error is not None or self.withdrawn

    def fail(self, error: Exception) -> None:
        """Each caller gets an error of its own, to which it may add a traceback and fields."""
        self.error = faults.public(error) if isinstance(error, BudgetStoreError) else error
