"""Turning the rules' state into the records that callers get. Nothing here is written."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from msgspec import to_builtins

from budgetstore.rules.core import lifecycle
from budgetstore.rules.core.effective_limits import declared_limits
from budgetstore.rules.core.state import (
    CAUSED_BY,
    Counter,
    GrantUsage,
    Hold,
    Node,
    Outcome,
    StoredEvent,
    Tags,
)
from budgetstore.rules.credits.views import balance_of
from budgetstore.rules.credits.wallet import allowances
from budgetstore.rules.credits.wallet.editor import EndedPeriods
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.limits import capacity, refusals, windows
from budgetstore.rules.limits.kinds.bound import Bound
from budgetstore.rules.limits.kinds.fixed import with_top_up
from budgetstore.rules.limits.misspelling import reject_misspelling
from budgetstore.values import limit_names
from budgetstore.values.calendars import restored_anchor
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.grants import GrantTerms
from budgetstore.values.instants import BEGINNING, FOREVER, to_datetime
from budgetstore.values.limits import Declared, as_set
from budgetstore.values.paths import Place
from budgetstore.values.records import (
    Decision,
    Denial,
    Event,
    HoldRecord,
    ResourceSnapshot,
    Snapshot,
    Usage,
    Window,
    maker,
)
from budgetstore.values.units import NO_RESOURCES, Resources

_INSTANT_DETAILS = (
    "at",
    "as_of",
    "since",
    "until",
    "deadline",
    "starts_at",
    "resets_at",
    "expires_at",
)
_NOT_DETAILS = ("denial", "actor", CAUSED_BY)
# What an event's record takes from its hold: the time of admission, the tags and `also`.
Call = tuple[int, Tags, Sequence[str]]
new_usage, _new_event, _new_hold = maker(Usage), maker(Event), maker(HoldRecord)
_new_decision = maker(Decision)


def usage_record(grant: GrantTerms | None, usage: GrantUsage | None) -> Usage | None:
    return new_usage(grant.capability_id, grant.grant_index, *usage) if grant and usage else None


def _warnings(event: StoredEvent, units: Resources) -> tuple[Denial, ...]:
    return tuple(refusals.blocker_record(each, units) for each in event.details.get("warnings", ()))


def decision(outcome: Outcome) -> Decision:
    event = outcome.event
    if event is None:
        hold_id = outcome.hold.hold_id if outcome.hold else ""
        return Decision(True, False, hold_id, "", 0, None, None, ignored=outcome.ignored)
    return _new_decision(
        event.allowed,
        outcome.replayed,
        event.hold_id or "",
        event.event_id,
        event.commit_index,
        event.grant and usage_record(event.grant, event.usage),
        None if event.allowed else refusals.denial_record(event.details["denial"], outcome.units),
        _warnings(event, outcome.units) if "warnings" in event.details else (),
        False,
    )


def _details(event: StoredEvent, units: Resources) -> dict[str, Any]:
    """A deep copy, so that a caller who changes it cannot change what the store remembers."""
    details: dict[str, Any] = {
        name: to_datetime(value) if name in _INSTANT_DETAILS else to_builtins(value)
        for name, value in event.details.items()
        if name not in _NOT_DETAILS
    }
    if "warnings" in details:
        details["warnings"] = _warnings(event, units)
    return details


def event_record(
    event: StoredEvent, call: Call | None = None, units: Resources = NO_RESOURCES
) -> Event:
    grant, details = event.grant, _details(event, units) if event.details else {}
    admitted_at, tags, also = call or (None, event.tags, details.get("also", ()))
    return _new_event(
        event.commit_index,
        event.event_id,
        event.kind,
        event.allowed,
        to_datetime(event.recorded_at),
        event.hold_id,
        grant.capability_id if grant else None,
        grant.grant_index if grant else None,
        event.place.path if event.place else None,
        lifecycle.figure(event, event.exposure),
        lifecycle.figure(event, event.realized),
        lifecycle.figure(event, event.unaccounted),
        usage_record(grant, event.usage),
        None if event.allowed else refusals.denial_record(event.details["denial"], units),
        event.before[0],
        event.after[0],
        event.before[1],
        event.after[1],
        event.authority,
        details,
        lifecycle.figure(event, event.owed),
        dict(tags),
        event.request_id,
        to_datetime(admitted_at),
        tuple(also),
        # The event's key uses its index and token, because its ids can hold a user's text.
        f"{event.commit_index}-{event.token % 2**64:016x}",
        event.actor,
        event.reason,
    )


def hold_record(hold: Hold) -> HoldRecord:
    remaining = hold.held if hold.closed_at is None else dict.fromkeys(hold.held, 0)
    return _new_hold(
        hold.hold_id,
        hold.request_id,
        hold.commit_index,
        hold.grant.capability_id if hold.grant else None,
        hold.grant.grant_index if hold.grant else None,
        hold.places[0].path if hold.places else None,
        tuple([place.path for place in hold.places[1:]]),
        hold.disposition,
        hold.captured,
        hold.reaped,
        lifecycle.figure(hold, remaining),
        lifecycle.figure(hold, hold.realized),
        lifecycle.figure(hold, hold.unaccounted),
        to_datetime(hold.admitted_at),
        to_datetime(hold.reserved_until),
        to_datetime(hold.closed_at),
        hold.authority,
        lifecycle.figure(hold, hold.owed),
        dict(hold.tags),
    )


def window_record(path: str, counter: Counter, limit: int | None) -> Window:
    kind, per = limit_names.parse_name(counter.per)
    return Window(
        path,
        per,
        None if counter.starts_at in (BEGINNING, FOREVER) else to_datetime(counter.starts_at),
        None if counter.ends_at == FOREVER else to_datetime(counter.ends_at),
        limit,
        counter.top_up,
        counter.consumed,
        counter.reserved,
        counter.unaccounted,
        None if limit is None else max(0, limit - counter.used),
        counter.owed,
        kind,
        not counter.per.startswith(limit_names.TRIAL),
    )


def _limit_record(path: str, bound: Bound) -> Window:
    key = bound.resets_at(), bound.starts_at, bound.name
    counter = Counter("", "", "", *key, None, bound.top_up, "", *bound.figures())
    return window_record(path, counter, bound.limit)


def past_window(path: str, counter: Counter) -> Window:
    amount = counter.window_limit
    return window_record(path, counter, None if amount is None else with_top_up(counter, amount))


def past_period(path: str, period: EndedPeriods) -> Window:
    """`limit` is what the allowance gave. `consumed` is higher if credits paid for more."""
    key = period.ends_at, period.starts_at, period.allowance
    counter = Counter("", "", "", *key, consumed=period.drawn)
    window = window_record(path, counter, min(period.granted + period.carried, MAX_AMOUNT))
    return replace(window, postpaid=period.postpaid)


def _windows(ledger: Ledger, lineage: Sequence[Node], resource: str) -> list[Window]:
    """Every limit on these budgets, least room first. In a tie, the later reset is first."""
    now = ledger.now
    found = [
        (node.place.path, bound)
        for node in lineage
        for bound in capacity.bounds(
            ledger, node, windows.open_windows(ledger, node, resource, now), now
        )
    ]
    found.sort(key=lambda each: (not each[1].enforced, each[1].room(), -each[1].resets_at()))
    return [_limit_record(path, bound) for path, bound in found]


def limits(ledger: Ledger, place: Place) -> dict[str, list[Declared]]:
    stored = ledger.budget(place).stored_limits
    return {
        resource: [as_set(limit, stored[resource][name] or {}) for name, limit in by_name.items()]
        for resource, by_name in declared_limits(stored).items()
    }


def remaining(ledger: Ledger, place: Place, resource: str) -> int | None:
    lineage = ledger.lineage((place,), (resource,), ledger.now)
    reject_misspelling("resource", lineage, (resource,))
    found = _windows(ledger, lineage, resource)
    return found[0].remaining if found and found[0].enforced else None


def snapshot(ledger: Ledger, place: Place) -> Snapshot:
    observed = ledger.observed_resources(place)
    lineage = require_budget(ledger, place)
    names = sorted({*observed, *(name for node in lineage for name in node.limits)})
    earliest, terms = capacity.earliest_deadline(lineage), lineage[-1].terms
    return Snapshot(
        place.path,
        {name: _resource(ledger, lineage, name) for name in names},
        any(node.cancelled for node in lineage),
        to_datetime(earliest[0]) if earliest else None,
        any(node.suspension for node in lineage),
        terms.plan,
        terms.next_plan,
        to_datetime(terms.next_plan_at),
        terms.each_child,
        terms.calendar.tz,
        restored_anchor(terms.calendar.anchor),
        terms.seats,
        terms.next_seats,
    )


def _resource(ledger: Ledger, lineage: Sequence[Node], name: str) -> ResourceSnapshot:
    path = lineage[-1].place.path
    found = _windows(ledger, lineage, name)
    meter = ledger.meter(lineage[-1].place, name, ledger.now)
    lifetime = meter.read(meter.lifetime)
    enforced = [window for window in found if window.enforced]
    own = next((w for w in enforced if w.scope == path), window_record(path, lifetime, None))
    binding = enforced[0] if enforced else own
    return ResourceSnapshot(
        own.limit,
        own.per,
        own.consumed,
        own.reserved,
        lifetime.unaccounted,
        binding.remaining,
        binding.resets_at,
        tuple(found),
        lifetime.owed,
        balance_of(ledger, lineage[-1], name) if allowances.of(lineage[-1], name) else None,
    )


def unwritten_windows(ledger: Ledger, place: Place, resource: str) -> list[Counter]:
    """The counters that a missed plan change opens or alters, which are not yet stored."""
    reject_misspelling("resource", require_budget(ledger, place), (resource,))
    meter = ledger.meters.get((place.id, resource))
    return [meter.read(each) for each in meter.differences()] if meter else []


def require_budget(ledger: Ledger, place: Place) -> list[Node]:
    """The budget's ancestors and then the budget. Raises NotFoundError if it does not exist."""
    return ledger.lineage((place,), (), ledger.now)
