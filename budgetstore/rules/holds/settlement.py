"""The commands that end a hold, on time or late, and that correct it afterwards."""

from collections.abc import Mapping
from typing import Self

from budgetstore.errors import ConflictError, InvalidInputError
from budgetstore.rules import posting
from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.lifecycle import added, nonzero
from budgetstore.rules.core.state import NO_TAGS, Outcome, Tags
from budgetstore.rules.holds import transitions
from budgetstore.rules.holds.charging import actual_of, attach_error, is_settlement, settle
from budgetstore.rules.holds.overage import OVERAGES, Overage
from budgetstore.rules.holds.transitions import Given, amounts_for, require_authority
from budgetstore.rules.ledger.command import HoldCommand
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values import checks, ids
from budgetstore.values.checks import Amounts
from budgetstore.vocabulary import EventKind


class Reconcile(HoldCommand):
    """The command for `store.reconcile`. Amounts that do not fit the hold raise InvariantError."""

    def __init__(
        self,
        hold_id: str,
        realized: int | Amounts,
        *,
        exposed: int | Amounts | None = None,
        event_id: str | None = None,
    ) -> None:
        self.realized = checks.figure("realized", realized)
        self.exposed = None if exposed is None else checks.figure("exposed", exposed)
        self._set_target(hold_id, event_id)
        self.event_id = self.event_id or ids.reconcile_event(self.hold_id)

    def decide(self, ledger: Ledger) -> Outcome:
        event_id, exposed = self.event_id, self.exposed
        recorded = ledger.find_event(event_id, self.account)
        hold = ledger.locked_hold(self.hold_id, self.account)
        actual = nonzero(amounts_for(hold, "realized", self.realized))
        exposure = hold.held if exposed is None else amounts_for(hold, "exposed", exposed)
        if recorded is not None:
            same = is_settlement(recorded, hold, actual) and nonzero(exposure) == nonzero(hold.held)
            return attach_error(posting.replay(ledger, recorded, same=same, hold=hold))
        require_authority(ledger, hold)
        if hold.closed_at is None or not (hold.reaped or hold.closed_by_capture):
            return posting.advance(ledger, hold, EventKind.RECONCILE, event_id, exposure, actual)
        lifecycle.require_remainder(hold, exposure, "exposed")
        lifecycle.require_within(hold, actual, "the realized spend of")
        return settle(ledger, hold, event_id, actual, "raise")


class CommitAll(HoldCommand):
    """The command for a hold's `commit_all`, which charges everything that is held."""

    actual: Given | None = None  # None means all that is held
    overage = "raise"
    tags: Tags = NO_TAGS

    def __init__(self, hold_id: str) -> None:
        self._set_target(hold_id)
        self.event_id = ids.reconcile_event(self.hold_id)

    def decide(self, ledger: Ledger) -> Outcome:
        usual = self.account, self.hold_id, "reconcile"
        recorded = ledger.find_event(self.event_id, self.account, usual)
        hold = ledger.locked_hold(self.hold_id, self.account)
        given = self.actual
        actual = nonzero(hold.held if given is None else amounts_for(hold, "actual", given))
        if recorded is not None:
            if not is_settlement(recorded, hold, actual):
                settled = lifecycle.figure_text(hold, actual_of(recorded), ledger.units)
                problem = f"was already settled, at {settled}; `correct` can lower that"
                raise ConflictError(f"hold {self.hold_id!r} {problem}", self.hold_id, self.event_id)
            return attach_error(posting.replay(ledger, recorded, same=True, hold=hold))
        require_authority(ledger, hold)
        if hold.closed_at is None and not hold.captured:
            hold = transitions.ensure_captured(ledger, hold)
            if hold.closed_by_capture and not actual:
                return Outcome(next(reversed(ledger.events.values())), False, None, hold)
        elif hold.closed_at is not None and not (hold.reaped or hold.closed_by_capture):
            lifecycle.require_open(hold)
        outcome = settle(ledger, hold, self.event_id, actual, self.overage, tags=self.tags)
        return attach_error(outcome)


