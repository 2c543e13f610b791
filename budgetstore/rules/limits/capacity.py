"""Whether a budget and its ancestors admit a request, and how much more they have room for."""

from collections.abc import Sequence
from typing import assert_never

from msgspec import Struct

from budgetstore.errors import (
    BudgetCancelledError,
    BudgetOverflowError,
    BudgetSuspendedError,
    ClockError,
    DeadlineExceededError,
    HistoryPrunedError,
)
from budgetstore.rules.core.state import Details, Hold, Node, Quantities
from budgetstore.rules.core.wallets import EMPTY
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import LIFETIME_USED, USED, Meter, gauge_of
from budgetstore.rules.limits import refusals, windows
from budgetstore.rules.limits.grants import grant_room
from budgetstore.rules.limits.kinds import rolling
from budgetstore.rules.limits.kinds.balance import BalanceBound
from budgetstore.rules.limits.kinds.bound import Bound, Ceiling, room_in, room_needed
from budgetstore.rules.limits.kinds.concurrent import ConcurrentBound
from budgetstore.rules.limits.kinds.fixed import FixedBound
from budgetstore.rules.limits.kinds.rolling import RollingBound
from budgetstore.rules.limits.stock import TOTAL_FREED
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.credits import Allowance
from budgetstore.values.instants import BEGINNING, FOREVER, to_datetime
from budgetstore.values.limits import NO_LIMITS, Concurrent, Limit


class Verdict(Struct, frozen=True):
    """The limits that refuse a request, and the trial limits that would have refused it."""

    blockers: Sequence[Details] = ()
    warnings: Sequence[Details] = ()
    valid_until: int = FOREVER
    # the meters that were checked, with their windows open
    meters: Sequence[tuple[Node, Meter]] = ()

    def details(self) -> dict[str, object]:
        if self.blockers:
            return {"denial": refusals.denial(self.blockers)}
        return {"warnings": self.warnings[: refusals.MAX_LISTED]} if self.warnings else {}


def bounds(ledger: Ledger, node: Node, meter: Meter, at: int) -> list[Bound]:
    """The budget's limits on a resource, trials included, for a hold admitted at `at`."""
    found: list[Bound] = [*ceilings(node, meter, at)]
    for limit in node.limits.get(meter.resource, NO_LIMITS).values():
        match limit:
            case Limit() | Allowance():
                pass  # handled by `ceilings` above, or by the one BalanceBound below
            case Concurrent():
                found.append(ConcurrentBound(meter, limit.amount or 0))
            case _:
                assert_never(limit)
    if node.wallets.get(meter.resource, EMPTY).allowances:
        found.append(BalanceBound(ledger, node, meter))
    return found


def ceilings(node: Node, meter: Meter, at: int) -> list[Ceiling]:
    """A bound for each `Limit` on the meter's resource whose counter the meter has."""
    limits = node.limits.get(meter.resource, NO_LIMITS)
    found: list[Ceiling] = []
    for limit in limits.ceilings:
        amount = limit.amount or 0
        match limit.form:
            case "calendar" | "first_use":
                if not limit.enforce:
                    for counter in windows.counters_of(limit, meter, at):
                        found.append(FixedBound(meter, counter, amount, limit))
            case "lifetime":
                found.append(FixedBound(meter, meter.lifetime, amount, limit))
            case "rolling":
                if bucket := meter.get(rolling.key_of(limit, at)):
                    found.append(RollingBound(meter, bucket, amount, limit))
            case _:
                assert_never(limit.form)
    # An enforced window stores its limit, so an ended window keeps the limit that it had.
    for counter in meter.windows(at):
        if counter.window_limit is not None:
            named = limits.get(counter.per)
            declared = named if isinstance(named, Limit) else None
            found.append(FixedBound(meter, counter, counter.window_limit, declared))
    return found


def earliest_deadline(lineage: Sequence[Node]) -> tuple[int, str] | None:
    deadlines = []
    for node in lineage:
        if node.deadline is not None:
            deadlines.append((node.deadline, node.place.path))
    return min(deadlines) if deadlines else None


