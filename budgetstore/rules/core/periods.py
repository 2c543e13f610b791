"""Which window of a periodic limit an instant falls in. It is computed, so no job resets it."""

from calendar import monthrange
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from budgetstore.values.calendars import local_anchor
from budgetstore.values.credits import Allowance
from budgetstore.values.instants import MICROSECOND, to_datetime, to_instant
from budgetstore.values.limits import Limit
from budgetstore.vocabulary import Period

MINUTE = 60_000_000
HOUR = 60 * MINUTE
_DEFAULT_ANCHOR = date(2001, 1, 1)  # a Monday, so it starts a week as well as a month and a year
_MONTHS: dict[str, int] = {Period.MONTH: 1, Period.QUARTER: 3, Period.YEAR: 12}


class Calendar(NamedTuple):
    per: str
    tz: str
    anchor: date | None = None


def window_of(limit: Limit | Allowance | Calendar, at: int) -> tuple[int, int]:
    """The start of the window that contains the instant `at`, and the start of the next."""
    per, tz, anchor = limit.per, limit.tz or "UTC", limit.anchor or _DEFAULT_ANCHOR
    if isinstance(per, timedelta):
        length = per // MICROSECOND
        start = at - (at - _instant(tz, anchor)) % length
        return start, start + length
    # Round down to the minute, so that all calls in one minute share a cached answer.
    minute = at - (at - (to_instant(anchor) if isinstance(anchor, datetime) else 0)) % MINUTE
    if per == Period.MINUTE:
        return minute, minute + MINUTE
    return _window(per, tz, anchor, minute)


def _instant(tz: str, anchor: date) -> int:
    if isinstance(anchor, datetime):
        return to_instant(anchor)
    return to_instant(datetime(anchor.year, anchor.month, anchor.day, tzinfo=ZoneInfo(tz)))


@lru_cache(maxsize=4096)
def _window(per: str, tz: str, anchor: date, at: int) -> tuple[int, int]:
    zone = ZoneInfo(tz)
    first = local_anchor(anchor, zone)
    if per == Period.HOUR:
        return _hour(zone, first.minute, at)
    today = to_datetime(at).astimezone(zone).date()
    # Compare instants and not dates, since daylight saving can shift a window's start.
    starts = [
        # The anchor's own window starts at the anchor, even in an hour that the clocks repeat.
        _instant(tz, anchor)
        if day == first.date()
        else to_instant(datetime.combine(day, first.time(), zone))
        for day in _first_days(per, first.date(), today)
    ]
    return max(each for each in starts if each <= at), min(each for each in starts if each > at)


def _hour(zone: ZoneInfo, minute: int, at: int) -> tuple[int, int]:
    # Search minute by minute, since some zones shift their clocks by only half an hour.
    def on_the_hour(instant: int, step: int) -> int:
        steps = range(instant, instant + 120 * step, step)
        return next((m for m in steps if to_datetime(m).astimezone(zone).minute == minute), instant)

    return on_the_hour(at, -MINUTE), on_the_hour(at + MINUTE, MINUTE)


def _first_days(per: str, anchor: date, today: date) -> list[date]:
    """The first day of each of five periods: roughly today's, and two on either side."""
    nearby = range(-2, 3)
    if per == Period.DAY:
        return [today + timedelta(days=n) for n in nearby]
    if per == Period.WEEK:
        this_week = today - timedelta(days=(today - anchor).days % 7)
        return [this_week + timedelta(weeks=n) for n in nearby]
    step = _MONTHS[per]
    latest = today.year * 12 + today.month - 1 - (today.month - anchor.month) % step
    months = [divmod(latest + n * step, 12) for n in nearby]
    return [_on_or_before(year, month + 1, anchor.day) for year, month in months]


def _on_or_before(year: int, month: int, day: int) -> date:
    return date(year, month, min(day, monthrange(year, month)[1]))
