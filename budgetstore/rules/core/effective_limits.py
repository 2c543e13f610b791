"""The limits in force on a budget: its plan's, overridden by its own, times its seats."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import json

from budgetstore.errors import InvalidInputError, SchemaTooNewError
from budgetstore.rules.core.terms import Terms
from budgetstore.values import calendars
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.limits import Declared, ResourceLimits, StoredLimits, restored_limit

ParsedLimits = Mapping[str, ResourceLimits]  # by resource


def declared_limits(stored: StoredLimits) -> ParsedLimits:
    """Raises SchemaTooNewError for a kind of limit or an option that this release lacks."""
    return _parsed(json.encode(stored, order="sorted"))


def parsed_limits(own: StoredLimits, terms: Terms) -> ParsedLimits:
    """The limits as rules see them: on the budget's calendar, and none of them per seat."""
    limits = _merge_over_plan(own, terms.limits) if terms.limits else own
    text = json.encode(limits, order="sorted")
    if b'"per_seat"' in text:  # quicker than a search, for the many budgets that have none
        text = json.encode(_times_seats(limits, terms), order="sorted")
    return _on_calendar(text, terms.calendar.tz, terms.calendar.anchor)


def per_seat_limits(own: StoredLimits, terms: Terms) -> dict[tuple[str, str], Declared]:
    """The limits in force that are per seat, by resource and name, with one seat's amounts."""
    text = json.encode(_merge_over_plan(own, terms.limits), order="sorted")
    limits = _on_calendar(text, terms.calendar.tz, terms.calendar.anchor)
    return {
        (resource, name): limit
        for resource, by_name in limits.items()
        for name, limit in by_name.items()
        if limit.per_seat
    }


def _times_seats(limits: StoredLimits, terms: Terms) -> StoredLimits:
    peaks = {(peak.resource, peak.limit): peak.seats for peak in terms.peaks}
    multiplied: StoredLimits = {resource: {} for resource in limits}
    for resource, by_name in declared_limits(limits).items():
        for name, limit in by_name.items():
            fields = multiplied[resource][name] = dict(limits[resource][name] or {})
            fields.pop("per_seat", None)
            seats = max(terms.seats, peaks.get((resource, name), 0)) if limit.per_seat else 1
            for option in fields.keys() & {"amount", "rollover"}:
                fields[option] = min(fields[option] * seats, MAX_AMOUNT)
    return multiplied


def _merge_over_plan(own: StoredLimits, planned: StoredLimits) -> StoredLimits:
    """Lay a budget's own limits over its plan's. Options that they leave out stay the plan's."""
    limits = {resource: dict(by_name) for resource, by_name in planned.items()}
    for resource, by_name in own.items():
        for name, fields in by_name.items():
            old, new = limits.setdefault(resource, {}).get(name) or {}, fields or {}
            calendar = {
                key: old[key] for key in ("tz", "anchor") if key in old and not new.get(key)
            }
            limits[resource][name] = old | new | calendar
    return limits


@lru_cache(maxsize=1024)
def _on_calendar(text: bytes, tz: str | None, stored_anchor: str | None) -> ParsedLimits:
    if tz is None and stored_anchor is None:
        return _parsed(text)
    zone, anchor = calendars.zone_name(tz), calendars.restored_anchor(stored_anchor)
    return {
        resource: ResourceLimits({name: each.under(zone, anchor) for name, each in by_name.items()})
        for resource, by_name in _parsed(text).items()
    }


@lru_cache(maxsize=1024)
def _parsed(text: bytes) -> ParsedLimits:
    """Cached, because many budgets have the same few limits and so the same JSON text."""
    return {
        resource: ResourceLimits(
            {name: _restored(resource, name, by_name[name]) for name in by_name}
        )
        for resource, by_name in json.decode(text).items()
    }


def _restored(resource: str, name: str, fields: dict[str, Any]) -> Declared:
    what = f"the limit {name!r} on {resource!r}"
    try:
        limit = restored_limit(name, fields)
    except InvalidInputError:  # the kind of limit is known, so it is a stored value that is bad
        raise
    except (LookupError, TypeError, ValueError):
        raise SchemaTooNewError(unknown=what) from None
    if limit.name != name or fields.keys() - limit.stored().keys():
        raise SchemaTooNewError(unknown=what)
    return limit
