"""Keeping a counter for each window of a periodic limit.

A window's counter is opened by whoever first needs it. Usually it starts from zero, and then any
number of workers may open it at once, as their differences add up. One that has to start from
what was already spent is opened under the lock, as a change to the budget's shape.
"""

from budgetstore.errors import HistoryPrunedError
from budgetstore.rules.core import shares
from budgetstore.rules.core.facts import Question
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.meters import Meter
from budgetstore.rules.core.state import CounterKey, Node, Share, Span
from budgetstore.rules.limits.periods import window_of
from budgetstore.values.limits import Limit
from budgetstore.values.paths import Place


class Tally(Question[Share | None], frozen=True):
    """What a budget's stored holds add up to in a span, or None if some have been pruned."""

    place: Place
    span: Span


def key_of(limit: Limit, at: int) -> CounterKey:
    starts_at, ends_at = window_of(limit, at)
    return ends_at, starts_at, str(limit.period)


def _due(node: Node, resource: str, at: int) -> dict[CounterKey, int | None]:
    """The windows that the budget's limits have at this instant, and the limit in each."""
    limits = node.limits.get(resource)
    if not limits:
        return {}
    return {key_of(limit, at): limit.amount for limit in limits.values() if limit.per}


def in_force(ledger: Ledger, node: Node, resource: str, at: int) -> Meter:
    """The meter, with a counter for each limit's window at `at`, marked with that limit."""
    meter = ledger.meter(node.place, resource, at)
    due = _due(node, resource, at)
    for span in meter.windows(at):
        amount = due.pop(span.key, None)
        # A window that has ended keeps the limit that it ended with.
        if span.window_limit != amount and ledger.now < span.ends_at:
            ledger.revise(node, meter, span, window_limit=amount)
    for key, amount in due.items():
        _open(ledger, node, meter, key, amount)
    return meter


def as_stored(ledger: Ledger, node: Node, resource: str, at: int) -> Meter:
    """The meter with every counter that a hold admitted at `at` is in, and no new ones."""
    meter = ledger.meter(node.place, resource, at)
    if not all(map(meter.span, _due(node, resource, at))):
        ledger.require_fresh()  # another worker may have opened it for this very hold
    return meter


def _open(ledger: Ledger, node: Node, meter: Meter, key: CounterKey, amount: int | None) -> None:
    latest = meter.last_admitted_at
    if latest is None or latest < key[1]:
        meter.open(key, amount)
        return
    ledger.require_lock()
    place = node.place
    span = Span(place.account, place.id, meter.resource, *key)
    stored = ledger.ask(Tally(place, span))
    if stored is None:
        raise HistoryPrunedError(
            f"a new window on {span.resource!r} of {place.path!r} would have to count "
            "spending that has been pruned; choose a shorter period, or wait for the next"
        )
    changed = list(ledger.changed_holds())
    total = shares.plus(stored, shares.total_in(span, (new for _, new in changed)))
    total = shares.plus(total, shares.total_in(span, (old for old, _ in changed if old)), -1)
    ledger.revise(node, meter, meter.open(key, amount, total))
