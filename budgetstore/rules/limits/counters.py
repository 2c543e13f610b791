"""A tree's counters: which limits bind them, how much room is left, and moving them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from budgetstore.errors import BudgetOverflowError, HistoryPrunedError
from budgetstore.rules.core import shares
from budgetstore.rules.core.facts import Span
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Counter, Hold, Node, Share
from budgetstore.rules.limits.periods import window_of
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import FOREVER
from budgetstore.values.vocabulary import Period


class Bound(NamedTuple):
    """A counter that a limit applies to. `limit` includes the counter's top-ups."""

    counter: Counter
    limit: int

    @classmethod
    def of(cls, counter: Counter, amount: int) -> "Bound":
        return cls(counter, min(amount + counter.top_up, MAX_AMOUNT))

    @property
    def remaining(self) -> int:
        return max(0, self.limit - self.counter.consumed - self.counter.reserved)


def lifetime_of(counters: Sequence[Counter]) -> Counter:
    """Every list made by `stored` or `in_force` begins with the lifetime counter."""
    return counters[0]


def stored(ledger: Ledger, node: Node, resource: str, at: int) -> Sequence[Counter]:
    counters = ledger.counters(node.place, resource, at)
    if counters and counters[0].ends_at == FOREVER:
        return counters
    return [Counter(node.place.id, resource), *counters]


def in_force(ledger: Ledger, node: Node, resource: str, at: int) -> Sequence[Counter]:
    """The stored counters, with one for each limit's window at `at`, marked with that limit."""
    counters = stored(ledger, node, resource, at)
    limits = node.limits.get(resource)
    if len(counters) == 1 and (not limits or (len(limits) == 1 and Period.LIFETIME in limits)):
        return counters
    unopened = {window_of(limit, at): limit for limit in (limits or {}).values() if limit.per}
    result = [lifetime_of(counters)]
    for counter in counters[1:]:
        if counter.starts_at <= at < counter.ends_at:
            limit = unopened.pop((counter.starts_at, counter.ends_at), None)
            amount = limit.amount if limit else None
            # A window that has ended keeps the limit that it ended with.
            if counter.window_limit != amount and ledger.now < counter.ends_at:
                counter = counter._replace(window_limit=amount)
        result.append(counter)
    for (start, end), limit in unopened.items():
        used = _already_used(ledger, result[0], Span(node.place.path, resource, start, end))
        per = str(limit.period)
        result.append(Counter(node.place.id, resource, end, start, *used, per, limit.amount))
    return result


def _already_used(ledger: Ledger, lifetime: Counter, span: Span) -> Share:
    """Usually nothing, as a window opens at its first admission. But a limit may be new."""
    if lifetime.last_admitted_at is None or lifetime.last_admitted_at < span.starts_at:
        return shares.NO_SHARE
    changed = list(ledger.changed_holds())
    total = shares.plus(ledger.tally(span), shares.total_in(span, (new for _, new in changed)))
    return shares.plus(total, shares.total_in(span, (old for old, _ in changed if old)), -1)


def bounds(node: Node, counters: Sequence[Counter], at: int) -> Iterator[Bound]:
    lifetime = lifetime_of(counters)
    limit = node.limits.get(lifetime.resource, {}).get(Period.LIFETIME)
    if limit and limit.amount is not None:
        yield Bound.of(lifetime, limit.amount)
    for window in counters[1:]:
        if window.window_limit is not None and window.starts_at <= at < window.ends_at:
            yield Bound.of(window, window.window_limit)


def headroom(counters: Sequence[Counter]) -> int:
    """How much more the counters could store, whatever the limits."""
    lifetime = lifetime_of(counters)
    return MAX_AMOUNT - lifetime.consumed - lifetime.reserved


def room(ledger: Ledger, hold: Hold, resource: str) -> int:
    """How much more of a resource the hold's lineage can take, in the hold's own windows."""
    least = MAX_AMOUNT
    for node in ledger.lineage(hold.places, (resource,), hold.admitted_at):
        try:
            counters = in_force(ledger, node, resource, hold.admitted_at)
        except HistoryPrunedError:
            return 0  # a settlement must go through, and no room can be shown to exist
        left = (bound.remaining for bound in bounds(node, counters, hold.admitted_at))
        least = min(least, headroom(counters), *left)
    return least


def moved(
    ledger: Ledger, before: Hold | None, after: Hold
) -> list[tuple[Node, list[Counter], Share]]:
    """The counters as a step on a hold would leave them, each with its change."""
    changes = shares.tree_changes(before, after)
    if not changes:
        return []
    at = after.admitted_at
    moves = []
    for node in ledger.lineage(after.places, changes, at):
        for resource, change in changes.items():
            current = in_force if change[0] + change[1] > 0 else stored
            counters = [
                _plus(counter, change, at) if counter.starts_at <= at < counter.ends_at else counter
                for counter in current(ledger, node, resource, at)
            ]
            if lifetime_of(counters).unaccounted > MAX_AMOUNT:
                raise BudgetOverflowError(resource)
            moves.append((node, counters, change))
    return moves


def _plus(counter: Counter, change: Share, at: int) -> Counter:
    budget_id, resource, end, start, consumed, reserved, unaccounted, *marks, latest = counter
    if end == FOREVER and (latest is None or latest < at):
        latest = at
    figures = consumed + change[0], reserved + change[1], unaccounted + change[2]
    return Counter._make((budget_id, resource, end, start, *figures, *marks, latest))
