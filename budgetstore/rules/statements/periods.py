"""The periods into which a statement or a report divides time."""

from bisect import bisect_right

from budgetstore.rules.core.periods import Calendar, window_of
from budgetstore.values.instants import BEGINNING, FOREVER


class Periods:
    """A calendar's periods from `since` up to `until`, and one each for all before and after."""

    def __init__(self, per: str, tz: str, since: int, until: int) -> None:
        self.since, self.until, self._calendar = since, until, Calendar(per, tz)
        # The periods found so far, in order.
        self._starts, self._ends = [BEGINNING, until], [since, FOREVER]

    def at(self, instant: int) -> tuple[int, int]:
        """The start and end of the period that has this instant."""
        after = bisect_right(self._starts, instant)
        if instant < self._ends[after - 1]:
            return self._starts[after - 1], self._ends[after - 1]
        start, end = window_of(self._calendar, instant)
        start, end = max(start, self.since), min(end, self.until)
        self._starts.insert(after, start)
        self._ends.insert(after, end)
        return start, end
