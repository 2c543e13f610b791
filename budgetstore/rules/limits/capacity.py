"""Whether a lineage of budgets admits a request, and how much more it could take."""

from collections.abc import Sequence

from budgetstore.errors import (
    BudgetCancelledError,
    BudgetOverflowError,
    DeadlineExceededError,
    HistoryPrunedError,
)
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.meters import Meter, gauge_of
from budgetstore.rules.core.state import Details, Hold, Node, Quantities
from budgetstore.rules.limits import windows
from budgetstore.rules.limits.bound import Bound
from budgetstore.rules.limits.grants import grant_room
from budgetstore.rules.limits.refusals import denial
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import FOREVER, to_datetime
from budgetstore.values.vocabulary import Period


def bounds(node: Node, meter: Meter, at: int) -> list[Bound]:
    """The budget's limits on the meter's resource, for a hold admitted at this instant."""
    found = [
        Bound(meter, span, span.window_limit)
        for span in meter.windows(at)
        if span.window_limit is not None
    ]
    limits = node.limits.get(meter.resource)
    lifetime = limits and limits.get(Period.LIFETIME)
    if lifetime and lifetime.amount is not None:
        found.insert(0, Bound(meter, meter.lifetime, lifetime.amount))
    return found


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


def admit(
    ledger: Ledger, lineage: Sequence[Node], demand: Quantities, at: int
) -> tuple[Details | None, int]:
    """The first refusal, from the root down and then by resource, and when the verdict lapses."""
    valid_until = FOREVER
    for node in lineage:
        if node.deadline is not None:
            valid_until = min(valid_until, node.deadline)
        for resource, requested in demand.items():
            meter = windows.in_force(ledger, node, resource, at)
            if not meter.at_most(gauge_of(meter.lifetime), MAX_AMOUNT - requested):
                raise BudgetOverflowError(resource)
            full = []
            for bound in bounds(node, meter, at):
                valid_until = min(valid_until, bound.span.ends_at)
                if not bound.fits(requested):
                    full.append(bound)
            if full:
                # The window that resets last says when a retry can succeed.
                last = max(full, key=lambda bound: (bound.resets_at, -bound.room()))
                return _denial(node, last, requested), valid_until
    return None, valid_until


def _denial(node: Node, bound: Bound, requested: int) -> Details:
    used = bound.figures()
    figures = used.consumed, used.reserved, used.owed, bound.resets_at
    return denial(node.place.path, used.resource, requested, bound.limit, *figures)


def room(ledger: Ledger, hold: Hold, resource: str, most: int) -> int:
    """How much of `most` all the caps that a hold is under can take, in the hold's own windows."""
    least, at = min(grant_room(ledger, hold, resource, most), most), hold.admitted_at
    for node in ledger.lineage(hold.places, (resource,), at) if hold.places else ():
        try:
            meter = windows.in_force(ledger, node, resource, at)
        except HistoryPrunedError:
            return 0  # a settlement must go through, and no room can be shown to exist
        for bound in bounds(node, meter, at):
            if not bound.fits(most):
                least = min(least, bound.room())
    return min(least, headroom(ledger, hold, resource, most))


def headroom(ledger: Ledger, hold: Hold, resource: str, most: int) -> int:
    """How much of `most` the hold's counters could store, whatever the limits."""
    least, at = grant_room(ledger, hold, resource, most, capped=False), hold.admitted_at
    for node in ledger.lineage(hold.places, (resource,), at) if hold.places else ():
        meter = ledger.meter(node.place, resource, at)
        used = gauge_of(meter.lifetime)
        if not meter.at_most(used, MAX_AMOUNT - most):
            least = min(least, MAX_AMOUNT - meter.exact(used))
    return least
