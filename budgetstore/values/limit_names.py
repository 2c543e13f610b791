"""The names that tell one resource's limits apart, in stored limits and on counters.

Examples are "month", "lifetime", "concurrent", "every:18000" and "rolling:86400", where numbers are
seconds. A trial limit is "trial:month", and reads the counters named "month". An allowance is
"allowance:month".
"""

from datetime import timedelta
from functools import lru_cache

from budgetstore.errors import InvalidInputError
from budgetstore.values import checks
from budgetstore.values.instants import ONE_SECOND
from budgetstore.vocabulary import LimitKind, Period

TRIAL, EVERY, ROLLING = "trial:", "every:", "rolling:"
ALLOWANCE = "allowance:"
POSTPAID = "postpaid:"  # before an allowance's name, it names that allowance's postpaid room
FREED = "freed"  # names the counter of freed stock, which belongs to no limit
SECOND = timedelta(seconds=1)
MAX_LENGTH = timedelta(days=3_660)


def checked_length(argument: str, given: object) -> timedelta:
    """Check a window's length, given as seconds or a timedelta."""
    seconds = checks.seconds_in(given)
    if seconds is None or not 1 <= seconds <= MAX_LENGTH.total_seconds() or seconds % 1:
        problem = f"must be whole seconds, from 1 second to 3,660 days, not {checks.shown(given)}"
        raise InvalidInputError(argument, problem)
    return timedelta(seconds=seconds)


def checked_per(given: object) -> Period | timedelta:
    if isinstance(given, timedelta | int | float):
        return checked_length("per", given)
    return checks.word("per", given, Period)


def name_of(per: str | timedelta, prefix: str = EVERY) -> str:
    return f"{prefix}{per // SECOND}" if isinstance(per, timedelta) else str(per)


@lru_cache(maxsize=1024)
def parse_name(name: str) -> tuple[LimitKind, Period | timedelta]:
    """The kind of limit with this name, and its period or length."""
    if name.startswith(ALLOWANCE):
        return LimitKind.ALLOWANCE, parse_name(name.removeprefix(ALLOWANCE))[1]
    name = Period.LIFETIME if name == FREED else name.removeprefix(TRIAL)
    for prefix, kind in ((EVERY, LimitKind.PERIODIC), (ROLLING, LimitKind.ROLLING)):
        if name.startswith(prefix):
            return kind, checked_length("per", int(name.removeprefix(prefix)) * SECOND)
    if name in list(LimitKind):
        return LimitKind(name), Period.LIFETIME
    return LimitKind.PERIODIC, Period(name)


@lru_cache(maxsize=1024)
def rolling_length(name: str) -> int:
    """How long a counter still counts after it stops taking holds: a rolling length, or 0."""
    return int(name.removeprefix(ROLLING)) * ONE_SECOND if name.startswith(ROLLING) else 0
