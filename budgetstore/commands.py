"""Mutations as values, for `store.apply`. Each takes the arguments of the method of its name.

A command is checked when it is applied, so that a bad one fails in its place in a batch.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import Literal

from budgetstore.rules.budgets import budgets
from budgetstore.rules.core.state import accounts_of
from budgetstore.rules.holds import admission, settlement, transitions
from budgetstore.steps import (
    BudgetRef,
    figure,
    grant_request,
    hold_step,
    optional_id,
    place_for,
    repeatable_id,
    reported,
    request_step,
    tree_request,
)
from budgetstore.values import checks, ids
from budgetstore.values.checks import Amounts, Duration
from budgetstore.values.grants import Grant
from budgetstore.values.limits import Limits, stored_limits
from budgetstore.values.vocabulary import EventKind, Period
from budgetstore.work.jobs import Step

Overage = Literal["raise", "charge"]
IfExists = Literal["verify", "keep", "update"]


class Command(ABC):
    """A mutation as a value, for `store.apply`."""

    __slots__ = ()

    @abstractmethod
    def step(self) -> Step:
        """Check the arguments, and bind them to the rule that decides this command."""


@dataclass(slots=True)
class Authorize(Command):
    """`store.authorize`."""

    grant: Grant
    request_id: str
    _: KW_ONLY
    exposure: int | None = None
    budget: BudgetRef | None = None
    ttl: Duration | None = None
    event_id: str | None = None

    def step(self) -> Step:
        request = grant_request(self.grant, self.request_id, self.exposure, self.budget, self.ttl)
        event_id = optional_id(self.event_id) or ids.authorize_event(request.hold_id)
        accounts = accounts_of(request.grant, request.places)
        arguments = (request, event_id)
        return Step(
            admission.authorize, arguments, accounts, event_id, request.hold_id, request.request_id
        )


@dataclass(slots=True)
class Capture(Command):
    """`store.capture`."""

    hold_id: str
    _: KW_ONLY
    event_id: str | None = None

    def step(self) -> Step:
        return hold_step(transitions.capture, self.hold_id, optional_id(self.event_id))


@dataclass(slots=True)
class Release(Command):
    """`store.release`."""

    hold_id: str
    amount: int | Amounts
    _: KW_ONLY
    event_id: str

    def step(self) -> Step:
        event_id = checks.identifier("event_id", self.event_id)
        amount = figure("amount", self.amount)
        return hold_step(transitions.give_back, self.hold_id, event_id, EventKind.RELEASE, amount)


@dataclass(slots=True)
class Reverse(Command):
    """`store.reverse`."""

    hold_id: str
    amount: int | Amounts | None = None
    _: KW_ONLY
    event_id: str | None = None

    def step(self) -> Step:
        event_id = optional_id(self.event_id)
        amount = None if self.amount is None else figure("amount", self.amount)
        return hold_step(transitions.give_back, self.hold_id, event_id, EventKind.REVERSE, amount)


@dataclass(slots=True)
class CancelBeforeDispatch(Command):
    """`store.cancel_before_dispatch`."""

    hold_id: str
    _: KW_ONLY
    event_id: str | None = None

    def step(self) -> Step:
        event_id, kind = optional_id(self.event_id), EventKind.CANCEL_BEFORE_DISPATCH
        return hold_step(transitions.give_back, self.hold_id, event_id, kind, None)


@dataclass(slots=True)
class Reconcile(Command):
    """`store.reconcile`."""

    hold_id: str
    realized: int | Amounts
    _: KW_ONLY
    exposed: int | Amounts | None = None
    event_id: str | None = None

    def step(self) -> Step:
        event_id = optional_id(self.event_id) or ids.reconcile_event(self.hold_id)
        realized = figure("realized", self.realized)
        exposed = None if self.exposed is None else figure("exposed", self.exposed)
        return hold_step(settlement.reconcile, self.hold_id, event_id, realized, exposed)


@dataclass(slots=True)
class Commit(Command):
    """A hold handle's `commit`: it captures if need be, and always charges."""

    hold_id: str
    actual: int | Amounts
    _: KW_ONLY
    overage: Overage = "raise"

    def step(self) -> Step:
        overage = checks.choice("overage", self.overage, "raise", "charge")
        event_id, actual = ids.reconcile_event(self.hold_id), reported("actual", self.actual)
        return hold_step(settlement.commit, self.hold_id, event_id, actual, overage)


