"""A clock that moves only when told to."""

from datetime import UTC, datetime, timedelta

from budgetstore.errors import InvalidInputError


class Clock:
    """A store's `clock` for tests: frozen at `start`, or at the real now, until it is moved."""

    def __init__(self, start: datetime | None = None) -> None:
        self.set(datetime.now(UTC) if start is None else start)

    def __call__(self) -> datetime:
        return self._now

    def __repr__(self) -> str:
        return f"Clock({self._now.isoformat()})"

    def advance(self, by: float | timedelta) -> None:
        """Move by a number of seconds or a timedelta. A negative amount moves the clock back."""
        try:
            self._now += by if isinstance(by, timedelta) else timedelta(seconds=by)
        except (TypeError, ValueError, OverflowError):
            problem = "must be seconds or a timedelta that leaves the clock in the years 1 to 9999"
            raise InvalidInputError("by", problem) from None

    def set(self, now: datetime) -> None:
        """Jump to an aware datetime, in either direction."""
        if not isinstance(now, datetime) or now.utcoffset() is None:
            raise InvalidInputError("now", "must be a datetime with a time zone")
        # Kept in UTC: in a zone with daylight saving, `advance(3600)` could move by 0 or 2 hours.
        self._now = now.astimezone(UTC)
