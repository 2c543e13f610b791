"""What a settlement charges, and which error it then raises."""

from msgspec.structs import replace

from budgetstore.errors import BudgetOverflowError, BudgetStoreError, UnknownResourceError
from budgetstore.rules import posting
from budgetstore.rules.core.lifecycle import added, first_excess, nonzero
from budgetstore.rules.core.state import (
    INVOCATIONS,
    NO_DETAILS,
    NO_TAGS,
    Details,
    Hold,
    Outcome,
    Quantities,
    Slot,
    StoredEvent,
    Tags,
)
from budgetstore.rules.holds import attempts
from budgetstore.rules.holds.overage import Settlement, exceeded, judge
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.limits import capacity
from budgetstore.values.checks import MAX_TAGS
from budgetstore.vocabulary import EventKind


def settle(
    ledger: Ledger,
    hold: Hold,
    event_id: str,
    actual: Quantities,
    overage: str,
    details: Details = NO_DETAILS,
    tags: Tags = NO_TAGS,
) -> Outcome:
    """Charge a captured or reaped hold. An unknown resource or an overflow charges it in full."""
    if not actual and hold.closed_by_capture:
        return Outcome(hold=hold)
    if first_excess(actual, hold.held) is None:
        return _charge(ledger, hold, event_id, Settlement.of(actual), details, tags)
    savepoint, settlement = ledger.savepoint(), judge(actual, hold.held, overage)
    noted = _fault_details(settlement.fault, actual) if settlement.fault else {"overage": overage}
    try:
        return _charge(ledger, hold, event_id, settlement, {**details, **noted}, tags)
    except BudgetOverflowError as error:  # the overage would take a counter past 64 bits
        ledger.roll_back(savepoint)
        noted = _fault_details(settlement.fault or error, actual)
    whole = Settlement.of(nonzero(hold.held))
    return _charge(ledger, hold, event_id, whole, {**details, **noted}, tags)


def _fault_details(
    fault: UnknownResourceError | BudgetOverflowError, actual: Quantities
) -> Details:
    if isinstance(fault, UnknownResourceError):
        return {"fault": "unknown_resource", "resource": fault.resource, "actual": actual}
    return {"fault": "overflow", "resource": fault.field, "actual": actual}


def _charge(
    ledger: Ledger, hold: Hold, event_id: str, settlement: Settlement, details: Details, tags: Tags
) -> Outcome:
    """Charge what there is room for. The rest is unaccounted, and part of that may be owed."""
    taken = hold.held if hold.closed_at is None else hold.realized
    if hold.places:
        resources = [*hold.held, INVOCATIONS] if hold.grant else hold.held
        ledger.expect(hold.places, resources, hold.admitted_at)
    actual, counted, charged, _ = settlement
    charged_elsewhere = hold.given_back and not attempts.may_revive(ledger, hold)
    if charged_elsewhere:
        counted = charged = dict.fromkeys(actual, 0)
    realized, unaccounted, owed = {}, {}, {}
    for name, used in actual.items():
        charge, covered = charged[name], taken.get(name, 0)
        if charge > covered:
            charge = covered + capacity.room(ledger, hold, name, charge - covered)
        if counted[name] > charge:
            storable = covered + capacity.headroom(ledger, hold, name, counted[name] - covered)
            if storable > charge:
                owed[name] = storable - charge
        if charge:
            realized[name] = charge
        if used > charge:
            unaccounted[name] = used - charge
    if not hold.reaped:
        kind, exposure = EventKind.RECONCILE, hold.held
    else:
        kind, exposure = EventKind.CORRECTION, hold.realized
        details = {**details, "cause": "late_figure"}
        if hold.slot is Slot.RETURNED and (
            charged_elsewhere or not capacity.room(ledger, hold, INVOCATIONS, 1)
        ):
            details = {**details, "slot": Slot.UNACCOUNTED.value}
    figures, tags = (exposure, realized, unaccounted), tags and _tags_to_add(hold, tags)
    return posting.advance(ledger, hold, kind, event_id, *figures, details, owed, tags)


def _tags_to_add(hold: Hold, tags: Tags) -> Tags:
    """The new tags that fit on the hold. Extra tags are dropped, so they never fail a charge."""
    new = [(key, value) for key, value in tags.items() if key not in hold.tags]
    return dict(new[: MAX_TAGS - len(hold.tags)])


def actual_of(event: StoredEvent) -> Quantities:
    actual: Quantities = event.details.get("actual") or added(event.realized, event.unaccounted)
    return actual


def is_settlement(recorded: StoredEvent, hold: Hold, actual: Quantities) -> bool:
    settles = recorded.kind is EventKind.RECONCILE or recorded.details.get("cause") == "late_figure"
    return settles and recorded.hold_id == hold.hold_id and actual_of(recorded) == actual


def attach_error(outcome: Outcome) -> Outcome:
    """Add the error that the event records, so that a replay raises what the first call did."""
    event, hold = outcome.event, outcome.hold
    if event is None or hold is None or not event.details:
        return outcome
    error: BudgetStoreError
    if fault := event.details.get("fault"):
        kind = BudgetOverflowError if fault == "overflow" else UnknownResourceError
        error = kind(event.details["resource"])
    elif event.details.get("overage") in ("raise", "waive"):
        error = exceeded(actual_of(event), hold.held, event.unaccounted, event.owed, outcome.units)
    else:
        return outcome
    error.hold_id = hold.hold_id
    return replace(outcome, error=error)
