"""Parsing values from the command line, and printing them back in the same form."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from click import BadParameter

import budgetstore
from budgetstore.values import limit_names
from budgetstore.vocabulary import LimitKind, Period


def is_whole_number(text: str) -> bool:
    # Refuse commas and points, since 1,500 and 1.500 mean different numbers in different countries.
    return bool(re.fullmatch(r"[0-9]{1,19}|[0-9]{1,3}(_[0-9]{3}){1,6}", text.strip()))


def percent(text: str) -> int:
    if not is_whole_number(text):
        raise BadParameter(f"{text!r} is not a whole number of percent, such as 80")
    return int(text)


_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}


def period(text: str) -> str | timedelta:
    """Parse a calendar period such as month, or a length such as 5h."""
    if match := re.fullmatch(r"([0-9]{1,9})([dhms])", text):
        return timedelta(seconds=int(match[1]) * _UNITS[match[2]])
    if text not in list(Period):
        raise BadParameter(f"{text!r} is not a length such as 5h, or one of {', '.join(Period)}")
    return text


class TypedLimit(NamedTuple):
    resource: str
    amount: str | None  # as typed, since its meaning depends on the resource's unit
    kind: LimitKind
    per: Any = None  # a period or a length, which the limit's own class checks


def limit(text: str) -> TypedLimit:
    """Parse RESOURCE=AMOUNT[/WINDOW], such as cost=500/month."""
    resource, _, rest = text.rpartition("=")
    figure, slash, window = rest.strip().partition("/")
    if not resource:
        raise BadParameter(f"{text!r} is not RESOURCE=AMOUNT or RESOURCE=AMOUNT/PERIOD")
    size, window = None if figure.lower() == "none" else figure, window.lower()
    word, dash, per = window.partition("-")
    if not slash:
        return TypedLimit(resource, size, LimitKind.LIFETIME)
    if window == "concurrent":
        return TypedLimit(resource, size, LimitKind.CONCURRENT)
    if word == "allowance":
        return TypedLimit(resource, size, LimitKind.ALLOWANCE, period(per if dash else "lifetime"))
    if word == "rolling" and dash:
        return TypedLimit(resource, size, LimitKind.ROLLING, period(per))
    return TypedLimit(resource, size, LimitKind.PERIODIC, period(window))


def window_text(window: budgetstore.Window) -> str:
    """Print a window as it would be typed after a limit's slash, such as rolling-5h."""
    return typed_window(window.kind, window.per, window.enforced)


def name_text(name: str) -> str:
    """Print a limit's stored name as its window would be typed, such as allowance-month."""
    try:
        return typed_window(*limit_names.parse_name(name), not name.startswith(limit_names.TRIAL))
    except ValueError:  # the journal may name a kind of limit that only a later release knows
        return name


def typed_window(kind: LimitKind, per: Period | timedelta, enforced: bool = True) -> str:
    if isinstance(per, timedelta):
        seconds = int(per.total_seconds())
        length = next(f"{seconds // n}{unit}" for unit, n in _UNITS.items() if not seconds % n)
        text = f"rolling-{length}" if kind is LimitKind.ROLLING else length
    else:
        text = kind if per is Period.LIFETIME else per
    if kind is LimitKind.ALLOWANCE and per is not Period.LIFETIME:
        text = f"allowance-{text}"
    return text if enforced else f"{text} (trial)"


def seats_text(seats: int) -> str:
    return "1 seat" if seats == 1 else f"{seats:,} seats"


def with_seats(seats: int | None) -> str:
    return "" if seats is None else f" with {seats_text(seats)}"


def actual(text: str) -> tuple[str, str]:
    """Split AMOUNT for a grant's hold, or RESOURCE=AMOUNT for a budget's hold."""
    resource, _, figure = text.rpartition("=")
    return resource, figure


def interval(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", text) or not float(text):
        raise BadParameter(f"{text!r} is not a number of seconds above 0")
    return float(text)


def age(text: str) -> timedelta:
    """Parse a number of seconds, or a number with a unit such as 90m."""
    match = re.fullmatch(r"([0-9]{1,8})([smhd]?)", text.strip())
    if match is None:
        raise BadParameter(f"{text!r} is not a length of time such as 3600, 90m, 12h or 2d")
    return timedelta(seconds=int(match[1]) * _UNITS[match[2] or "s"])


def anchor(text: str) -> date | None:
    if text == "none":
        return None
    parsed = moment(text)
    return parsed.date() if len(text) <= len("2027-01-31") else parsed


def moment(text: str, zone: tzinfo = UTC) -> datetime:
    """Parse a time that has an offset, or a date, which means its first instant in `zone`."""
    try:
        if len(text) <= len("2027-01-31"):
            return datetime.combine(date.fromisoformat(text), time(), zone)
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise BadParameter(f"{text!r} is not like 2027-01-31 or 2027-01-31T09:00Z") from None
    if parsed.tzinfo is None:
        raise BadParameter(f"{text!r} names no time zone; end it with Z or an offset like +09:00")
    return parsed


def authority_text(owner: budgetstore.Authority) -> str:
    return f"{quote(owner.authority_id, safe='')}:{quote(owner.lease_id, safe='')}:{owner.epoch}"


def authority(text: str) -> budgetstore.Authority:
    match = re.fullmatch(r"([^:]+):([^:]+):([0-9]{1,18})", text.strip())
    if match is None:
        raise BadParameter("it must be exactly what `budgetstore claim` printed")
    return budgetstore.Authority(unquote(match[1]), unquote(match[2]), int(match[3]))
