"""Settling a hold to its real cost, on time or late, and correcting it afterwards."""

from msgspec.structs import replace

from budgetstore.errors import (
    BudgetOverflowError,
    BudgetStoreError,
    ConflictError,
    ReservationExceededError,
    UnknownResourceError,
)
from budgetstore.rules import journal
from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.lifecycle import added, first_excess, nonzero
from budgetstore.rules.core.state import (
    COST,
    INVOCATIONS,
    NO_DETAILS,
    NOTHING,
    Details,
    Entry,
    Hold,
    Outcome,
    Quantities,
    Slot,
)
from budgetstore.rules.holds import transitions
from budgetstore.rules.holds.transitions import Given, amounts_for, require_authority
from budgetstore.rules.limits import capacity, counters
from budgetstore.values import ids
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.vocabulary import EventKind


def reconcile(
    ledger: Ledger,
    hold_id: str,
    account: str,
    event_id: str,
    realized: Given,
    exposed: Given | None,
) -> Outcome:
    """The strict settlement: anything that does not add up is refused and changes nothing."""
    recorded = ledger.recorded(event_id)
    hold = ledger.locked_hold(hold_id, account)
    actual = nonzero(amounts_for(hold, "realized", realized))
    exposure = hold.held if exposed is None else amounts_for(hold, "exposed", exposed)
    if recorded is not None:
        same = _settled_at(recorded, hold, actual) and nonzero(exposure) == nonzero(hold.held)
        return _with_its_error(journal.replay(ledger, recorded, same=same, hold=hold))
    require_authority(ledger, hold)
    if hold.closed_at is None or not (hold.reaped or hold.closed_by_capture):
        return journal.advance(ledger, hold, EventKind.RECONCILE, event_id, exposure, actual)
    lifecycle.require_remainder(hold, exposure, "exposed")
    lifecycle.require_within(hold, actual, "the realized spend of")
    return settle(ledger, hold, event_id, actual, "raise")


def commit(
    ledger: Ledger, hold_id: str, account: str, event_id: str, given: Given | None, overage: str
) -> Outcome:
    """A handle's settlement, which always charges. An actual of None is the whole hold."""
    recorded = ledger.recorded(event_id)
    hold = ledger.locked_hold(hold_id, account)
    actual = nonzero(hold.held if given is None else amounts_for(hold, "actual", given))
    if recorded is not None:
        if not _settled_at(recorded, hold, actual):
            settled = lifecycle.figure(hold, _actual_of(recorded))
            problem = (
                f"hold {hold_id!r} was already settled, at {settled}; `correct` can lower that"
            )
            raise ConflictError(problem, hold_id, event_id)
        return _with_its_error(journal.replay(ledger, recorded, same=True, hold=hold))
    require_authority(ledger, hold)
    if hold.closed_at is None and not hold.captured:
        captured = transitions.captured(ledger, hold)
        if captured.closed_by_capture and not actual:
            return Outcome(next(reversed(ledger.entries.values())), False, None, captured)
        hold = captured
    elif not (hold.reaped or hold.closed_by_capture):
        lifecycle.require_open(hold)
    return _with_its_error(settle(ledger, hold, event_id, actual, overage))


def settle(
    ledger: Ledger,
    hold: Hold,
    event_id: str,
    actual: Quantities,
    overage: str,
    details: Details = NO_DETAILS,
) -> Outcome:
    """Charge a captured or reaped hold. An actual that cannot be trusted charges all of it."""
    if not actual and hold.closed_by_capture:
        return Outcome(hold=hold)
    if first_excess(actual, hold.held) is None:
        return _charge(ledger, hold, event_id, actual, actual, details)
    unknown = sorted(actual.keys() - hold.held.keys())
    if unknown:
        fault = {"fault": "unknown_resource", "resource": unknown[0]}
    else:
        try:
            if too_large := first_excess(actual, dict.fromkeys(actual, MAX_AMOUNT)):
                raise BudgetOverflowError(too_large)
            capped = {name: min(n, hold.held[name]) for name, n in actual.items()}
            wanted = actual if overage == "charge" else capped
            return _charge(ledger, hold, event_id, actual, wanted, {**details, "overage": overage})
        except BudgetOverflowError as error:
            fault = {"fault": "overflow", "resource": error.field}
    whole = nonzero(hold.held)
    return _charge(ledger, hold, event_id, whole, whole, {**details, **fault, "actual": actual})


def _charge(
    ledger: Ledger,
    hold: Hold,
    event_id: str,
    actual: Quantities,
    wanted: Quantities,
    details: Details,
) -> Outcome:
    """Charge `wanted` as far as there is room. The rest of `actual` is unaccounted."""
    counted = hold.held if hold.closed_at is None else hold.realized
    if hold.places:
        ledger.expect(hold.places, [*hold.held, INVOCATIONS], hold.admitted_at)
    realized, unaccounted = {}, {}
    for name, used in actual.items():
        charge, covered = wanted[name], counted.get(name, 0)
        if charge > covered:
            charge = min(charge, covered + _room(ledger, hold, name))
        if charge:
            realized[name] = charge
        if used > charge:
            unaccounted[name] = used - charge
    if not hold.reaped:
        kind, exposure = EventKind.RECONCILE, hold.held
    else:
        kind, exposure = EventKind.CORRECTION, hold.realized
        details = {**details, "cause": "late_figure"}
        if hold.slot is Slot.RETURNED and not _room(ledger, hold, INVOCATIONS):
            details = {**details, "slot": Slot.UNACCOUNTED.value}
    return journal.advance(ledger, hold, kind, event_id, exposure, realized, unaccounted, details)


