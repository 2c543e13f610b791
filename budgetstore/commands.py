"""Mutations as values, for `store.apply`. Each takes the arguments of the method of its name.

A command is checked when it is applied, so that a bad one fails in its place in a batch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import Any, Literal, Protocol, TypeGuard

from budgetstore import checks, ids
from budgetstore.checks import MAX_AMOUNT, Amounts, Duration
from budgetstore.errors import InvalidInputError, NotFoundError
from budgetstore.grants import Grant
from budgetstore.limits import Limits, stored_limits
from budgetstore.paths import Place, checked_place
from budgetstore.rules import admission, budgets, settlement, transitions
from budgetstore.rules.admission import Request
from budgetstore.rules.state import COST, Outcome, accounts_of
from budgetstore.rules.transitions import Given
from budgetstore.vocabulary import EventKind, Period
from budgetstore.work.jobs import Step

Overage = Literal["raise", "charge"]
IfExists = Literal["verify", "keep", "update"]


class HasPath(Protocol):
    @property
    def path(self) -> str: ...


BudgetRef = HasPath | str  # a budget handle, or its path


class Command(ABC):
    __slots__ = ()

    @abstractmethod
    def step(self) -> Step:
        """Check the arguments, and bind them to the rule that decides this command."""


@dataclass(slots=True)
class Authorize(Command):
    grant: Grant
    request_id: str
    _: KW_ONLY
    exposure: int | None = None
    budget: BudgetRef | None = None
    ttl: Duration | None = None
    event_id: str | None = None

    def step(self) -> Step:
        request = grant_request(self.grant, self.request_id, self.exposure, self.budget, self.ttl)
        event_id = _optional_id(self.event_id) or ids.authorize_event(request.hold_id)
        accounts = accounts_of(request.grant, request.places)
        arguments = (request, event_id)
        return Step(
            admission.authorize, arguments, accounts, event_id, request.hold_id, request.request_id
        )


@dataclass(slots=True)
class Capture(Command):
    hold_id: str
    _: KW_ONLY
    event_id: str | None = None

    def step(self) -> Step:
        return hold_step(transitions.capture, self.hold_id, _optional_id(self.event_id))


@dataclass(slots=True)
class Release(Command):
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
    hold_id: str
    amount: int | Amounts | None = None
    _: KW_ONLY
    event_id: str | None = None

    def step(self) -> Step:
        event_id = _optional_id(self.event_id)
        amount = None if self.amount is None else figure("amount", self.amount)
        return hold_step(transitions.give_back, self.hold_id, event_id, EventKind.REVERSE, amount)


@dataclass(slots=True)
class CancelBeforeDispatch(Command):
    hold_id: str
    _: KW_ONLY
    event_id: str | None = None

    def step(self) -> Step:
        event_id, kind = _optional_id(self.event_id), EventKind.CANCEL_BEFORE_DISPATCH
        return hold_step(transitions.give_back, self.hold_id, event_id, kind, None)


@dataclass(slots=True)
class Reconcile(Command):
    hold_id: str
    realized: int | Amounts
    _: KW_ONLY
    exposed: int | Amounts | None = None
    event_id: str | None = None

    def step(self) -> Step:
        event_id = _optional_id(self.event_id) or ids.reconcile_event(self.hold_id)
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
    budget: BudgetRef

    def step(self) -> Step:
        place = place_for("budget", self.budget)
        return Step(budgets.cancel, (place,), (place.account,))


def _optional_id(event_id: str | None) -> str | None:
    return None if event_id is None else checks.identifier("event_id", event_id)


def repeatable_id(event_id: str | None, stem: str) -> str:
    """The caller's event id, or a fresh one for a mutation that may rightly happen again."""
    return _optional_id(event_id) or f"{stem}:{ids.fresh()}"


def _by_resource(given: int | Amounts) -> TypeGuard[Amounts]:
    return not isinstance(given, (int, str, bytes)) and hasattr(given, "__iter__")


def figure(argument: str, given: int | Amounts) -> Given:
    if _by_resource(given):
        return checks.amounts(argument, given)
    return checks.amount(argument, given)


def reported(argument: str, given: int | Amounts) -> Given:
    """Like `figure`, but an overflow is left for the rules, which charge before raising."""
    if _by_resource(given):
        return {name: min(n, MAX_AMOUNT + 1) for name, n in checks.counts(argument, given).items()}
    return min(checks.count(argument, given), MAX_AMOUNT + 1)


def place_for(argument: str, budget: BudgetRef) -> Place:
    place = getattr(budget, "_place", None)
    return place if isinstance(place, Place) else checked_place(argument, budget)


def account_of_hold(hold_id: str) -> tuple[str, str]:
    """The account and the request id that a hold id names."""
    parsed = ids.parse_hold(checks.identifier("hold_id", hold_id))
    if parsed is None:
        raise NotFoundError("hold", hold_id)
    return parsed[0], parsed[1]


def hold_step(rule: Callable[..., Outcome], hold_id: str, *arguments: Any) -> Step:
    """A step on an existing hold. If the rule takes an event id, that comes first."""
    account, request_id = account_of_hold(hold_id)
    event_id = arguments[0] if arguments and isinstance(arguments[0], str) else None
    return Step(rule, (hold_id, account, *arguments), (account,), event_id, hold_id, request_id)


def request_step(rule: Callable[..., Outcome], request: Request) -> Step:
    accounts = accounts_of(request.grant, request.places)
    event_id = ids.authorize_event(request.hold_id)
    return Step(rule, (request,), accounts, event_id, request.hold_id, request.request_id)


def grant_request(
    grant: Grant,
    request_id: str,
    exposure: int | None,
    budget: BudgetRef | None,
    ttl: Duration | None,
) -> Request:
    terms = checks.instance("grant", grant, Grant).terms
    request_id = checks.text("request_id", request_id)
    if exposure is not None:
        worst_case = checks.amount("exposure", exposure)
    elif terms.max_cost_per_invocation is not None:
        worst_case = terms.max_cost_per_invocation
    elif terms.max_total_cost is None and budget is None:
        worst_case = 0
    else:
        raise InvalidInputError(
            "exposure",
            "is required: with no max_cost_per_invocation, nothing would count against the cap",
        )
    return Request(
        request_id,
        ids.grant_hold(request_id, terms.account),
        terms.account,
        terms,
        () if budget is None else (place_for("budget", budget),),
        {COST: worst_case},
        None if ttl is None else checks.duration("ttl", ttl),
        exposure is None,
    )


def tree_request(
    budget: BudgetRef,
    amounts: Amounts,
    request_id: str | None,
    also: Iterable[BudgetRef],
    ttl: Duration | None,
) -> Request:
    place = place_for("budget", budget)
    request_id = ids.fresh() if request_id is None else checks.text("request_id", request_id)
    places = [place]
    if also != ():
        others = [place_for("also", each) for each in checks.items("also", also, checks.MAX_ALSO)]
        by_path = {other.path: other for other in others if other.path != place.path}
        places += [by_path[path] for path in sorted(by_path)]
    return Request(
        request_id,
        ids.tree_hold(request_id, place.account, place.id),
        place.account,
        None,
        tuple(places),
        checks.amounts("amounts", amounts),
        None if ttl is None else checks.duration("ttl", ttl),
    )