@dataclass(slots=True)
class MarkReserved(Command):
    """`store.mark_reserved`."""

    hold_id: str
    until: datetime
    _: KW_ONLY
    event_id: str | None = None

    def step(self) -> Step:
        event_id = repeatable_id(self.event_id, f"{self.hold_id}:mark-reserved")
        until = checks.instant("until", self.until)
        return hold_step(transitions.move_deadline, self.hold_id, event_id, until)


@dataclass(slots=True)
class Correct(Command):
    """`store.correct`."""

    hold_id: str
    actual: int | Amounts
    _: KW_ONLY
    event_id: str
    reason: str

    def step(self) -> Step:
        event_id = checks.identifier("event_id", self.event_id)
        actual, reason = figure("actual", self.actual), checks.text("reason", self.reason, 2_000)
        return hold_step(settlement.correct, self.hold_id, event_id, actual, reason)


@dataclass(slots=True)
class CreateBudget(Command):
    """`store.create_budget`, or `child` for a path with a parent."""

    budget: BudgetRef
    _: KW_ONLY
    limits: Limits | None = None
    deadline: datetime | None = None
    timeout: Duration | None = None
    if_exists: IfExists = "verify"

    def step(self) -> Step:
        place = place_for("budget", self.budget)
        arguments = (
            place,
            {} if self.limits is None else stored_limits(self.limits),
            None if self.deadline is None else checks.instant("deadline", self.deadline),
            None if self.timeout is None else checks.duration("timeout", self.timeout),
            checks.choice("if_exists", self.if_exists, "verify", "keep", "update"),
            repeatable_id(None, f"budget:{place.id}:limits"),
        )
        return Step(budgets.create, arguments, (place.account,))


@dataclass(slots=True)
class Consume(Command):
    """`budget.consume`. Give it a `request_id` if the batch may ever be repeated."""

    budget: BudgetRef
    amounts: Amounts
    _: KW_ONLY
    request_id: str | None = None
    also: Iterable[BudgetRef] = ()

    def step(self) -> Step:
        request = tree_request(self.budget, self.amounts, self.request_id, self.also, None)
        return request_step(admission.consume, request)


@dataclass(slots=True)
class SetLimits(Command):
    """`budget.set_limits`."""

    budget: BudgetRef
    limits: Limits
    _: KW_ONLY
    event_id: str | None = None

    def step(self) -> Step:
        place = place_for("budget", self.budget)
        event_id = repeatable_id(self.event_id, f"budget:{place.id}:limits")
        arguments = (place, stored_limits(self.limits), event_id, self.event_id is not None)
        return Step(budgets.set_limits, arguments, (place.account,), event_id)


@dataclass(slots=True)
class TopUp(Command):
    """`budget.top_up`."""

    budget: BudgetRef
    resource: str
    amount: int
    _: KW_ONLY
    request_id: str
    per: str | None = None

    def step(self) -> Step:
        place = place_for("budget", self.budget)
        request_id = checks.text("request_id", self.request_id)
        event_id = f"budget:{place.id}:top-up:{request_id}"
        resource, amount = (
            checks.text("resource", self.resource),
            checks.amount("amount", self.amount),
        )
        per = None if self.per is None else checks.word("per", self.per, Period).value
        arguments = (place, event_id, resource, amount, per)
        return Step(budgets.top_up, arguments, (place.account,), event_id, None, request_id)


@dataclass(slots=True)
class Cancel(Command):
    """`budget.cancel`."""

    budget: BudgetRef

    def step(self) -> Step:
        place = place_for("budget", self.budget)
        return Step(budgets.cancel, (place,), (place.account,))
