"""Checks on arguments, and the limits on their size. Each error names the argument."""

import reprlib
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import islice
from typing import TypeGuard, TypeVar

from budgetstore.errors import BudgetOverflowError, InvalidInputError
from budgetstore.values.instants import BEGINNING, FOREVER, MICROSECOND, to_instant

MAX_AMOUNT = 2**63 - 1
MAX_NAME_LENGTH = 255
# Enough for the longest id that the store makes, and within a PostgreSQL index entry's 2,704 bytes.
MAX_ID_BYTES = 2_400
MAX_REASON_LENGTH = 2_000
MAX_DEPTH = 128
MAX_RESOURCES = 1_024
MAX_ENTRIES = 16 * MAX_RESOURCES
MAX_ALSO = 64
MAX_COUNTERS = MAX_DEPTH * MAX_RESOURCES  # the most counters that one request may move
MAX_COMMANDS = 10_000
MAX_TAGS = 32
MAX_BATCH_COUNTERS = 2 * MAX_COUNTERS
MAX_PAGE = 100_000
MAX_DURATION = timedelta(days=36_500)

Amounts = Mapping[str, int] | Iterable[tuple[str, int]]
Duration = float | timedelta

T = TypeVar("T")
Word = TypeVar("Word", bound=StrEnum)


class _ShortRepr(reprlib.Repr):
    def repr1(self, x: object, level: int) -> str:
        # Python raises ValueError rather than print thousands of digits, even inside a list.
        if isinstance(x, int) and x.bit_length() > 128:
            return "a huge integer"
        return super().repr1(x, level)


def shown(value: object) -> str:
    """A short, escaped form of anything, for a message."""
    short = _ShortRepr()
    short.maxother = 80  # long enough for a datetime's repr
    return short.repr(value)


def text(argument: str, value: object, longest: int = MAX_NAME_LENGTH) -> str:
    if not isinstance(value, str) or not value:
        raise InvalidInputError(argument, f"must be non-empty text, not {shown(value)}")
    if len(value) > longest:
        raise InvalidInputError(argument, f"is longer than {longest} characters")
    if "\0" in value:
        raise InvalidInputError(argument, "must not contain NUL")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InvalidInputError(argument, "must not contain a lone surrogate") from None
    # Return a plain str, since a subclass such as a (str, Enum) member may format differently.
    return value if type(value) is str else str.__str__(value)


def actor(value: object) -> str | None:
    return None if value is None else text("actor", value)


def reason(value: object) -> str | None:
    return None if value is None else text("reason", value, MAX_REASON_LENGTH)


def identifier(argument: str, value: object) -> str:
    """Check an event id or hold id. Ids may be long, as the store builds them from names."""
    checked = text(argument, value, MAX_ID_BYTES)
    if not checked.isascii() and len(checked.encode()) > MAX_ID_BYTES:
        raise InvalidInputError(argument, f"is longer than {MAX_ID_BYTES} bytes in UTF-8")
    return checked


def schema(value: object) -> str:
    name = text("schema", value)
    if not name.isprintable():
        raise InvalidInputError("schema", f"must be printable text, not {shown(name)}")
    if len(name.encode()) > 63:
        raise InvalidInputError("schema", "is longer than the 63 bytes that PostgreSQL keeps")
    if "%(" in name:
        raise InvalidInputError("schema", "holds '%(', which SQLAlchemy may take for a parameter")
    return name


def count(argument: str, value: object) -> int:
    """Check that the value is an int of 0 or more, of any size."""
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise InvalidInputError(argument, f"must be an int from 0 up, not {shown(value)}")
    return int(value)


def amount(argument: str, value: object) -> int:
    checked = count(argument, value)
    if checked > MAX_AMOUNT:
        raise BudgetOverflowError(argument)
    return checked


