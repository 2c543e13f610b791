"""Steps on a hold that charge nothing: capture, giving back, and moving its deadline."""

from budgetstore.errors import ConflictError, DuplicateRequestError, InvalidInputError
from budgetstore.rules import journal
from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import COST, NO_DETAILS, Details, Entry, Hold, Outcome, Quantities
from budgetstore.values import ids
from budgetstore.values.instants import FOREVER
from budgetstore.values.vocabulary import EventKind

# An amount as a caller gave it: an int for a grant's hold, or by resource for a tree's.
Given = int | Quantities


def amounts_for(hold: Hold, argument: str, given: Given) -> Quantities:
    if isinstance(given, int) != bool(hold.grant):
        expected = "an int on a grant's" if hold.grant else "a mapping on a budget's"
        raise InvalidInputError(argument, f"must be {expected} hold")
    return {COST: given} if isinstance(given, int) else given


def require_authority(ledger: Ledger, hold: Hold) -> None:
    if hold.authority is ledger.authority or hold.authority == ledger.authority:
        return
    fence = ledger.facts.fence
    # While the database is claimed, only its owner gets as far as the rules.
    if fence and (fence.owner_id is not None or 0 < hold.commit_index <= fence.adoptable_through):
        return
    raise ConflictError(
        f"hold {hold.hold_id!r} was made under {hold.authority}; finish it under that authority",
        hold.hold_id,
    )


def require_cover(hold: Hold) -> None:
    """Replaying "allowed" for a hold that was given back would permit a spend nothing covers."""
    if hold.given_back:
        raise lifecycle.refusal(hold, f"has since been {hold.disposition}; use a new request id")


def replay_step(
    ledger: Ledger, recorded: Entry, hold: Hold, kind: EventKind, amounts: Quantities | None = None
) -> Outcome:
    same = recorded.kind is kind and recorded.hold_id == hold.hold_id
    return journal.replay(ledger, recorded, same=same and amounts in (None, recorded.exposure))


def step_id(ledger: Ledger, event_id: str) -> str:
    """The id for a step that the store takes by itself, which no caller's event may have."""
    recorded = ledger.recorded(event_id)
    if recorded is not None:
        journal.replay(ledger, recorded, same=False)
    return event_id


def captured(ledger: Ledger, hold: Hold, event_id: str = "", details: Details = NO_DETAILS) -> Hold:
    """The hold, captured on the way to another step if it is not already."""
    if hold.captured:
        return hold
    event_id = step_id(ledger, event_id or ids.capture_event(hold.hold_id, hold.commit_index))
    outcome = journal.advance(ledger, hold, EventKind.CAPTURE, event_id, hold.held, details=details)
    assert outcome.hold is not None
    return outcome.hold


def capture(ledger: Ledger, hold_id: str, account: str, event_id: str | None) -> Outcome:
    hold = ledger.locked_hold(hold_id, account)
    event_id = event_id or ids.capture_event(hold_id, hold.commit_index)
    recorded = ledger.recorded(event_id)
    if recorded is not None:
        outcome = replay_step(ledger, recorded, hold, EventKind.CAPTURE)
        require_cover(hold)
        return outcome
    require_authority(ledger, hold)
    return journal.advance(ledger, hold, EventKind.CAPTURE, event_id, hold.held)


def dispatch(ledger: Ledger, hold_id: str, account: str, event_id: str | None) -> Outcome:
    """A handle's capture. It never replays, because its caller is about to make the paid call."""
    hold = ledger.locked_hold(hold_id, account)
    if hold.captured and not (hold.reaped or hold.given_back):
        raise DuplicateRequestError(hold_id, hold.disposition, True)
    lifecycle.require_open(hold)
    return capture(ledger, hold_id, account, event_id)


def give_back(
    ledger: Ledger,
    hold_id: str,
    account: str,
    event_id: str | None,
    kind: EventKind,
    amount: Given | None,
) -> Outcome:
    """Release, reverse or cancel before dispatch. An amount of None is the remainder."""
    hold = ledger.locked_hold(hold_id, account)
    amounts = None if amount is None else amounts_for(hold, "amount", amount)
    event_id = event_id or ids.rollback_event(hold_id, hold.commit_index)
    recorded = ledger.recorded(event_id)
    if recorded is not None:
        return replay_step(ledger, recorded, hold, kind, amounts)
    require_authority(ledger, hold)
    return journal.advance(ledger, hold, kind, event_id, hold.held if amounts is None else amounts)


def move_deadline(
    ledger: Ledger, hold_id: str, account: str, event_id: str, until: int | None, ttl: int = 0
) -> Outcome:
    """Set the deadline to `until`, or else to `ttl` from now. A replay does not compare `ttl`."""
    recorded = ledger.recorded(event_id)
    hold = ledger.locked_hold(hold_id, account)
    if recorded is not None:
        if until not in (None, recorded.details.get("until")):
            return journal.replay(ledger, recorded, same=False)
        return replay_step(ledger, recorded, hold, EventKind.MARK_RESERVED)
    require_authority(ledger, hold)
    details = {"until": min(ledger.now + ttl, FOREVER) if until is None else until}
    return journal.advance(ledger, hold, EventKind.MARK_RESERVED, event_id, details=details)
