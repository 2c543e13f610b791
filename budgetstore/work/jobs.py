"""What a caller hands to a unit of work."""

from collections.abc import Hashable, Sequence
from contextvars import Context

from msgspec import Struct

from budgetstore.errors import BudgetStoreError
from budgetstore.rules.core.state import Acting, Outcome
from budgetstore.rules.ledger.command import Command
from budgetstore.storage.connections import faults


class Job(Struct, eq=False, weakref=True):
    """One caller's commands, which are decided in order and committed together."""

    commands: Sequence[Command]
    accounts: tuple[str, ...]
    deadline: float
    acting: Acting | None = None
    # A request for a hold may be dropped if its caller is cancelled. A settlement must be written.
    withdrawable: bool = False
    withdrawn: bool = False
    closed_expired: bool = False  # expired holds in its way were closed, in commits of their own
    outcomes: list[Outcome] | None = None
    error: Exception | None = None
    may_let_go: bool = True  # whether the lock may be released in order to sum many holds
    # These three serve `sharing.line_for`, on an engine whose listeners could choose a schema.
    must_probe: bool | None = None  # whether to find `destination` first; None until decided
    destination: Hashable | None = None  # which tables the caller's statements reach
    variables: Context | None = None  # the caller's context variables, which listeners may read

    @property
    def finished(self) -> bool:
        return self.outcomes is not None or self.error is not None or self.withdrawn

    def fail(self, error: Exception) -> None:
        """Store a copy of the error, since several callers must not raise the same object."""
        self.error = faults.public(error) if isinstance(error, BudgetStoreError) else error
