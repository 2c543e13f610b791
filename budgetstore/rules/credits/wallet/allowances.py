"""A budget's allowances, and their periods."""

from collections.abc import Container
from datetime import timedelta
from functools import lru_cache

from budgetstore.rules.core.periods import window_of
from budgetstore.rules.core.state import Node
from budgetstore.rules.core.wallets import Allowances
from budgetstore.values.credits import Allowance
from budgetstore.values.instants import BEGINNING, FOREVER, MICROSECOND
from budgetstore.values.limit_names import POSTPAID
from budgetstore.values.limits import NO_LIMITS
from budgetstore.vocabulary import Period

_YEAR = timedelta(days=365.2425)
_ON_AVERAGE: dict[object, timedelta] = {
    Period.MINUTE: timedelta(minutes=1),
    Period.HOUR: timedelta(hours=1),
    Period.DAY: timedelta(days=1),
    Period.WEEK: timedelta(weeks=1),
    Period.MONTH: _YEAR / 12,
    Period.QUARTER: _YEAR / 4,
    Period.YEAR: _YEAR,
}


def of(node: Node, resource: str) -> Allowances:
    limits = node.limits.get(resource, NO_LIMITS)
    return {name: limit for name, limit in limits.items() if isinstance(limit, Allowance)}


def with_postpaid(in_force: Allowances, current: Container[str]) -> Allowances:
    """Add each postpaid room as one more allowance, so that it resets and moves like the rest.

    A `current` room stays even at 0, so that its period and its allowance's always end together.
    """
    rooms = ((POSTPAID + name, terms) for name, terms in in_force.items())
    return {**in_force, **{n: _room(terms) for n, terms in rooms if terms.postpaid or n in current}}


@lru_cache(maxsize=1_024)
def _room(terms: Allowance) -> Allowance:
    return Allowance(terms.postpaid, terms.per, terms.tz, terms.anchor)


def period(terms: Allowance, at: int, boundary: int) -> tuple[int, int]:
    """The period that contains `at`. Fixed lengths with no anchor count from `boundary`."""
    if terms.per is None:
        return BEGINNING, FOREVER
    if isinstance(terms.per, timedelta) and terms.anchor is None:
        length = terms.per // MICROSECOND
        start = at - (at - boundary) % length
        return start, start + length
    return window_of(terms, at)


def periods_between(terms: Allowance, start: int, end: int) -> int:
    """How many periods lie between two resets, by dividing by the average length and rounding."""
    length = _average_length(terms)
    return (end - start + length // 2) // length


def shortest_span(terms: Allowance, periods: int) -> int:
    """A length of time that is certainly shorter than this many periods in a row."""
    return max(0, periods - 1) * _average_length(terms)


def _average_length(terms: Allowance) -> int:
    per = terms.per
    return (per if isinstance(per, timedelta) else _ON_AVERAGE[per]) // MICROSECOND
