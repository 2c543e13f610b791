"""Which window of a periodic limit an instant falls in. No job resets anything."""

from calendar import monthrange
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from budgetstore.values.instants import to_datetime, to_instant
from budgetstore.values.limits import Limit
from budgetstore.values.vocabulary import Period

MINUTE = 60_000_000
_A_MONDAY_THE_FIRST_OF_JANUARY = date(2001, 1, 1)


def window_of(limit: Limit, at: int) -> tuple[int, int]:
    """The start of the window that holds `at`, and the start of the next."""
    # Windows begin on whole minutes, so every call within a minute can share the answer.
    return _window(limit.period, limit.tz, limit.anchor, at - at % MINUTE)


@lru_cache(maxsize=4096)
def _window(per: str, tz: str, anchor: date | None, at: int) -> tuple[int, int]:
    zone = ZoneInfo(tz)
    if per == Period.HOUR:
        return _hour(zone, at)
    today = to_datetime(at).astimezone(zone).date()
    # Comparing instants, not dates, keeps this right where a clock change crosses midnight.
    starts = [
        to_instant(datetime.combine(day, time(), zone))
        for day in _first_days(per, anchor or _A_MONDAY_THE_FIRST_OF_JANUARY, today)
    ]
    return max(each for each in starts if each <= at), min(each for each in starts if each > at)


def _hour(zone: ZoneInfo, at: int) -> tuple[int, int]:
    # Stepping to where the clock reads :00 also suits zones that change by half an hour.
    def on_the_hour(instant: int, step: int) -> int:
        minutes = range(instant, instant + 120 * step, step)
        return next((m for m in minutes if to_datetime(m).astimezone(zone).minute == 0), instant)

    return on_the_hour(at, -MINUTE), on_the_hour(at + MINUTE, MINUTE)


def _first_days(per: str, anchor: date, today: date) -> list[date]:
    """The first days of the periods around today."""
    nearby = range(-1, 3)
    if per == Period.DAY:
        return [today + timedelta(days=n) for n in nearby]
    if per == Period.WEEK:
        this_week = today - timedelta(days=(today - anchor).days % 7)
        return [this_week + timedelta(weeks=n) for n in nearby]
    if per == Period.MONTH:
        months = [divmod(today.year * 12 + today.month - 1 + n, 12) for n in nearby]
        return [_on_or_before(year, month + 1, anchor.day) for year, month in months]
    return [_on_or_before(today.year + n, anchor.month, anchor.day) for n in nearby]


def _on_or_before(year: int, month: int, day: int) -> date:
    return date(year, month, min(day, monthrange(year, month)[1]))
