"""The time zone and the anchor that say where windows begin, as given and as stored."""

from datetime import UTC, date, datetime, time, timezone
from typing import Any
from zoneinfo import ZoneInfo

from budgetstore.errors import InvalidInputError
from budgetstore.values import checks
from budgetstore.values.instants import to_datetime


class _LeftOut:
    def __repr__(self) -> str:
        return "<left out>"


# The default for an option that was not given, where None or an empty list means something else.
LEFT_OUT: Any = _LeftOut()

_YEARS = range(2, 9_999)  # years in which any instant can be converted to any time zone


def zone_name(tz: object) -> str | None:
    if tz is None:
        return None
    key = checks.text("tz", tz)
    try:
        ZoneInfo(key)
    except (KeyError, ValueError, OSError):
        raise InvalidInputError("tz", f"must be an IANA time zone, not {key!r}") from None
    return key


def in_zone(instant: int, tz: str) -> datetime:
    """With a fixed offset, or the hour that repeats when clocks go back would equal its repeat."""
    local = to_datetime(instant).astimezone(ZoneInfo(tz))
    return local.replace(tzinfo=timezone(local.utcoffset()), fold=0)  # type: ignore[arg-type]


def checked_anchor(anchor: object) -> date | None:
    if isinstance(anchor, datetime):
        checks.instant("anchor", anchor)
        if anchor.year not in _YEARS:
            raise InvalidInputError("anchor", "must lie in the years 2 to 9998")
    return None if anchor is None else checks.instance("anchor", anchor, date)


def local_anchor(anchor: date, zone: ZoneInfo) -> datetime:
    """The anchor as a naive local time in `zone`. A date means its midnight."""
    if isinstance(anchor, datetime):
        return anchor.astimezone(zone).replace(tzinfo=None, fold=0)
    return datetime.combine(anchor, time())


def stored_anchor(anchor: date | None) -> str | None:
    """ISO text: a datetime in UTC, or a date as its midnight with no zone."""
    if isinstance(anchor, datetime):
        return anchor.astimezone(UTC).isoformat()
    return None if anchor is None else datetime.combine(anchor, time()).isoformat()


def restored_anchor(stored: str | None) -> date | None:
    if stored is None:
        return None
    anchor = datetime.fromisoformat(stored)
    return anchor if anchor.tzinfo else anchor.date()


def same_anchor(stored: str | None, given: str | None, tz: str | None) -> bool:
    """Compare anchors. Older releases stored only a date, which matches any time that day."""
    anchor = restored_anchor(given)
    if stored is None or anchor is None or "T" in stored:
        return stored == given
    return local_anchor(anchor, ZoneInfo(tz or "UTC")).date().isoformat() == stored
