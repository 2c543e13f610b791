"""Writing an event, with everything that follows from it, and replaying one."""

from budgetstore.errors import ConflictError
from budgetstore.rules.core import lifecycle, shares
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import (
    NO_DETAILS,
    NOTHING,
    Details,
    Entry,
    Hold,
    Outcome,
    Quantities,
)
from budgetstore.rules.limits import alerts, counters
from budgetstore.values.paths import Place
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


def advance(
    ledger: Ledger,
    hold: Hold,
    kind: EventKind,
    event_id: str,
    exposure: Quantities = NOTHING,
    realized: Quantities = NOTHING,
    unaccounted: Quantities = NOTHING,
    details: Details = NO_DETAILS,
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
    )
    return post(ledger, entry, hold, lifecycle.evolved(hold, entry))


def post(ledger: Ledger, entry: Entry, before: Hold | None, after: Hold) -> Outcome:
    """Journal a change to a hold, and move every counter that the hold has a share in."""
    # Whatever can raise comes first, so that a failure leaves the ledger as it was.
    moves = counters.moved(ledger, before, after) if after.places else ()
    if after.grant:
        account = after.grant.account
        entry.usage = shares.usage_after(ledger.usage(account), before, after)
        ledger.usages[account] = entry.usage
    entry.after = after.lanes
    ledger.entries[entry.event_id] = entry
    ledger.holds[after.hold_id] = after
    for node, current, (consumed, _, _) in moves:
        if consumed > 0 and node.limits:
            for event_id, details in alerts.crossed(node, current, after.admitted_at):
                note(ledger, EventKind.THRESHOLD, event_id, node.place, details)
        ledger.put_counters(node.place, current[0].resource, current)
    return Outcome(entry, False, None, after)


def note(ledger: Ledger, kind: EventKind, event_id: str, place: Place, details: Details) -> Entry:
    """Journal an event that concerns a budget and no hold."""
    ledger.entries[event_id] = entry = Entry(
        ledger.next_index,
        event_id,
        kind,
        True,
        ledger.now,
        ledger.authority,
        None,
        None,
        place,
        NOTHING,
        NOTHING,
        NOTHING,
        details,
    )
    return entry
