"""Printing limits as they would be typed, with every option that is not at its default."""

from collections.abc import Callable, Iterator
from functools import partial

from budgetstore.cli.amounts import Units
from budgetstore.cli.values import name_text
from budgetstore.values.credits import DEFAULTS as ALLOWANCE_DEFAULTS
from budgetstore.values.limits import DEFAULTS, Fields, StoredLimits

_UNSET = {**DEFAULTS, **ALLOWANCE_DEFAULTS, "postpaid": 0}


def limits_text(limits: StoredLimits, units: Units) -> str:
    texts = [
        _limit_text(resource, name, fields, units)
        for resource, by_name in limits.items()
        for name, fields in by_name.items()
    ]
    return " ".join(texts) or "no limits"


def _limit_text(resource: str, name: str, fields: Fields | None, units: Units) -> str:
    typed = partial(units.typed, resource)
    amount = typed(None if fields is None else fields["amount"])
    text = f"{resource}={amount}/{name_text(name)}".removesuffix("/lifetime")
    options = ", ".join(_options(fields or {}, typed))
    return f"{text} ({options})" if options else text


def _options(fields: Fields, typed_amount: Callable[[int], str]) -> Iterator[str]:
    for name, unset in _UNSET.items():
        if (value := fields.get(name, unset)) != unset:
            text_of = typed_amount if name in ("rollover", "alert_below", "postpaid") else str
            typed = " ".join(map(text_of, value if isinstance(value, list) else [value]))
            # An anchor given as a date is stored as that day's midnight, so print only the date.
            yield f"{name.replace('_', '-')} {typed.removesuffix('T00:00:00')}"
    if fields.get("per_seat"):
        yield "per-seat"
