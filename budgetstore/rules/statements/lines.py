"""Turning a wallet's dated entries into the lines of its statement."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec import Struct

from budgetstore.errors import InvalidInputError
from budgetstore.rules.core.entries import Entry
from budgetstore.rules.statements import dating
from budgetstore.rules.statements.past import Change
from budgetstore.rules.statements.periods import Periods
from budgetstore.rules.statements.usage import Usage
from budgetstore.vocabulary import LineKind

MAX_LINES = 100_000
# At one instant the old period ends, then the new one begins, and then credits start.
_ORDER_AT_A_RESET = {LineKind.LAPSED: 0, LineKind.GRANTED: 1, LineKind.CREDITED: 2}


class Line(Struct, gc=False):
    at: int
    kind: LineKind
    amount: int
    request_id: str | None = None
    actor: str | None = None
    reason: str | None = None
    hold_index: int | None = None  # of a refunded call, whose request id its hold has


def balance_before(usage: Usage) -> int:
    """The balance at the start of the range."""
    since = usage.periods.since
    moves = (entry.amount + entry.billed for entry, _ in dating.dated(usage, lambda _: since))
    return usage.past.balance - sum(moves)


def lines(usage: Usage) -> tuple[int, list[Line]]:
    """The opening balance, and the lines in the range. Raises InvalidInputError for too many."""
    since, until = usage.periods.since, usage.periods.until
    runs = (entry for change in usage.changes for entry in change.entries if entry.each)
    _require_few(sum(dating.resets_within(run, since, until) for run in runs))
    dated = [*dating.dated(usage, lambda at: min(at, until))]
    opening = usage.past.balance - sum(entry.amount + entry.billed for entry, _ in dated)
    within = sorted((each for each in dated if each[0].at < until), key=lambda each: each[0].at)
    found = [*_with_daily_usage(_netted(_resets_in_order(within)), usage.periods)]
    _require_few(len(found))
    return opening, found


def _require_few(count: int) -> None:
    if count > MAX_LINES:
        problem = f"gives over {MAX_LINES:,} lines; ask for a shorter range at a time"
        raise InvalidInputError("since", problem)


def _resets_in_order(dated: Iterable[tuple[Entry, Change]]) -> Iterator[tuple[Entry, Change]]:
    """Put one event's entries at one instant in an order that does not depend on idleness."""

    def together(each: tuple[Entry, Change]) -> object:
        return each[0].at, id(each[1]), each[0].kind in _ORDER_AT_A_RESET

    def order(each: tuple[Entry, Change]) -> tuple[int, str]:
        return _ORDER_AT_A_RESET.get(each[0].kind, 0), each[0].request_id or ""

    for _, group in groupby(dated, together):
        yield from sorted(group, key=order)


def _netted(dated: Iterable[tuple[Entry, Change]]) -> list[tuple[Line, int]]:
    """A line for each entry, with the part that was billed. Some entries amend a line instead.

    The clock's grants at one instant are one line, and so are its lapses of allowances. A later
    entry takes back part of a lapse if the lot pays for an earlier call, or part of a grant if the
    allowance is lowered at its reset.
    """
    found, amendable = [], dict[object, tuple[Line, Change]]()
    for entry, change in dated:
        line = Line(entry.at, entry.kind, entry.amount, entry.request_id)
        if entry.kind in (LineKind.LAPSED, LineKind.GRANTED):
            key = entry.kind, entry.at, entry.request_id
            earlier, its_change = amendable.setdefault(key, (line, change))
            takes_back = (entry.amount > 0) == (entry.kind is LineKind.LAPSED)
            if earlier is not line and (takes_back or its_change is change):
                earlier.amount += entry.amount
                continue
        if entry.at >= change.at:  # what is dated earlier was the clock's doing
            line.actor, line.reason = change.actor, change.reason
        if entry.kind is LineKind.REFUNDED:
            line.hold_index = entry.hold_index
        found.append((line, entry.billed))
    return [(line, billed) for line, billed in found if line.amount or billed]


def _with_daily_usage(found: Iterable[tuple[Line, int]], days: Periods) -> Iterator[Line]:
    """Add up each day's uses between other lines, dated at midnight or at the line before."""
    previous = days.since

    def day_of_use(each: tuple[Line, int]) -> int | None:
        return days.at(each[0].at)[0] if each[0].kind is LineKind.USED else None

    for day, group in groupby(found, day_of_use):
        its = [*group]
        if day is not None:
            used = Line(max(day, previous), LineKind.USED, sum(line.amount for line, _ in its))
            its = [(used, sum(billed for _, billed in its))]
        for line, billed in its:
            previous = line.at
            yield line
            if billed:
                who = line.actor, line.reason, line.hold_index
                yield Line(line.at, LineKind.BILLED, billed, None, *who)
