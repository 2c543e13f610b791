"""Closing abandoned holds. Each command rechecks its hold, which may have settled meanwhile."""

from collections.abc import Sequence, Set

from budgetstore.rules import posting
from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.state import (
    INVOCATIONS,
    Details,
    Hold,
    Node,
    Outcome,
    Quantities,
    accounts_of,
)
from budgetstore.rules.holds import charging, transitions
from budgetstore.rules.holds.transitions import Given
from budgetstore.rules.ledger.command import BudgetCommand, HoldCommand, account_of_hold
from budgetstore.rules.ledger.facts import NotLoaded, Question
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.limits import capacity
from budgetstore.values.instants import FOREVER, ONE_SECOND
from budgetstore.values.paths import Place
from budgetstore.vocabulary import EventKind

MOST_CLOSED = 100  # the most expired holds of one budget that one transaction closes


class Expired(Question[list[str]], frozen=True):
    """The ids of up to `most` open holds on a budget whose deadlines are at or before `now`."""

    path: str
    now: int
    most: int


class ManyExpired(Exception):
    """A budget would refuse, but may have more expired holds than one transaction can close.

    The caller should commit `CloseExpired` a few times, and then run the rule again.
    """

    def __init__(self, question: Expired, sparing: Set[str]) -> None:
        self.question, self.sparing = question, sparing


def admit_making_room(
    ledger: Ledger,
    places: Sequence[Place],
    lineage: Sequence[Node],
    demand: Quantities,
    at: int,
    *,
    growing: str = "",
) -> capacity.Verdict:
    """Check the limits, closing expired holds that are in the way. `growing` is spared."""
    while True:
        verdict = capacity.admit(ledger, lineage, demand, at, growing=bool(growing))
        if not (verdict.blockers and _make_room(ledger, verdict.blockers[0], growing)):
            return verdict
        lineage = ledger.lineage(places, demand, at)


def _make_room(ledger: Ledger, denial: Details, growing: str) -> bool:
    """Close the expired holds of a budget that is about to refuse. True if any were closed."""
    if not denial["reserved"]:
        return False
    # Round up to the second, so that a rerun a moment later can reuse this query's answer.
    question = Expired(denial["scope"], ledger.now + -ledger.now % ONE_SECOND, MOST_CLOSED)
    sparing = {growing}
    if len(ledger.ask(question)) == MOST_CLOSED:  # holds not yet due may fill the list
        sparing |= _no_longer_expired(ledger)
        question = Expired(question.path, ledger.now, MOST_CLOSED + len(sparing) - 1)
    due = ledger.ask(question)
    if _close_expired(ledger, due, {growing}):
        return True
    if len(due) == question.most:
        raise ManyExpired(question, sparing)
    return False


def _no_longer_expired(ledger: Ledger) -> set[str]:
    """Holds that are stored as expired, but that this batch has since settled or extended."""
    return {
        new.hold_id
        for old, new in ledger.changed_holds()
        if old and not new.reaped and (old.reserved_until or FOREVER) <= ledger.now
    }


def _close_expired(ledger: Ledger, hold_ids: Sequence[str], sparing: Set[str]) -> list[Hold]:
    """Close whichever of these holds are still open and expired, and return them."""
    accounts = {each: account_of_hold(each)[0] for each in hold_ids if each not in sparing}
    ledger.require_accounts(accounts.values())
    found = [ledger.hold_if_any(hold_id, account) for hold_id, account in accounts.items()]
    if not accounts.keys() <= ledger.facts.holds.keys():
        raise NotLoaded  # raised after asking for every hold, so that one query loads them all
    holds = [hold for hold in found if hold and hold.closed_at is None]
    ledger.require_accounts([key for h in holds for key in accounts_of(h.grant, h.places)])
    for hold in holds:
        ledger.expect(hold.places, (*hold.held, INVOCATIONS), hold.admitted_at)
    with ledger.by_the_clock():
        outcomes = [Expire(hold, ledger.now).decide(ledger) for hold in holds]
    return [outcome.hold for outcome in outcomes if outcome.hold]


class CloseExpired(BudgetCommand):
    """Closes a batch of a budget's expired holds. Its outcome has the last hold closed."""

    def __init__(self, crowded: ManyExpired) -> None:
        self._set_target(crowded.question.path)
        self.question, self.sparing = crowded.question, crowded.sparing

    def decide(self, ledger: Ledger) -> Outcome:
        closed = _close_expired(ledger, ledger.ask(self.question), self.sparing)
        return Outcome(hold=closed[-1] if closed else None)


class Expire(HoldCommand):
    """Closes an expired hold. If its call may have run, the whole hold is charged."""

    def __init__(self, hold: Hold, now: int) -> None:
        self._set_target(hold.hold_id)
        self.accounts, self.now = accounts_of(hold.grant, hold.places), now

    def decide(self, ledger: Ledger) -> Outcome:
        hold = ledger.locked_hold(self.hold_id, self.account)
        deadline = hold.reserved_until
        if hold.closed_at is not None or deadline is None or deadline > self.now:
            return Outcome()
        if hold.grant or hold.captured:
            return _charge(ledger, hold, hold.held, "expired")
        return transitions.reap_unspent(ledger, hold, EventKind.RELEASE, "expired")


class Adopt(HoldCommand):
    """Settles a hold whose process has died, at its real cost if that is known."""

    def __init__(self, hold: Hold, realized: Given | None) -> None:
        self._set_target(hold.hold_id)
        self.accounts, self.realized = accounts_of(hold.grant, hold.places), realized

    def decide(self, ledger: Ledger) -> Outcome:
        hold = ledger.locked_hold(self.hold_id, self.account)
        shielded = not hold.ttl_implied and (hold.reserved_until or 0) > ledger.now
        if hold.closed_at is not None or shielded:
            return Outcome()
        if self.realized is not None:
            actual = transitions.amounts_for(hold, f"realized[{self.hold_id!r}]", self.realized)
            return _charge(ledger, hold, actual, "orphaned")
        if hold.captured:
            return _charge(ledger, hold, hold.held, "orphaned")
        return transitions.reap_unspent(ledger, hold, EventKind.REVERSE, "orphaned")


def _charge(ledger: Ledger, hold: Hold, actual: Quantities, reaper: str) -> Outcome:
    details = {"reaper": reaper}
    actual = lifecycle.nonzero(actual)
    event_id = posting.step_id(ledger, f"{hold.hold_id}:reap:reconcile", hold.account)
    # Capturing a grant's hold of 0 closes it, so with nothing to charge the capture is the reaping.
    capture_details = {} if actual else details
    hold = transitions.ensure_captured(
        ledger, hold, f"{hold.hold_id}:reap:capture", capture_details
    )
    if hold.reaped:
        return Outcome(next(reversed(ledger.events.values())), hold=hold)
    return charging.settle(ledger, hold, event_id, actual, "raise", details)
