"""The hours, days, weeks or months of a report, which start where a limit's windows would."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from budgetstore.rules.core.periods import HOUR, Calendar, window_of

_DAY = 24 * HOUR
_MOST_PERIODS, _MOST_RUNS = 4_000, 120  # enough for ten years, by day or by month


class Run(NamedTuple):
    """Consecutive periods that all have the same length."""

    start: int
    end: int
    length: int


def runs(calendar: Calendar, first: int, last: int) -> list[Run]:
    """The periods that cover `first` to `last`, newest first. If too many, the oldest are cut."""
    found: list[Run] = []
    for run in islice(_backwards(calendar, first, last), _MOST_PERIODS):
        if found and found[-1].length == run.length:
            found[-1] = found[-1]._replace(start=run.start)
        else:
            found.append(run)
    return found[:_MOST_RUNS]


def _backwards(calendar: Calendar, first: int, last: int) -> Iterator[Run]:
    if calendar.per != "hour":
        yield from _each(calendar, first, last)
        return
    for day in _each(calendar._replace(per="day"), first, last):
        if day.length == _DAY:
            yield day._replace(length=HOUR)
            continue
        for hour in _each(calendar, day.start, day.end - 1):
            start, end = max(hour.start, day.start), min(hour.end, day.end)
            yield Run(start, end, end - start)


def _each(calendar: Calendar, first: int, last: int) -> Iterator[Run]:
    while last >= first:
        start, end = window_of(calendar, last)
        yield Run(start, end, end - start)
        last = start - 1
