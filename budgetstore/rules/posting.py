"""Writing an event, with everything that follows from it, and replaying one."""

from collections.abc import Callable
from functools import partial

from budgetstore.errors import BudgetOverflowError, ConflictError, HistoryPrunedError
from budgetstore.rules.core import lifecycle, shares
from budgetstore.rules.core.state import (
    NO_DETAILS,
    NO_TAGS,
    NOTHING,
    Details,
    Entry,
    Hold,
    Node,
    Outcome,
    Quantities,
    Share,
    Tags,
)
from budgetstore.rules.credits import drawing
from budgetstore.rules.ledger.budget_events import note
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import UNACCOUNTED, Meter, gauge_of
from budgetstore.rules.limits import alerts, stock, windows
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.vocabulary import EventKind


def replay(ledger: Ledger, recorded: Entry, *, same: bool, hold: Hold | None = None) -> Outcome:
    """The recorded outcome again, provided that the id is being reused for the same mutation."""
    if not same:
        problem = "was already used for a different mutation; give a new mutation a new id"
    elif recorded.authority != ledger.authority:
        problem = f"was recorded under {recorded.authority}; repeat it under that authority"
    else:
        return Outcome(recorded, True, None, hold)
    raise ConflictError(
        f"event id {recorded.event_id!r} {problem}", recorded.hold_id, recorded.event_id
    )


def step_id(ledger: Ledger, event_id: str, account: str) -> str:
    """The id for a step that the store takes by itself, which no caller's event may have."""
    recorded = ledger.recorded(event_id, account)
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
    """Take one step on an existing hold."""
    entry = Entry(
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
    return post(ledger, entry, hold, lifecycle.evolved(hold, entry))


def post(ledger: Ledger, entry: Entry, before: Hold | None, after: Hold) -> Outcome:
    """Journal a change to a hold, and move every counter that the hold has a share in."""
    if after.grant:
        usage = ledger.grant(after.grant.account)
        usage.add(shares.grant_change(before, after))
        entry.usage = usage.believed
    entry.after = after.lanes
    # Windows are opened before the hold changes, since opening one may add up the holds.
    moves = _moves(ledger, before, after) if after.places else []
    ledger.put_entry(entry)
    ledger.put_hold(after)
    was_charged = before and (before.closed_at is not None or before.grant)
    put_backs = stock.allow_for_freed(ledger, entry, after, moves) if was_charged else None
    for node, meter, change in moves:
        put_back = put_backs.get((node.place.id, meter.resource)) if put_backs else None
        if meter.resource in node.wallets:
            move = partial(_move, meter, after.admitted_at, change, put_back)
            drawing.draw(ledger, entry, after, node, meter, change, move)
        else:
            _move(meter, after.admitted_at, change, put_back)
        if change[2] > 0 and not meter.at_most(gauge_of(meter.lifetime, UNACCOUNTED), MAX_AMOUNT):
            raise BudgetOverflowError(meter.resource)
        if (change[0] > 0 or change[3] > 0) and node.limits:
            due = alerts.crossed(ledger, node, meter.resource, after.admitted_at, entry.event_id)
            for event_id, details in due:
                note(ledger, EventKind.THRESHOLD, event_id, node.place, details)
    return Outcome(entry, False, None, after)


def _move(meter: Meter, at: int, change: Share, put_back: Callable[[], None] | None) -> None:
    if put_back:
        put_back()
    meter.add(at, change)


def _moves(ledger: Ledger, before: Hold | None, after: Hold) -> list[tuple[Node, Meter, Share]]:
    changes = shares.tree_changes(before, after)
    if not changes:
        return []
    at = after.admitted_at
    return [
        (node, _meter(ledger, node, resource, at, change), change)
        for node in ledger.lineage(after.places, changes, at)
        for resource, change in changes.items()
    ]


def _meter(ledger: Ledger, node: Node, resource: str, at: int, change: Share) -> Meter:
    """Whatever adds to the use of a budget must find a counter for each of its limits."""
    consumed, reserved, unaccounted, _ = change
    if consumed + reserved > 0 or unaccounted > 0:
        try:
            return windows.for_use(ledger, node, resource, at)
        except HistoryPrunedError:
            if consumed + reserved > 0:
                raise
    return windows.as_stored(ledger, node, resource, at)
