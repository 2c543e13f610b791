"""An operation, as one value that checks its own arguments and then decides."""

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
    """A mutation as a value, for `store.apply`. It takes the arguments of the method of its name.

    It is fixed when it is made. A bad argument is not raised then but kept as its `error`, so that
    it fails in its own place in a batch.
    """

    dispatches: ClassVar[bool] = False  # whether its caller goes on to make the paid call

    error: BudgetStoreError | None = None
    account: str  # the one that its event belongs to
    accounts: tuple[str, ...]  # all that it is known to touch, in the order in which they lock
    event_id: str = ""  # empty if the rule chooses the id as it decides
    hold_id: str | None = None
    request_id: str | None = None
    _id_prefix: str | None = None  # of an event id that was left to the store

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
        """Apply the rule. If it raises, the ledger takes back whatever it had changed."""

    @property
    def counters(self) -> int:
        """How many counters it may move, as far as its arguments tell."""
        return 1

    def for_one_use(self) -> Self:
        """The command to apply. With no id from its caller, each use is a new mutation."""
        return (
            self
            if self._id_prefix is None
            else self._copy_with(event_id=f"{self._id_prefix}:{ids.fresh()}")
        )

    def _id_or_fresh(self, event_id: str | None, stem: str) -> str:
        """The caller's event id, or a fresh one for a mutation that may rightly happen again."""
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
    """A step on a hold that exists."""

    hold_id: str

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
    """The account and the request id that a checked hold id names."""
    parsed = ids.parse_hold(hold_id)
    if parsed is None:
        raise NotFoundError("hold", hold_id)
    return parsed[0], parsed[1]
