"""Revoking a top-up, in its own window and in any that a change of limits carried it to."""

from budgetstore.rules.core.state import CounterInfo, CounterKey, Details, Node, StoredEvent
from budgetstore.rules.ledger.facts import Question
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import CONSUMED, OWED, Meter, gauge_of
from budgetstore.rules.limits import alerts, capacity, windows
from budgetstore.values.paths import Place
from budgetstore.vocabulary import EventKind


class LaterTopUps(Question[list[StoredEvent]], frozen=True):
    """A budget's stored top-ups after a commit index, in order."""

    place: Place
    after: int


def top_up_id(place: Place, request_id: str) -> str:
    return f"budget:{place.id}:top-up:{request_id}"


def revoke_id(place: Place, request_id: str) -> str:
    return f"budget:{place.id}:revoke-top-up:{request_id}"


def revoke(ledger: Ledger, node: Node, top_up: StoredEvent, request_id: str) -> StoredEvent:
    """Take back a top-up's unspent part. It counts as spent last. Ended windows are unchanged."""
    place, resource = node.place, top_up.details["resource"]
    meter = windows.open_windows(ledger, node, resource, ledger.now)
    bounds = capacity.ceilings(node, meter, ledger.now)
    limits = {bound.counter.key: bound.limit for bound in bounds if bound.enforced}
    lowered: list[Details] = []
    for counter in _counters_raised_by(ledger, meter, top_up):
        amount = min(top_up.details["amount"], counter.top_up)
        if counter.key in limits:
            spent = meter.exact(gauge_of(counter, CONSUMED | OWED))
            amount = min(amount, max(0, limits[counter.key] - spent))
        ledger.revise(node, meter, counter, top_up=counter.top_up - amount)
        lowered.append({**alerts.describe_counter(counter), "amount": amount})
    voided = max((each["amount"] for each in lowered), default=0)
    details = {"resource": resource, "amount": voided, "request_id": request_id, "windows": lowered}
    return ledger.add_event(EventKind.REVOKE, revoke_id(place, request_id), place, details)


def _counters_raised_by(ledger: Ledger, meter: Meter, top_up: StoredEvent) -> list[CounterInfo]:
    """The current counters that include the top-up: its own, and any that it was carried to."""
    own, resource = alerts.counter_key(top_up.details), meter.resource
    counters = (meter.lifetime, *meter.windows(ledger.now))
    raised = [counter for counter in counters if counter.top_up]
    keys = {own}
    if any(counter.key != own for counter in raised):
        ledger.require_lock()
        since = top_up.commit_index
        stored = ledger.ask(LaterTopUps(meter.place, since)) if since > 0 else []
        for event in (*stored, *ledger.events.values()):
            carried = event.kind is EventKind.TOP_UP and event.details.get("carried")
            ours = carried and event.place == meter.place and event.details["resource"] == resource
            if ours and _came_from(event, keys):
                keys.add(alerts.counter_key(event.details))
    return [counter for counter in raised if counter.key in keys]


def _came_from(carried: StoredEvent, keys: set[CounterKey]) -> bool:
    if "from" in carried.details:
        return alerts.counter_key(carried.details["from"]) in keys
    # Release 0.1 did not store the source window, so accept any that had not yet ended.
    return any(carried.recorded_at < ends_at for ends_at, _, _ in keys)
