"""The database server's time, kept between the occasions on which the server tells it."""

from time import monotonic

from budgetstore.values.instants import ONE_SECOND

SERVER_TIME = "date_part('epoch', clock_timestamp())"  # in seconds
TOLERANCE = 300 * ONE_SECOND


class ServerClock:
    """It runs on the monotonic clock, which does not jump when the system's clock is set."""

    _offset: float | None = None

    def set(self, server_time: float) -> None:
        self._offset = server_time - monotonic()

    def now(self) -> int:
        assert self._offset is not None
        return int((self._offset + monotonic()) * ONE_SECOND)

    def agrees_with(self, instant: int) -> bool:
        """False too if the server has yet to tell the time."""
        return self._offset is not None and abs(instant - self.now()) <= TOLERANCE
