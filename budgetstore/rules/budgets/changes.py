"""Making and changing the nodes of a tree: creation, limits, top-ups and cancellation."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from msgspec.structs import replace

from budgetstore.errors import (
    BudgetOverflowError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
)
from budgetstore.rules import journal
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Counter, Details, Entry, Node, Outcome
from budgetstore.rules.holds import transitions
from budgetstore.rules.limits import alerts, counters
from budgetstore.rules.limits.periods import window_of
from budgetstore.values import ids
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import FOREVER
from budgetstore.values.limits import Limit, StoredLimits, merged, restored_limit
from budgetstore.values.paths import Place
from budgetstore.values.vocabulary import EventKind


@lru_cache(maxsize=1024)
def parsed_limits(text: str) -> tuple[StoredLimits, Mapping[str, Mapping[str, Limit]]]:
    """Tenants tend to share a few plans, so the same text comes up again and again."""
    stored = json.loads(text)
    return stored, {
        resource: {per: restored_limit(per, fields) for per, fields in periods.items()}
        for resource, periods in stored.items()
    }


def evolved(node: Node | None, kind: EventKind, place: Place, details: Details) -> Node:
    """The node after one of its events. Like a hold, it can be rebuilt from the journal."""
    if node is None:
        node = Node(place, details["made_with"], details["deadline"], {}, {}, False)
        details = details["made_with"]
    if kind is EventKind.BUDGET_CANCELLED:
        return replace(node, cancelled=True)
    text = json.dumps(merged(node.stored_limits, details["limits"]), sort_keys=True)
    stored, limits = parsed_limits(text)
    return replace(node, stored_limits=stored, limits=limits)


def create(
    ledger: Ledger,
    place: Place,
    limits: StoredLimits,
    deadline: int | None,
    timeout: int | None,
    if_exists: str,
    update_id: str,
) -> Outcome:
    ledger.expect((place,), limits if if_exists == "update" else (), ledger.now)
    made_with = {"limits": merged({}, limits), "deadline": deadline, "timeout": timeout}
    existing = ledger.node_if_any(place)
    if existing is not None:
        if if_exists == "update":
            return set_limits(ledger, place, limits, update_id, named=False)
        if if_exists == "verify" and existing.made_with != made_with:
            raise ConflictError(
                f"budget {place.path!r} exists and was made with other arguments; "
                "pass if_exists='keep' to use it as it is, or 'update' to apply these limits"
            )
        return Outcome()
    if place.ancestors and ledger.node_if_any(place.ancestors[-1]) is None:
        raise NotFoundError("budget", place.ancestors[-1].path)
    if timeout is not None:
        deadline = min(ledger.now + timeout, FOREVER if deadline is None else deadline)
    details = {"made_with": made_with, "deadline": deadline}
    event_id = transitions.step_id(ledger, f"budget:{place.id}:create")
    ledger.nodes[place.id] = evolved(None, EventKind.BUDGET_CREATED, place, details)
    return Outcome(journal.note(ledger, EventKind.BUDGET_CREATED, event_id, place, details))


def set_limits(
    ledger: Ledger, place: Place, changes: StoredLimits, event_id: str, named: bool
) -> Outcome:
    """A change that changes nothing is written only if the caller `named` it, for replay."""
    recorded = ledger.recorded(event_id)
    node = ledger.lineage((place,), changes, ledger.now)[-1]
    kind, details = EventKind.LIMITS_SET, {"limits": changes}
    if recorded is not None:
        same = recorded.place is not None and recorded.place.id == place.id
        return journal.replay(ledger, recorded, same=same and recorded.details == details)
    changed = evolved(node, kind, place, details)
    if not named and changed.stored_limits == node.stored_limits:
        return Outcome()
    # Opening the windows now counts what was already spent in them, once and in this call.
    opened = {name: counters.in_force(ledger, changed, name, ledger.now) for name in changes}
    ledger.nodes[place.id] = changed
    entry = journal.note(ledger, kind, event_id, place, details)
    for resource, current in opened.items():
        ledger.put_counters(place, resource, current)
        for window, amount in _top_ups_to_carry(node, current, ledger.now):
            carry_id = f"budget:{place.id}:carry:{ids.digest(event_id)}:{window.per}:{resource}"
            _raise_limit(ledger, place, carry_id, window, {"amount": amount, "carried": True})
    return Outcome(entry)


def _top_ups_to_carry(
    before: Node, current: Sequence[Counter], now: int
) -> Iterator[tuple[Counter, int]]:
    """A new zone or anchor opens a new window, which is owed the top-ups of the one it replaces."""
    windows = [each for each in current[1:] if each.starts_at <= now < each.ends_at]
    for window in windows:
        replaced = [each for each in windows if each.per == window.per]
        if old := before.limits.get(window.resource, {}).get(window.per):
            replaced = [c for c in replaced if (c.starts_at, c.ends_at) == window_of(old, now)]
        owed = max((each.top_up for each in replaced), default=0) - window.top_up
        if owed > 0 and window.window_limit is not None:
            yield window, owed


def top_up(
    ledger: Ledger, place: Place, event_id: str, resource: str, amount: int, per: str | None
) -> Outcome:
    recorded = ledger.recorded(event_id)
    node = ledger.lineage((place,), (resource,), ledger.now)[-1]
    if recorded is not None:
        asked = {"resource": resource, "amount": amount} | ({"per": per} if per else {})
        same = recorded.kind is EventKind.TOP_UP and asked.items() <= recorded.details.items()
        return journal.replay(ledger, recorded, same=same)
    current = counters.in_force(ledger, node, resource, ledger.now)
    bounds = [b for b in counters.bounds(node, current, ledger.now) if per in (None, b.counter.per)]
    if not bounds:
        which = f"{per} limit" if per else "limit"
        raise InvalidInputError(
            "resource", f"{resource!r} has no {which} on {place.path!r} to raise"
        )
    if len(bounds) > 1:
        periods = ", ".join(sorted(repr(bound.counter.per) for bound in bounds))
        raise InvalidInputError("per", f"must choose among the limits on {resource!r}: {periods}")
    counter, limit = bounds[0]
    if limit + amount > MAX_AMOUNT:
        raise BudgetOverflowError(resource)
    ledger.put_counters(place, resource, current)
    return Outcome(_raise_limit(ledger, place, event_id, counter, {"amount": amount}))


def _raise_limit(
    ledger: Ledger, place: Place, event_id: str, counter: Counter, details: Details
) -> Entry:
    raised = counter._replace(top_up=counter.top_up + details["amount"])
    current = ledger.counters(place, counter.resource, ledger.now)
    ledger.put_counters(place, counter.resource, [raised if c is counter else c for c in current])
    details = {**alerts.naming(counter), **details}
    return journal.note(ledger, EventKind.TOP_UP, event_id, place, details)


def cancel(ledger: Ledger, place: Place) -> Outcome:
    """Descendants are not touched: every admission reads its whole lineage anyway."""
    kind, event_id = EventKind.BUDGET_CANCELLED, f"budget:{place.id}:cancel"
    recorded = ledger.recorded(event_id)
    node = ledger.lineage((place,), (), ledger.now)[-1]
    if node.cancelled:
        return Outcome(recorded, replayed=True)
    transitions.step_id(ledger, event_id)
    ledger.nodes[place.id] = evolved(node, kind, place, {})
    return Outcome(journal.note(ledger, kind, event_id, place, {}))
