"""A wallet's entries with one date each, from which statements and the credit report are made."""

from collections.abc import Callable, Iterator

from msgspec import json
from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.entries import Entry
from budgetstore.rules.credits.wallet import allowances
from budgetstore.rules.statements.past import Change
from budgetstore.rules.statements.usage import Usage
from budgetstore.values.credits import Allowance

# From an instant, the start of the span of time within which resets may be added up.
Grouping = Callable[[int], int]


def dated(usage: Usage, start_of: Grouping) -> Iterator[tuple[Entry, Change]]:
    """Yield all that is dated from the start of the range until now, in the order of commits."""
    since, divided = usage.periods.since, usage.divided()
    for change in usage.changes:
        for entry in change.entries:
            if entry.at < since:
                continue
            if entry.each:
                parts = _resets(entry, since, start_of)
            elif entry.since is not None:
                parts = iter(divided.get(id(entry)) or [replace(entry, at=entry.since)])
            else:
                yield entry, change
                continue
            yield from ((part, change) for part in parts if part.at >= since)


def resets_within(run: Entry, since: int, until: int) -> int:
    """How many of a run's resets are from `since` up to `until`, without listing them."""
    terms = _terms(run)
    return _resets_since(run, terms, since) - _resets_since(run, terms, until)


def _terms(run: Entry) -> Allowance:
    return wallets.cached_allowance(run.allowance or "", json.encode(run.terms))


def _resets_since(run: Entry, terms: Allowance, since: int) -> int:
    count = -(-run.amount // run.each)
    if since > run.at:
        return 0
    if since < run.at - allowances.shortest_span(terms, 2 * count + 2):  # long before the run
        return count
    _, first = allowances.period(terms, since - 1, run.at)
    return min(count, allowances.periods_between(terms, first, run.at) + 1)


def _resets(run: Entry, since: int, start_of: Grouping) -> Iterator[Entry]:
    """Divide a run of idle resets, newest first. Each part is dated at its latest reset."""
    terms, at, done = _terms(run), run.at, 0
    while at >= since:
        start = start_of(at)
        amount = min(run.amount, run.each * _resets_since(run, terms, start), key=abs)
        yield replace(run, at=at, amount=amount - done, each=0)
        if (done := amount) == run.amount:
            return
        at, _ = allowances.period(terms, start - 1, run.at)