def items(argument: str, values: Iterable[T], most: int) -> list[T]:
    """List a collection's items, refusing more than `most`. An endless iterator is safe."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InvalidInputError(argument, f"must be a collection, not {shown(values)}")
    taken = list(islice(values, most + 1))
    if len(taken) > most:
        raise InvalidInputError(argument, f"has more than {most:,} entries")
    return taken


def counts(argument: str, given: Amounts) -> dict[str, int]:
    """Check amounts by resource, of any size. Sort them by name, and add up repeated names."""
    if type(given) is dict and len(given) <= MAX_RESOURCES and _is_plain(given):
        return dict(sorted(given.items()))
    if isinstance(given, int | float):
        example = f"{{'cost': {shown(given)}}}"
        raise InvalidInputError(argument, f"must name each resource, as in {example}")
    pairs = []
    entries = given.items() if isinstance(given, Mapping) else given
    for entry in items(argument, entries, MAX_ENTRIES):
        if not isinstance(entry, tuple | list) or len(entry) != 2:
            raise InvalidInputError(argument, "must be a mapping or (resource, amount) pairs")
        pairs.append((text(f"a resource name in {argument}", entry[0]), entry[1]))
    totals: dict[str, int] = {}
    for resource, value in sorted(pairs, key=lambda pair: pair[0]):
        totals[resource] = totals.get(resource, 0) + count(f"{argument}[{resource!r}]", value)
    if len(totals) > MAX_RESOURCES:
        raise InvalidInputError(argument, f"names more than {MAX_RESOURCES:,} resources")
    return totals


def _is_plain(given: dict[str, int]) -> bool:
    """A quick test for simple names and ints, which are valid and can skip the full checks."""
    for name, value in given.items():
        if not (type(name) is str and name.isidentifier() and len(name) <= MAX_NAME_LENGTH):
            return False
        if type(value) is not int or value < 0:
            return False
    return True


def amounts(argument: str, given: Amounts) -> dict[str, int]:
    totals = counts(argument, given)
    for resource, total in totals.items():
        if total > MAX_AMOUNT:
            raise BudgetOverflowError(resource)
    return totals


def _by_resource(given: int | Amounts) -> TypeGuard[Amounts]:
    return not isinstance(given, (int, str, bytes)) and hasattr(given, "__iter__")


def figure(argument: str, given: int | Amounts) -> int | dict[str, int]:
    """Check an amount: an int for a grant's hold, or amounts by resource for a budget's."""
    return amounts(argument, given) if _by_resource(given) else amount(argument, given)


def reported(argument: str, given: int | Amounts) -> int | dict[str, int]:
    """Like `figure`, but let an overflow through, so the rules can charge before they raise."""
    if _by_resource(given):
        return {name: min(n, MAX_AMOUNT + 1) for name, n in counts(argument, given).items()}
    return min(count(argument, given), MAX_AMOUNT + 1)


def tags(given: Mapping[str, str] | None) -> dict[str, str]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InvalidInputError("tags", f"must be a mapping, not {shown(given)}")
    return {
        text("a key in tags", key): text(f"tags[{key!r}]", value)
        for key, value in items("tags", given.items(), MAX_TAGS)
    }


def instant(argument: str, value: object) -> int:
    if not isinstance(value, datetime) or value.utcoffset() is None:
        raise InvalidInputError(argument, f"must be a timezone-aware datetime, not {shown(value)}")
    return min(max(to_instant(value), BEGINNING), FOREVER)


def clock_reading(argument: str, value: object) -> int:
    """Check a clock reading, which must be 200 years inside the range of a datetime."""
    checked, margin = instant(argument, value), 2 * MAX_DURATION // MICROSECOND
    if not BEGINNING + margin <= checked <= FOREVER - margin:
        raise InvalidInputError(argument, f"must be between the years 201 and 9799, not {value}")
    return checked


def duration(argument: str, value: object) -> int:
    """Check a duration given as seconds or a timedelta, and return it in microseconds."""
    seconds = seconds_in(value)
    if seconds is None or not 0 <= seconds <= MAX_DURATION.total_seconds():
        problem = f"must be seconds or a timedelta, from 0 to 100 years, not {shown(value)}"
        raise InvalidInputError(argument, problem)
    return (value if isinstance(value, timedelta) else timedelta(seconds=seconds)) // MICROSECOND


def seconds_in(value: object) -> float | None:
    """A number or a timedelta as seconds, or None for a value of any other type."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def word(argument: str, value: object, words: type[Word]) -> Word:
    return words(choice(argument, value, *words))


def choice(argument: str, value: object, *allowed: str) -> str:
    if not isinstance(value, str) or value not in allowed:
        options = ", ".join(repr(str(option)) for option in allowed)
        raise InvalidInputError(argument, f"must be one of {options}, not {shown(value)}")
    return allowed[allowed.index(value)]  # our own str, in case the caller's is a subclass


def page_size(value: object) -> int:
    size = count("limit", value)
    if not 1 <= size <= MAX_PAGE:
        raise InvalidInputError("limit", f"must be from 1 to {MAX_PAGE:,}; read the rest by page")
    return size


def instance(argument: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise InvalidInputError(argument, f"must be a {kind.__name__}, not {shown(value)}")
    return value
