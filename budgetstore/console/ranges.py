"""The range of dates that a page is about, in the viewer's time zone."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from budgetstore.console.problems import Problem, bad_input
from budgetstore.console.visit import Visit

PRESETS = {"1": "Today", "7": "7 days", "30": "30 days", "90": "90 days"}
MOST_DAYS = 366
MOST_DAILY_BARS = 92
DAY = timedelta(days=1)


@dataclass(frozen=True)
class Range:
    """From `first` to `last`, both included. `preset` is None if the viewer typed the dates."""

    first: date
    last: date
    zone: ZoneInfo
    preset: str | None

    @classmethod
    def asked_in(cls, visit: Visit) -> "Range":
        zone, today = visit.times.zone, visit.times.today
        if visit.optional("from") is None and visit.optional("to") is None:
            preset = visit.choice("days", PRESETS, "30")
            return cls(today - (int(preset) - 1) * DAY, today, zone, preset)
        first, last = _date(visit, "from"), _date(visit, "to") if visit.optional("to") else today
        if last < first:
            raise bad_input("The range ends before it starts.")
        if (last - first).days >= MOST_DAYS:
            advice = f"Choose {MOST_DAYS} days or fewer."
            raise Problem(400, "That range is too long", advice)
        return cls(first, last, zone, None)

    @property
    def parameters(self) -> dict[str, object]:
        return {"days": self.preset} if self.preset else {"from": self.first, "to": self.last}

    # Both ends are midnights, so that the store can reuse the sums that it made for the last visit.
    @property
    def since(self) -> datetime:
        return self._midnight(self.first)

    @property
    def until(self) -> datetime:
        return self._midnight(self.last + DAY)

    @property
    def step(self) -> str:
        """The length of one bar of a chart."""
        days = (self.last - self.first).days + 1
        return "hour" if days == 1 else "day" if days <= MOST_DAILY_BARS else "month"

    def starts(self) -> list[datetime]:
        """When each bar starts. A day on which the clocks change has 23 or 25 hours."""
        if self.step == "hour":
            hours = (self.since + timedelta(hours=n) for n in range(26))
            return [hour for hour in hours if hour < self.until]
        days = (self.first + n * DAY for n in range((self.last - self.first).days + 1))
        return [
            self._midnight(d) for d in days if self.step == "day" or d.day == 1 or d == self.first
        ]

    def _midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.zone).astimezone(UTC)


def _date(visit: Visit, name: str) -> date:
    try:
        day = date.fromisoformat(visit.required(name))
    except ValueError:
        raise bad_input(f"“{name}” must be a date, such as 2027-01-31.") from None
    if not 1971 <= day.year <= 2999:
        raise bad_input(f"“{name}” must be between the years 1971 and 2999.")
    return day
