"""The checks that admit or refuse. A refusal is returned as the fields of a `Denial`."""

from collections.abc import Sequence

from budgetstore.errors import BudgetCancelledError, BudgetOverflowError, DeadlineExceededError
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import COST, INVOCATIONS, Details, GrantUsage, Node, Quantities
from budgetstore.rules.limits import counters
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.grants import GrantTerms
from budgetstore.values.instants import FOREVER, to_datetime


def _denial(
    scope: str,
    resource: str,
    requested: int,
    limit: int,
    consumed: int,
    reserved: int,
    ends_at: int = FOREVER,
) -> Details:
    return {
        "scope": scope,
        "resource": resource,
        "requested": requested,
        "limit": limit,
        "consumed": consumed,
        "reserved": reserved,
        "remaining": max(0, limit - consumed - reserved),
        "resets_at": None if ends_at == FOREVER else ends_at,
    }


def grant_room(grant: GrantTerms, usage: GrantUsage | None, resource: str) -> int:
    """How much more cost, or how many more invocations. Negative once a cap has been lowered."""
    invocations, exposed, realized = usage or (0, 0, 0)
    if resource == COST:
        cap, used = grant.max_total_cost, exposed + realized
    else:
        cap, used = grant.max_invocations, invocations
    return (MAX_AMOUNT if cap is None else cap) - used


def grant_denial(grant: GrantTerms, usage: GrantUsage | None, exposure: int) -> Details | None:
    """The invocation count, then the cap on one call, then the total."""
    _, scope, _, max_invocations, max_each, max_total = grant
    invocations, exposed, realized = usage or (0, 0, 0)
    if max_invocations is not None and grant_room(grant, usage, INVOCATIONS) < 1:
        return _denial(scope, INVOCATIONS, 1, max_invocations, invocations, 0)
    if max_each is not None and exposure > max_each:
        return _denial(scope, "cost_per_invocation", exposure, max_each, 0, 0)
    if exposure <= grant_room(grant, usage, COST):
        return None
    if max_total is None or exposed + realized + exposure > MAX_AMOUNT:
        raise BudgetOverflowError(COST)
    return _denial(scope, COST, exposure, max_total, realized, exposed)


def earliest_deadline(lineage: Sequence[Node]) -> tuple[int, str] | None:
    deadlines = [(node.deadline, node.place.path) for node in lineage if node.deadline is not None]
    return min(deadlines, default=None)


def require_live(lineage: Sequence[Node], now: int) -> None:
    """Cancellation outranks a deadline."""
    for node in lineage:
        if node.cancelled:
            raise BudgetCancelledError(node.place.path)
    earliest = earliest_deadline(lineage)
    if earliest is not None and now >= earliest[0]:
        raise DeadlineExceededError(earliest[1], to_datetime(earliest[0]))


def tree_denial(
    ledger: Ledger, lineage: Sequence[Node], demand: Quantities, at: int
) -> Details | None:
    """The first refusal, from the root down and then by resource name."""
    for node in lineage:
        for resource, requested in demand.items():
            current = counters.in_force(ledger, node, resource, at)
            if requested > counters.headroom(current):
                raise BudgetOverflowError(resource)
            if resource not in node.limits and len(current) == 1:
                continue
            full = [b for b in counters.bounds(node, current, at) if requested > b.remaining]
            if full:
                # The window that resets last says when a retry can succeed.
                used, limit = max(full, key=lambda b: (b.counter.ends_at, -b.remaining))
                figures = used.consumed, used.reserved, used.ends_at
                return _denial(node.place.path, resource, requested, limit, *figures)
    return None