class Commit(CommitAll):
    """The command for a hold's `commit`. It captures the hold if need be, and charges it."""

    def __init__(
        self,
        hold_id: str,
        actual: int | Amounts,
        *,
        overage: Overage = "raise",
        tags: Mapping[str, str] | None = None,
    ) -> None:
        self.overage = checks.choice("overage", overage, *OVERAGES)
        self.actual = checks.reported("actual", actual)
        self.tags = checks.tags(tags)
        self._set_target(hold_id)
        self.event_id = ids.reconcile_event(self.hold_id)

    @property
    def counters(self) -> int:
        return len(self.actual) if isinstance(self.actual, dict) else 1

    def after(self, earlier: Tags) -> Self:
        """A copy with the tags of earlier reports added. For a repeated key, the earlier wins."""
        return self._copy_with(tags={**earlier, **self.tags, **earlier}) if earlier else self


class Leave(CommitAll):
    """Ends a hold whose `with` exited with no cost given. If the call may have run, all is charged.

    `dispatched` says whether this handle made the call. If None, a captured hold counts as run.
    """

    def __init__(self, hold_id: str, dispatched: bool | None) -> None:
        self._set_target(hold_id)
        self.event_id, self.dispatched = ids.reconcile_event(self.hold_id), dispatched

    def decide(self, ledger: Ledger) -> Outcome:
        hold, dispatched = ledger.locked_hold(self.hold_id, self.account), self.dispatched
        if hold.closed_at is not None and not (hold.reaped and dispatched):
            return Outcome(hold=hold)
        if not (hold.captured or dispatched):
            return Withdraw(self.hold_id).decide(ledger)
        if dispatched is False:  # another handle is making the call, and will report its cost
            return Outcome(hold=hold)
        return super().decide(ledger)


class Withdraw(HoldCommand):
    """The command for a hold's `release`: the call was never made, so the whole hold is freed."""

    def decide(self, ledger: Ledger) -> Outcome:
        hold = ledger.locked_hold(self.hold_id, self.account)
        event_id = ids.rollback_event(self.hold_id, hold.commit_index)
        recorded = ledger.find_event(event_id, self.account)
        if recorded is not None:
            same = recorded.hold_id == self.hold_id and hold.given_back
            return posting.replay(ledger, recorded, same=same)
        if hold.given_back and not hold.reaped:
            return Outcome(hold=hold)
        require_authority(ledger, hold)
        if hold.reaped:
            kind, details = EventKind.CORRECTION, {"cause": "late_release"}
            return posting.advance(ledger, hold, kind, event_id, hold.realized, details=details)
        if hold.captured:
            kind = EventKind.CANCEL_BEFORE_DISPATCH
        else:
            kind = EventKind.REVERSE if hold.grant else EventKind.RELEASE
        return posting.advance(ledger, hold, kind, event_id, hold.held)


class Correct(HoldCommand):
    """The command for `store.correct`. It lowers what is owed first, and what was charged last."""

    def __init__(
        self, hold_id: str, actual: int | Amounts, *, event_id: str, reason: str | None = None
    ) -> None:
        self.actual = checks.figure("actual", actual)
        self.reason = checks.reason(reason)
        self._set_target(hold_id, checks.identifier("event_id", event_id))

    def decide(self, ledger: Ledger) -> Outcome:
        if ledger.reason is None:
            raise InvalidInputError("reason", "is required, here or in acting()")
        recorded = ledger.find_event(self.event_id, self.account)
        hold = ledger.locked_hold(self.hold_id, self.account)
        actual = amounts_for(hold, "actual", self.actual)
        details = {"cause": "refund", "actual": dict(actual)}
        if recorded is not None:
            same = recorded.hold_id == self.hold_id and details.items() <= recorded.details.items()
            same = same and self.reason in (None, recorded.reason)
            return posting.replay(ledger, recorded, same=same)
        require_authority(ledger, hold)
        totals = {**added(hold.realized, hold.unaccounted), **actual}
        realized = nonzero({name: min(n, hold.realized.get(name, 0)) for name, n in totals.items()})
        unaccounted = nonzero({name: n - realized.get(name, 0) for name, n in totals.items()})
        spared = {name: n - unaccounted.get(name, 0) for name, n in hold.unaccounted.items()}
        owed = nonzero({name: max(0, n - spared[name]) for name, n in hold.owed.items()})
        kind, figures = EventKind.CORRECTION, (hold.realized, realized, unaccounted)
        return posting.advance(ledger, hold, kind, self.event_id, *figures, details, owed)
