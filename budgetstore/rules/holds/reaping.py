"""Closing holds that their holders left open. Each rule looks again once the hold is locked."""

from budgetstore.rules import journal
from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Hold, Outcome, Quantities
from budgetstore.rules.holds import settlement, transitions
from budgetstore.rules.holds.transitions import Given
from budgetstore.values.vocabulary import EventKind


def expire(ledger: Ledger, hold_id: str, account: str, now: int) -> Outcome:
    """Forfeit the worst case, since silence is no evidence that nothing was spent."""
    hold = ledger.locked_hold(hold_id, account)
    if hold.closed_at is not None or hold.reserved_until is None or hold.reserved_until > now:
        return Outcome()
    if hold.grant or hold.captured:
        return _charge(ledger, hold, hold.held, "expired")
    return _give_back(ledger, hold, EventKind.RELEASE, "expired")


def adopt(ledger: Ledger, hold_id: str, account: str, realized: Given | None) -> Outcome:
    hold = ledger.locked_hold(hold_id, account)
    if hold.closed_at is not None or (hold.reserved_until or 0) > ledger.now:
        return Outcome()
    if realized is not None:
        actual = transitions.amounts_for(hold, f"realized[{hold_id!r}]", realized)
        return _charge(ledger, hold, actual, "orphaned")
    if hold.captured:
        return _charge(ledger, hold, hold.held, "orphaned")
    return _give_back(ledger, hold, EventKind.REVERSE, "orphaned")


def _charge(ledger: Ledger, hold: Hold, actual: Quantities, reaper: str) -> Outcome:
    details = {"reaper": reaper}
    actual = lifecycle.nonzero(actual)
    event_id = transitions.step_id(ledger, f"{hold.hold_id}:reap:reconcile")
    # Capture closes a grant's hold of 0. If there is more to record, that closes it instead.
    capture_details = {} if actual else details
    hold = transitions.captured(ledger, hold, f"{hold.hold_id}:reap:capture", capture_details)
    if hold.reaped:
        return Outcome(next(reversed(ledger.entries.values())), hold=hold)
    return settlement.settle(ledger, hold, event_id, actual, "raise", details)


def _give_back(ledger: Ledger, hold: Hold, kind: EventKind, reaper: str) -> Outcome:
    event_id = transitions.step_id(ledger, f"{hold.hold_id}:reap:{kind}")
    return journal.advance(ledger, hold, kind, event_id, hold.held, details={"reaper": reaper})
