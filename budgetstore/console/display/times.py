"""Times in the viewer's zone."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

_SECONDS_IN = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Times:
    zone: ZoneInfo
    now: datetime

    @property
    def today(self) -> date:
        return self.local(self.now).date()

    def local(self, at: datetime) -> datetime:
        try:
            return at.astimezone(self.zone)
        except OverflowError:  # the last hours of the year 9999, which some use for "never"
            return at

    def day(self, at: date) -> str:
        """Such as "5 Jan", with the year if it is not this one."""
        day = self.local(at) if isinstance(at, datetime) else at
        return f"{day.day} {day:%b}" + ("" if day.year == self.today.year else f" {day.year}")

    def moment(self, at: datetime) -> str:
        return f"{self.day(at)}, {self.local(at):%H:%M}"

    def exact(self, at: datetime) -> str:
        local = self.local(at)
        return f"{local.day} {local:%b %Y, %H:%M:%S %Z}"

    def relative(self, at: datetime) -> str:
        """Such as "5 minutes ago" or "in 12 days"."""
        seconds = abs(at - self.now).total_seconds()
        if seconds < 60:
            return "just now" if at <= self.now else "in under a minute"
        unit = next(unit for unit, size in _SECONDS_IN.items() if seconds >= size)
        span = counted(round(seconds / _SECONDS_IN[unit]), unit)
        return f"{span} ago" if at < self.now else f"in {span}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def length(span: timedelta) -> str:
    """Such as "5 hours" or "90 minutes", exactly."""
    seconds = int(span.total_seconds())
    unit = next(unit for unit, size in _SECONDS_IN.items() if seconds % size == 0)
    return counted(seconds // _SECONDS_IN[unit], unit)
