"""Steps on a hold that charge nothing: capture, giving back, and moving its deadline."""

from datetime import datetime

from budgetstore.errors import ConflictError, DuplicateRequestError, InvalidInputError
from budgetstore.rules import posting
from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.state import (
    COST,
    NO_DETAILS,
    Details,
    Hold,
    Outcome,
    Quantities,
    StoredEvent,
)
from budgetstore.rules.ledger.command import HoldCommand
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values import checks, ids
from budgetstore.values.checks import Amounts, Duration
from budgetstore.values.instants import FOREVER
from budgetstore.vocabulary import EventKind

# An amount as a caller gave it: an int for a grant's hold, and a mapping for a budget's.
Given = int | Quantities


def amounts_for(hold: Hold, argument: str, given: Given) -> Quantities:
    if isinstance(given, int) != bool(hold.grant):
        expected = "an int on a grant's" if hold.grant else "a mapping on a budget's"
        raise InvalidInputError(argument, f"must be {expected} hold")
    return {COST: given} if isinstance(given, int) else given


def require_authority(ledger: Ledger, hold: Hold) -> None:
    if hold.authority is ledger.authority or hold.authority == ledger.authority:
        return
    fence = ledger.fence
    # A claim's owner may finish any hold, and other callers were already refused by the fence.
    if fence and (fence.owner_id is not None or 0 < hold.commit_index <= fence.adoptable_through):
        return
    raise ConflictError(
        f"hold {hold.hold_id!r} was made under {hold.authority}; finish it under that authority",
        hold.hold_id,
    )


def require_not_given_back(hold: Hold) -> None:
    """Raise if the hold was given back, as replaying "allowed" would permit an unfunded call."""
    if hold.given_back:
        raise lifecycle.step_error(hold, f"has since been {hold.disposition}; use a new request id")


def replay_step(
    ledger: Ledger,
    recorded: StoredEvent,
    hold: Hold,
    kind: EventKind,
    amounts: Quantities | None = None,
) -> Outcome:
    same = recorded.kind is kind and recorded.hold_id == hold.hold_id
    return posting.replay(ledger, recorded, same=same and amounts in (None, recorded.exposure))


def ensure_captured(
    ledger: Ledger, hold: Hold, event_id: str = "", details: Details = NO_DETAILS
) -> Hold:
    """Capture the hold as part of another command, unless it is already captured."""
    if hold.captured:
        return hold
    event_id = event_id or ids.capture_event(hold.hold_id, hold.commit_index)
    posting.step_id(ledger, event_id, hold.account)
    outcome = posting.advance(ledger, hold, EventKind.CAPTURE, event_id, hold.held, details=details)
    assert outcome.hold is not None
    return outcome.hold


def reap_unspent(ledger: Ledger, hold: Hold, kind: EventKind, reason: str) -> Outcome:
    """Give a whole hold back without its holder asking, and mark the hold as reaped."""
    event_id = posting.step_id(ledger, f"{hold.hold_id}:reap:{kind}", hold.account)
    return posting.advance(ledger, hold, kind, event_id, hold.held, details={"reaper": reason})


class _Step(HoldCommand):
    """Captures a hold, or releases, reverses or cancels it before its call is dispatched."""

    kind: EventKind
    amount: Given | None = None  # None means all that is still held
    _default_id = staticmethod(ids.rollback_event)

    def decide(self, ledger: Ledger) -> Outcome:
        hold = ledger.locked_hold(self.hold_id, self.account)
        amounts = None if self.amount is None else amounts_for(hold, "amount", self.amount)
        event_id = self.event_id or self._default_id(self.hold_id, hold.commit_index)
        recorded = ledger.find_event(event_id, self.account)
        if recorded is not None:
            outcome = replay_step(ledger, recorded, hold, self.kind, amounts)
            if self.kind is EventKind.CAPTURE:
                require_not_given_back(hold)
            return outcome
        require_authority(ledger, hold)
        exposure = hold.held if amounts is None else amounts
        return posting.advance(ledger, hold, self.kind, event_id, exposure)


class Capture(_Step):
    """The command for `store.capture`, which marks a hold's call as dispatched."""

    kind = EventKind.CAPTURE
    _default_id = staticmethod(ids.capture_event)


class Dispatch(Capture):
    """A hold handle's capture. A repeat raises, since replaying would let the call run twice."""

    dispatches = True

    def decide(self, ledger: Ledger) -> Outcome:
        hold = ledger.locked_hold(self.hold_id, self.account)
        if hold.captured and not (hold.reaped or hold.given_back):
            raise DuplicateRequestError(self.hold_id, hold.disposition, True)
        lifecycle.require_open(hold)
        return super().decide(ledger)


class Release(_Step):
    """The command for `store.release`, which gives back some or all of an uncaptured hold."""

    kind = EventKind.RELEASE

    def __init__(self, hold_id: str, amount: int | Amounts, *, event_id: str) -> None:
        self.amount = checks.figure("amount", amount)
        self._set_target(hold_id, checks.identifier("event_id", event_id))


class Reverse(_Step):
    """The command for `store.reverse`, which gives back an uncaptured hold and its invocation."""

    kind = EventKind.REVERSE

    def __init__(
        self, hold_id: str, amount: int | Amounts | None = None, *, event_id: str | None = None
    ) -> None:
        self.amount = None if amount is None else checks.figure("amount", amount)
        self._set_target(hold_id, event_id)


class CancelBeforeDispatch(_Step):
    """The command for `store.cancel_before_dispatch`, which gives back a captured hold."""

    kind = EventKind.CANCEL_BEFORE_DISPATCH


class _MovingDeadline(HoldCommand):
    """Sets a hold's deadline to `until`, or to `ttl` from now. A repeat may differ in `ttl`."""

    until: int | None = None
    ttl = 0

    def decide(self, ledger: Ledger) -> Outcome:
        kind, until = EventKind.MARK_RESERVED, self.until
        recorded = ledger.find_event(self.event_id, self.account)
        hold = ledger.locked_hold(self.hold_id, self.account)
        if recorded is not None:
            if until not in (None, recorded.details.get("until")):
                return posting.replay(ledger, recorded, same=False)
            return replay_step(ledger, recorded, hold, kind)
        require_authority(ledger, hold)
        details = {"until": min(ledger.now + self.ttl, FOREVER) if until is None else until}
        return posting.advance(ledger, hold, kind, self.event_id, details=details)


class MarkReserved(_MovingDeadline):
    """The command for `store.mark_reserved`, which sets a hold's deadline."""

    def __init__(self, hold_id: str, until: datetime, *, event_id: str | None = None) -> None:
        self.until = checks.instant("until", until)
        self._set_target(hold_id)
        self.event_id = self._id_or_fresh(event_id, f"{hold_id}:mark-reserved")


class Extend(_MovingDeadline):
    """The command for a hold's `extend`, which sets its deadline to `ttl` from now."""

    def __init__(self, hold_id: str, ttl: Duration, *, event_id: str | None = None) -> None:
        self.ttl = checks.duration("ttl", ttl)
        self._set_target(hold_id)
        self.event_id = self._id_or_fresh(event_id, f"{hold_id}:extend")
