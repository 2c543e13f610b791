"""An estimate of the database server's time, so that a call need not ask for it."""

from time import monotonic

from budgetstore.values.instants import ONE_SECOND

SERVER_TIME = "date_part('epoch', clock_timestamp())"  # in seconds
TOLERANCE = 300 * ONE_SECOND


class ServerClock:
    """Kept as an offset from the monotonic clock, which ignores changes to the system's clock."""

    _offset: float | None = None

    def set(self, server_time: float) -> None:
        self._offset = server_time - monotonic()

    def now(self) -> int:
        assert self._offset is not None
        return int((self._offset + monotonic()) * ONE_SECOND)

    def agrees_with(self, instant: int) -> bool:
        """Whether the instant is within five minutes of the server's time, if that is known."""
        return self._offset is not None and abs(instant - self.now()) <= TOLERANCE