def require_live(lineage: Sequence[Node], now: int) -> None:
    """Raise if any budget is cancelled, past its deadline or suspended, checked in that order."""
    for node in lineage:
        if node.cancelled:
            raise BudgetCancelledError(node.place.path)
    earliest = earliest_deadline(lineage)
    if earliest is not None and now >= earliest[0]:
        raise DeadlineExceededError(earliest[1], to_datetime(earliest[0]))
    for node in lineage:
        if node.suspension:
            raise BudgetSuspendedError(node.place.path, node.suspension["reason"])


def admit(
    ledger: Ledger,
    lineage: Sequence[Node],
    demand: Quantities,
    at: int,
    *,
    refused_by: Sequence[Details] = (),
    growing: bool = False,
) -> Verdict:
    """Check `demand` against every limit. A 0 means "not known yet", so a full limit refuses it.

    Blockers are listed after `refused_by`: from the root down, by resource, latest reset first.
    """
    earliest = earliest_deadline(lineage)
    valid_until = earliest[0] if earliest else FOREVER
    # A growing hold stays in its original windows, so waiting for a reset would not help it.
    useful_until = BEGINNING if growing else valid_until
    blockers, trials, meters = [*refused_by], [], []
    for node in lineage:
        if node.terms.next_plan_at is not None:
            valid_until = min(valid_until, node.terms.next_plan_at)
        for resource, requested in demand.items():
            try:
                meter = windows.open_windows(ledger, node, resource, at)
                found = bounds(ledger, node, meter, at)
                if storable(node, meter, at, requested) < requested:
                    raise BudgetOverflowError(resource)
            except (BudgetOverflowError, HistoryPrunedError):
                if blockers:
                    continue
                raise
            meters.append((node, meter))
            full, needed = [], room_needed(requested)
            for bound in found:
                valid_until = min(valid_until, bound.valid_until)
                if not bound.enforced:
                    trials.append((node.place.path, resource, requested, bound))
                elif not bound.fits(needed):
                    full.append(bound)
            if full:
                full.sort(key=lambda bound: (-bound.resets_at(needed), bound.room()))
                asked = node.place.path, resource, requested
                blockers += [refusals.blocker_of(*asked, bound, useful_until) for bound in full]
    warnings = []
    for path, resource, requested, bound in () if blockers else trials:
        if not bound.fits(room_needed(requested)):
            warnings.append(refusals.blocker_of(path, resource, requested, bound, useful_until))
    return Verdict(blockers, warnings, valid_until, meters)


def room(ledger: Ledger, hold: Hold, resource: str, most: int) -> int:
    """How much more, up to `most`, can be charged to a hold within every limit on it.

    What a reaper left the hold owing counts as room, since the new charge replaces that amount.
    """
    least, at = min(grant_room(ledger, hold, resource, most), most), hold.admitted_at
    replaced = hold.owed.get(resource, 0)
    for node in ledger.lineage(hold.places, (resource,), at) if hold.places else ():
        try:
            found = bounds(ledger, node, windows.open_windows(ledger, node, resource, at), at)
        except (HistoryPrunedError, ClockError, BudgetOverflowError):
            return 0  # the room is unknown, and a settlement must not fail
        for bound in found:
            if bound.enforced and bound.caps_charges and not bound.fits(most - replaced):
                least = min(least, room_in(bound.limit + replaced, bound.figures()))
    return min(least, headroom(ledger, hold, resource, most))


def headroom(ledger: Ledger, hold: Hold, resource: str, most: int) -> int:
    """How much more, up to `most`, the hold's counters can store without passing 64 bits."""
    least, at = grant_room(ledger, hold, resource, most, capped=False), hold.admitted_at
    for node in ledger.lineage(hold.places, (resource,), at) if hold.places else ():
        meter = ledger.meter(node.place, resource, at)
        least = storable(node, meter, at, least, MAX_AMOUNT + hold.owed.get(resource, 0))
    return least


def storable(node: Node, meter: Meter, at: int, most: int, ceiling: int = MAX_AMOUNT) -> int:
    gauges = [LIFETIME_USED]
    if meter.get(TOTAL_FREED):  # `free` lowers only the lifetime counter, so a window may be fuller
        gauges += map(gauge_of, meter.windows(at))
        gauges += (bound.gauge(USED) for bound in ceilings(node, meter, at))
    for gauge in gauges:
        if not meter.at_most(gauge, ceiling - most):
            most = ceiling - meter.exact(gauge)
    return most
