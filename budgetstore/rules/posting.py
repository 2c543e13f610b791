"""Recording an event on a hold, with its effects on counters, wallets and alerts."""

from collections.abc import Sequence
from functools import partial

from budgetstore.errors import BudgetOverflowError, ConflictError, HistoryPrunedError
from budgetstore.rules.core import lifecycle, shares
from budgetstore.rules.core.state import (
    NO_DETAILS,
    NO_TAGS,
    NOTHING,
    Details,
    Hold,
    Node,
    Outcome,
    Quantities,
    Share,
    StoredEvent,
    Tags,
)
from budgetstore.rules.credits import drawing
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import LIFETIME_UNACCOUNTED, Meter
from budgetstore.rules.limits import alerts, stock, windows
from budgetstore.rules.limits.stock import Moves
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.limits import NO_LIMITS
from budgetstore.vocabulary import EventKind


def replay(
    ledger: Ledger, recorded: StoredEvent, *, same: bool, hold: Hold | None = None
) -> Outcome:
    """Answer a repeated event id as before. Raises ConflictError if the call is not the same."""
    if not same:
        problem = "was already used for a different mutation; give a new mutation a new id"
    elif recorded.authority != ledger.authority:
        problem = f"was recorded under {recorded.authority}; repeat it under that authority"
    else:
        return Outcome(recorded, True, None, hold, None, ledger.fence)
    raise ConflictError(
        f"event id {recorded.event_id!r} {problem}", recorded.hold_id, recorded.event_id
    )


def step_id(ledger: Ledger, event_id: str, account: str) -> str:
    """Check that an id which the store chose is unused. Raises ConflictError if it is taken."""
    recorded = ledger.find_event(event_id, account)
    if recorded is not None:
        replay(ledger, recorded, same=False)
    return event_id


def advance(
    ledger: Ledger,
    hold: Hold,
    kind: EventKind,
    event_id: str,
    exposure: Quantities = NOTHING,
    realized: Quantities = NOTHING,
    unaccounted: Quantities = NOTHING,
    details: Details = NO_DETAILS,
    owed: Quantities = NOTHING,
    tags: Tags = NO_TAGS,
) -> Outcome:
    """Record an event on an existing hold, and move the hold's counters to match."""
    event = StoredEvent(
        ledger.next_index,
        event_id,
        kind,
        "denial" not in details,
        ledger.now,
        ledger.authority,
        hold.hold_id,
        hold.grant,
        hold.places[0] if hold.places else None,
        exposure,
        realized,
        unaccounted,
        details,
        hold.lanes,
        owed=owed,
        tags=tags,
    )
    after = lifecycle.apply_event(hold, event)
    moves = []
    # Open windows before the hold changes, or a window that sums the holds would count it twice.
    if hold.places and (changes := shares.tree_changes(hold, after)):
        for node in ledger.lineage(hold.places, changes, hold.admitted_at):
            for resource, change in changes.items():
                meter = _meter(ledger, node, resource, hold.admitted_at, change)
                moves.append((node, meter, change))
    _post(ledger, event, hold, after, moves)
    return Outcome(event, False, None, after, None, ledger.fence)


def admit(
    ledger: Ledger, event: StoredEvent, hold: Hold, meters: Sequence[tuple[Node, Meter]]
) -> None:
    """Record a new hold, and add it to the meters that `capacity.admit` has just checked."""
    changes, moves = shares.tree_shares(hold) if meters else {}, []
    for node, meter in meters:
        if meter.resource in changes:
            windows.start_first_use(ledger, node, meter, hold.admitted_at)
            moves.append((node, meter, changes[meter.resource]))
    _post(ledger, event, None, hold, moves)


def _post(
    ledger: Ledger, event: StoredEvent, before: Hold | None, after: Hold, moves: Moves
) -> None:
    """Store an event and the changed hold, then apply `moves` and give any alerts due."""
    if after.grant:
        usage = ledger.grant(after.grant.account)
        usage.add(shares.grant_change(before, after))
        event.usage = usage.believed
    event.after = after.lanes
    ledger.put_event(event)
    ledger.put_hold(after)
    was_charged = moves and before and (before.closed_at is not None or before.grant)
    refunds = stock.prepare_refunds(ledger, event, after, moves) if was_charged else {}
    for node, meter, change in moves:
        resource, at = meter.resource, after.admitted_at
        move = refunds.get((node.place.id, resource)) or partial(meter.add, at, change)
        if resource in node.wallets:
            drawing.draw(ledger, event, after, node, meter, change, move)
        else:
            move()
        consumed, _, unaccounted, owed = change
        if unaccounted > 0 and not meter.at_most(LIFETIME_UNACCOUNTED, MAX_AMOUNT):
            raise BudgetOverflowError(resource)
        if (consumed > 0 or owed > 0) and node.limits.get(resource, NO_LIMITS).has_alerts:
            alerts.give_due(ledger, node, resource, at, event.event_id)


def _meter(ledger: Ledger, node: Node, resource: str, at: int, change: Share) -> Meter:
    """The meter to apply a change to. A change that raises usage opens missing windows first."""
    consumed, reserved, unaccounted, _ = change
    if consumed + reserved > 0 or unaccounted > 0:
        try:
            meter = windows.open_windows(ledger, node, resource, at)
            windows.start_first_use(ledger, node, meter, at)
            return meter
        except HistoryPrunedError:
            if consumed + reserved > 0:
                raise
    return windows.load_windows(ledger, node, resource, at)
