"""The limits in force on a budget: its plan's, overridden by its own, in its time zone."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import json

from budgetstore.errors import InvalidInputError, SchemaTooNewError
from budgetstore.rules.core.terms import NO_TERMS, Terms
from budgetstore.values import calendars
from budgetstore.values.limits import Declared, ResourceLimits, StoredLimits, restored_limit

ParsedLimits = Mapping[str, ResourceLimits]  # by resource


def parsed_limits(own: StoredLimits, terms: Terms = NO_TERMS) -> ParsedLimits:
    """Raises SchemaTooNewError for a kind of limit or an option that this release lacks."""
    text = json.encode(_merge_over_plan(own, terms.limits) if terms.limits else own, order="sorted")
    return _on_calendar(text, terms.calendar.tz, terms.calendar.anchor)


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
