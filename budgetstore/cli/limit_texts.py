"""Printing limits as they would be typed, with every option that is not at its default."""

from collections.abc import Iterator, Mapping
from typing import Any

from budgetstore.cli.values import name_text
from budgetstore.values.credits import DEFAULT_PRIORITY
from budgetstore.values.limits import Fields, StoredLimits

_UNSET: Mapping[str, Any] = {
    "tz": None,
    "anchor": None,
    "alert_at": [],
    "rollover": 0,
    "priority": DEFAULT_PRIORITY,
    "alert_below": [],
}


def limits_text(limits: StoredLimits) -> str:
    texts = [
        _limit_text(resource, name, fields)
        for resource, by_name in limits.items()
        for name, fields in by_name.items()
    ]
    return " ".join(texts) or "no limits"


def _limit_text(resource: str, name: str, fields: Fields | None) -> str:
    amount = "none" if fields is None else fields["amount"]
    text = f"{resource}={amount}/{name_text(name)}".removesuffix("/lifetime")
    options = ", ".join(_options(fields or {}))
    return f"{text} ({options})" if options else text


def _options(fields: Fields) -> Iterator[str]:
    for name, unset in _UNSET.items():
        if (value := fields.get(name, unset)) != unset:
            typed = " ".join(map(str, value)) if isinstance(value, list) else str(value)
            # An anchor given as a date is stored as that day's midnight, so print only the date.
            yield f"{name.replace('_', '-')} {typed.removesuffix('T00:00:00')}"
