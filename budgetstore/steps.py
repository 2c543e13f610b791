"""Checking what callers pass, and binding it to a rule as a `Step`."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeGuard

from budgetstore.errors import InvalidInputError, NotFoundError
from budgetstore.rules.core.state import COST, Outcome, accounts_of
from budgetstore.rules.holds import admission
from budgetstore.rules.holds.admission import Request
from budgetstore.rules.holds.transitions import Given
from budgetstore.values import checks, ids
from budgetstore.values.checks import MAX_AMOUNT, Amounts, Duration
from budgetstore.values.grants import Grant
from budgetstore.values.paths import Place, checked_place
from budgetstore.work.jobs import Step


class HasPath(Protocol):
    @property
    def path(self) -> str: ...


BudgetRef = HasPath | str  # a budget handle, or its path


def optional_id(event_id: str | None) -> str | None:
    return None if event_id is None else checks.identifier("event_id", event_id)


def repeatable_id(event_id: str | None, stem: str) -> str:
    """The caller's event id, or a fresh one for a mutation that may rightly happen again."""
    return optional_id(event_id) or f"{stem}:{ids.fresh()}"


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


def hold_step(
    rule: Callable[..., Outcome], hold_id: str, event_id: str | None, *arguments: Any
) -> Step:
    """A step on an existing hold. With no event id, the rule makes one from the hold."""
    account, request_id = account_of_hold(hold_id)
    arguments = (hold_id, account, event_id, *arguments)
    return Step(rule, arguments, (account,), event_id, hold_id, request_id)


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
    checked = checks.amounts("amounts", amounts)
    admission.require_bounded(places, len(checked))
    return Request(
        request_id,
        ids.tree_hold(request_id, place.account, place.id),
        place.account,
        None,
        tuple(places),
        checked,
        None if ttl is None else checks.duration("ttl", ttl),
    )
