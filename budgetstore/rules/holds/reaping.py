"""Closing holds that their holders left open. Each rule looks again once the hold is locked."""

from budgetstore.rules import posting
from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.command import HoldCommand
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Hold, Outcome, Quantities, accounts_of
from budgetstore.rules.holds import charging, transitions
from budgetstore.rules.holds.transitions import Given
from budgetstore.values.vocabulary import EventKind


class _Reaping(HoldCommand):
    def _of(self, hold: Hold) -> None:
        self._on(hold.hold_id)
        self.accounts = accounts_of(hold.grant, hold.places)


class Expire(_Reaping):
    """Forfeits the worst case, since silence is no evidence that nothing was spent."""

    def __init__(self, hold: Hold, now: int) -> None:
        self._of(hold)
        self.now = now

    def decide(self, ledger: Ledger) -> Outcome:
        hold = ledger.locked_hold(self.hold_id, self.account)
        deadline = hold.reserved_until
        if hold.closed_at is not None or deadline is None or deadline > self.now:
            return Outcome()
        if hold.grant or hold.captured:
            return _charge(ledger, hold, hold.held, "expired")
        return _give_back(ledger, hold, EventKind.RELEASE, "expired")


class Adopt(_Reaping):
    """Settles a hold whose holder is gone, to its real cost if that is known."""

    def __init__(self, hold: Hold, realized: Given | None) -> None:
        self._of(hold)
        self.realized = realized

    def decide(self, ledger: Ledger) -> Outcome:
        hold = ledger.locked_hold(self.hold_id, self.account)
        if hold.closed_at is not None or (hold.reserved_until or 0) > ledger.now:
            return Outcome()
        if self.realized is not None:
            actual = transitions.amounts_for(hold, f"realized[{self.hold_id!r}]", self.realized)
            return _charge(ledger, hold, actual, "orphaned")
        if hold.captured:
            return _charge(ledger, hold, hold.held, "orphaned")
        return _give_back(ledger, hold, EventKind.REVERSE, "orphaned")


def _charge(ledger: Ledger, hold: Hold, actual: Quantities, reaper: str) -> Outcome:
    details = {"reaper": reaper}
    actual = lifecycle.nonzero(actual)
    event_id = posting.step_id(ledger, f"{hold.hold_id}:reap:reconcile", hold.account)
    # Capture closes a grant's hold of 0. If there is more to record, that closes it instead.
    capture_details = {} if actual else details
    hold = transitions.captured(ledger, hold, f"{hold.hold_id}:reap:capture", capture_details)
    if hold.reaped:
        return Outcome(next(reversed(ledger.entries.values())), hold=hold)
    return charging.settle(ledger, hold, event_id, actual, "raise", details)


def _give_back(ledger: Ledger, hold: Hold, kind: EventKind, reaper: str) -> Outcome:
    event_id = posting.step_id(ledger, f"{hold.hold_id}:reap:{kind}", hold.account)
    return posting.advance(ledger, hold, kind, event_id, hold.held, details={"reaper": reaper})