def _room(ledger: Ledger, hold: Hold, resource: str) -> int:
    """What the hold's budgets, and the caps that its grant was admitted under, can still take."""
    room = counters.room(ledger, hold, resource) if hold.places else MAX_AMOUNT
    if hold.grant:
        usage = ledger.usage(hold.grant.account)
        room = min(room, capacity.grant_room(hold.grant, usage, resource))
    return max(0, room)


def _actual_of(entry: Entry) -> Quantities:
    actual: Quantities = entry.details.get("actual") or added(entry.realized, entry.unaccounted)
    return actual


def _settled_at(recorded: Entry, hold: Hold, actual: Quantities) -> bool:
    settles = recorded.kind is EventKind.RECONCILE or recorded.details.get("cause") == "late_figure"
    return settles and recorded.hold_id == hold.hold_id and _actual_of(recorded) == actual


def _with_its_error(outcome: Outcome) -> Outcome:
    """The error is read off the event, so a replay raises what the first call raised."""
    entry, hold = outcome.entry, outcome.hold
    if entry is None or hold is None or not entry.details:
        return outcome
    error: BudgetStoreError
    if "fault" in entry.details:
        overflowed = entry.details["fault"] == "overflow"
        error = (BudgetOverflowError if overflowed else UnknownResourceError)(
            entry.details["resource"]
        )
    elif entry.details.get("overage") == "raise":
        actual = _actual_of(entry)
        name = first_excess(actual, hold.held) or COST
        error = ReservationExceededError(
            name, hold.held[name], actual[name], entry.unaccounted[name]
        )
    else:
        return outcome
    error.hold_id = hold.hold_id
    return replace(outcome, error=error)


def withdraw(ledger: Ledger, hold_id: str, account: str, event_id: str | None) -> Outcome:
    """A handle's release: the call was never dispatched, so everything comes back."""
    hold = ledger.locked_hold(hold_id, account)
    event_id = event_id or ids.rollback_event(hold_id, hold.commit_index)
    recorded = ledger.recorded(event_id)
    if recorded is not None:
        return journal.replay(
            ledger, recorded, same=recorded.hold_id == hold_id and hold.given_back
        )
    if hold.reaped:
        require_authority(ledger, hold)
        details = {"cause": "late_release"}
        return journal.advance(
            ledger, hold, EventKind.CORRECTION, event_id, hold.realized, details=details
        )
    if hold.given_back:
        return Outcome(hold=hold)
    if hold.captured:
        kind = EventKind.CANCEL_BEFORE_DISPATCH
    else:
        kind = EventKind.REVERSE if hold.grant else EventKind.RELEASE
    return transitions.give_back(ledger, hold_id, account, event_id, kind, None)


def leave(
    ledger: Ledger, hold_id: str, account: str, event_id: str, dispatched: bool | None
) -> Outcome:
    """The end of a `with` that gave no usable figure. What may have been spent is charged.

    `dispatched` is whether this handle made the call, or None to go by the hold's capture.
    """
    hold = ledger.locked_hold(hold_id, account)
    if hold.closed_at is not None and not (hold.reaped and dispatched):
        return Outcome(hold=hold)
    if not (hold.captured or dispatched):
        return withdraw(ledger, hold_id, account, None)
    if dispatched is False:  # another handle is making the call, and will have the figure
        return Outcome(hold=hold)
    return commit(ledger, hold_id, account, event_id, None, "raise")


def correct(
    ledger: Ledger, hold_id: str, account: str, event_id: str, given: Given, reason: str
) -> Outcome:
    """Lower a settled hold. What was unaccounted goes first, and unnamed resources stay."""
    recorded = ledger.recorded(event_id)
    hold = ledger.locked_hold(hold_id, account)
    actual = amounts_for(hold, "actual", given)
    details = {"cause": "refund", "reason": reason, "actual": dict(actual)}
    if recorded is not None:
        same = recorded.hold_id == hold_id and recorded.details == details
        return journal.replay(ledger, recorded, same=same)
    require_authority(ledger, hold)
    totals = {**added(hold.realized, hold.unaccounted), **actual}
    realized = {name: min(n, hold.realized.get(name, 0)) for name, n in totals.items()}
    unaccounted = nonzero({name: n - realized[name] for name, n in totals.items()}) or NOTHING
    kind = EventKind.CORRECTION
    return journal.advance(
        ledger, hold, kind, event_id, hold.realized, nonzero(realized), unaccounted, details
    )
