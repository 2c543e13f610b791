"""What a limit says, and when its windows start. It imports nothing from the library."""

from calendar import monthrange
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

MONTHS = {"month": 1, "quarter": 3, "year": 12}


class Key(NamedTuple):
    """What tells a budget's limits apart. `per` is a period's name, or a length in seconds."""

    resource: str
    kind: str  # lifetime, calendar, first_use, rolling, concurrent or balance
    per: str | int | None = None
    enforced: bool = True


@dataclass(frozen=True)
class Term:
    """An option is `None` where a change leaves it out."""

    amount: int
    rollover: int | None = 0
    priority: int | None = 100
    alert_below: tuple | None = ()

    @property
    def options(self):
        return {k: v for k, v in vars(self).items() if k != "amount" and v is not None}

    def over(self, base):
        return replace(base, amount=self.amount, **self.options)


@dataclass(frozen=True)
class Calendar:
    tz: str | None = None
    anchor: date | None = None

    def under(self, above):
        return Calendar(self.tz or above.tz, self.anchor or above.anchor)

    def window(self, per, at):
        """The start and the end of the period that contains `at`, in seconds."""
        starts = _starts_around(self, per, at - at % 60 if per == "minute" else at - at % 3_600)
        return max(s for s in starts if s <= at), min(s for s in starts if s > at)


@cache
def _starts_around(calendar, per, at):
    zone = ZoneInfo(calendar.tz or "UTC")
    anchor = calendar.anchor or date(2001, 1, 1)  # a Monday
    if isinstance(anchor, datetime):
        anchor = anchor.astimezone(zone)
    else:
        anchor = datetime.combine(anchor, time(), zone)
    if length := {"minute": 60, "hour": 3_600}.get(per):
        first = at - (at - int(anchor.timestamp())) % length
        return [first, first + length, first + 2 * length]
    today = datetime.fromtimestamp(at, UTC).date()
    if per in MONTHS:
        days = [
            date(year, month, min(anchor.day, monthrange(year, month)[1]))
            for year in range(today.year - 2, today.year + 3)
            for month in range(1, 13)
            if (month - anchor.month) % MONTHS[per] == 0
        ]
    else:
        days = [today + timedelta(offset) for offset in range(-9, 10)]
        days = [day for day in days if per == "day" or day.weekday() == anchor.weekday()]
    return [int(datetime.combine(day, anchor.time(), zone).timestamp()) for day in days]
