"""The base classes of commands. A command checks its arguments, and then applies one rule."""

from abc import ABC, abstractmethod
from copy import copy
from functools import wraps
from inspect import unwrap
from typing import Any, ClassVar, Self

from budgetstore.errors import BudgetStoreError, NotFoundError
from budgetstore.rules.core.state import Outcome
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values import checks, ids
from budgetstore.values.paths import BudgetRef, place_for


class Command(ABC):
    """One mutation, for `store.apply`. It takes the same arguments as the matching method.

    A command is immutable. A bad argument does not raise when the command is made. It is kept in
    `error`, so that in a batch only that command fails.
    """

    dispatches: ClassVar[bool] = False  # whether the caller makes the paid call straight afterwards

    error: BudgetStoreError | None = None
    account: str  # the account that the command's event belongs to
    accounts: tuple[str, ...]  # every account that it is known to touch, in locking order
    event_id: str = ""  # empty if the rule chooses the id as it decides
    hold_id: str | None = None
    request_id: str | None = None
    reason: str | None = None  # the call's own `reason` argument, if it takes one
    _id_prefix: str | None = None  # set if the caller gave no event id, so the store makes one up

    def __init_subclass__(cls, *, writable: bool = False) -> None:
        super().__init_subclass__()
        if writable:
            return
        # A command refuses assignment, so `__init__` runs on a writable twin with the same fields.
        twin = type(cls.__name__, (cls,), {"__setattr__": object.__setattr__}, writable=True)
        check = unwrap(cls.__init__)

        @wraps(check)
        def check_arguments(self: Command, *arguments: Any, **options: Any) -> None:
            draft: Command = object.__new__(twin)
            draft.__dict__ = self.__dict__
            try:
                check(draft, *arguments, **options)
            except BudgetStoreError as error:
                draft.error = error

        cls.__init__ = check_arguments  # type: ignore[method-assign,assignment]

    @abstractmethod
    def decide(self, ledger: Ledger) -> Outcome:
        """Apply the rule to the ledger. If this raises, the caller rolls the ledger back."""

    @property
    def counters(self) -> int:
        """An estimate of how many counters the command moves, which limits a batch's size."""
        return 1

    def for_one_use(self) -> Self:
        """A copy with a fresh id if the caller gave none, so that reusing it is not a replay."""
        if self._id_prefix is None:
            return self
        return self._copy_with(event_id=f"{self._id_prefix}:{ids.fresh()}")

    def _id_or_fresh(self, event_id: str | None, stem: str) -> str:
        """Check the caller's event id, or make a unique one that starts with `stem`."""
        if event_id is not None:
            return checks.identifier("event_id", event_id)
        self._id_prefix = stem
        return f"{stem}:{ids.fresh()}"

    def _copy_with(self, **changes: object) -> Self:
        changed = copy(self)
        changed.__dict__.update(changes)
        return changed

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot change once it is made")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(shown)})"


class HoldCommand(Command):
    """A command on a hold that already exists."""

    hold_id: str

    def __init__(self, hold_id: str, *, event_id: str | None = None) -> None:
        self._set_target(hold_id, event_id)

    def _set_target(self, hold_id: str, event_id: str | None = None) -> None:
        self.hold_id = checks.identifier("hold_id", hold_id)
        self.account, self.request_id = account_of_hold(self.hold_id)
        self.accounts = (self.account,)
        if event_id is not None:
            self.event_id = checks.identifier("event_id", event_id)


class BudgetCommand(Command):
    """A change to one budget."""

    def _set_target(self, budget: BudgetRef) -> None:
        self.place = place_for("budget", budget)
        self.account = self.place.account
        self.accounts = (self.account,)


def account_of_hold(hold_id: str) -> tuple[str, str]:
    """Read the account and request id out of a hold id. Raises NotFoundError if malformed."""
    parsed = ids.parse_hold(hold_id)
    if parsed is None:
        raise NotFoundError("hold", hold_id)
    return parsed[0], parsed[1]
