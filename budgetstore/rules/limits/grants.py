"""A grant's three caps: on invocations, on the cost of one call, and on total cost."""

from collections.abc import Callable, Iterator

from budgetstore.errors import BudgetOverflowError
from budgetstore.rules.core import shares
from budgetstore.rules.core.state import COST, INVOCATIONS, PER_INVOCATION, Details, Hold
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.limits.kinds.bound import room_needed
from budgetstore.rules.limits.refusals import blocker
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.grants import GrantTerms

AtMost = Callable[[str, int], bool]  # whether the grant's use of a resource is within a ceiling


def _cap(grant: GrantTerms, resource: str) -> int:
    cap = grant.max_total_cost if resource == COST else grant.max_invocations
    return MAX_AMOUNT if cap is None else cap


def refusing_caps(
    grant: GrantTerms, exposure: int, at_most: AtMost, *, least_room: int = 0
) -> Iterator[str]:
    """Yield each cap that refuses: invocations, then the cost of one call, then total cost.

    `least_room` is how much of the total must be left even for an exposure of 0. `verify` passes 0,
    because earlier releases admitted an exposure of 0 on a total that was used up.
    """
    if not at_most(INVOCATIONS, _cap(grant, INVOCATIONS) - 1):
        yield INVOCATIONS
    if grant.max_cost_per_invocation is not None and exposure > grant.max_cost_per_invocation:
        yield PER_INVOCATION
    if not at_most(COST, _cap(grant, COST) - max(exposure, least_room)):
        yield COST


def grant_blockers(ledger: Ledger, grant: GrantTerms, exposure: int) -> list[Details]:
    meter, scope = ledger.grant(grant.account), grant.capability_id
    blockers: list[Details] = []
    least_room = 0 if grant.max_total_cost is None else room_needed(0)
    for refusing in refusing_caps(grant, exposure, meter.at_most, least_room=least_room):
        requested = 1 if refusing == INVOCATIONS else exposure
        if refusing == PER_INVOCATION:
            cap = grant.max_cost_per_invocation or 0
            blockers.append(blocker(scope, refusing, requested, cap, shares.NO_SHARE))
        elif meter.at_most(refusing, MAX_AMOUNT - requested):
            calls, exposed, realized, owed = meter.exact() or shares.NO_SHARE
            figures = (realized, exposed, 0, owed) if refusing == COST else (calls, 0, 0, 0)
            blockers.append(blocker(scope, refusing, requested, _cap(grant, refusing), figures))
        elif not blockers:
            raise BudgetOverflowError(refusing)
    return blockers


def grant_room(ledger: Ledger, hold: Hold, resource: str, most: int, *, capped: bool = True) -> int:
    """How much more, up to `most`, fits a hold's grant: in its caps, or in 64 bits if not."""
    if hold.grant is None:
        return most
    meter = ledger.grant(hold.grant.account)
    cap = _cap(hold.grant, resource) if capped else MAX_AMOUNT
    cap += hold.owed.get(resource, 0)  # a late commit replaces what a reaper left owed
    if meter.at_most(resource, cap - most):
        return most
    return max(0, cap - shares.grant_used(meter.exact(), resource))
