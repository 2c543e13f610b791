"""Recording who asked for a change, and why, in the details of each event that it causes."""

from itertools import islice

from budgetstore.rules.core.state import CAUSED_BY, Acting, Outcome
from budgetstore.rules.ledger.command import Command
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values.paths import Place


def decide_as(acting: Acting | None, command: Command, ledger: Ledger) -> Outcome:
    """Decide a command, and attribute the events that its rule adds. Its own reason comes first.

    A budget catches up before this runs, so its resets, expiries and plan moves are nobody's.
    """
    actor, reason = acting or (None, None)
    reason = command.reason or reason
    earlier, ledger.reason = len(ledger.events), reason
    try:
        outcome = command.decide(ledger)
    finally:
        ledger.reason = None  # the next command may be another caller's
    who_and_why = {name: text for name, text in (("actor", actor), ("reason", reason)) if text}
    for event in islice(reversed(ledger.events.values()), len(ledger.events) - earlier):
        if ledger.unasked.get(event.event_id) is event:
            continue
        event.details = {**event.details, **who_and_why}
        # The text may name a customer. If it lands outside that customer's budget, as on the
        # balance of a parent, `erase` needs a way to find it.
        if event.place and not event.hold_id and "also" not in event.details:
            lineage = event.place.lineage
            if outside := [each.path for each in _places(command, outcome) if each not in lineage]:
                event.details = {**event.details, CAUSED_BY: outside}
    return outcome


def _places(command: Command, outcome: Outcome) -> tuple[Place, ...]:
    """The budgets that the caller named, itself or through a hold."""
    if outcome.hold is not None:
        return outcome.hold.places
    return getattr(command, "places", ()) or ((command.place,) if hasattr(command, "place") else ())
