"""A period keeps the highest number of seats that it saw, so fewer seats wait for its reset.

When seats are removed, each per-seat limit that resets gets a `Peak`: the old count, until the end
of its current period. That end is a change of limits like any other, which an idle budget applies
when it catches up.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from budgetstore.rules.core.effective_limits import per_seat_limits
from budgetstore.rules.core.periods import window_of
from budgetstore.rules.core.state import Node
from budgetstore.rules.core.terms import Peak, Terms
from budgetstore.rules.core.wallets import EMPTY
from budgetstore.rules.credits.wallet import allowances
from budgetstore.values.credits import Allowance
from budgetstore.values.limits import Declared, Limit, StoredLimits


def with_peaks(before: Node, own: StoredLimits, terms: Terms, now: int, seen_by: int) -> Terms:
    """`terms` with the peaks that follow from changing `before` to them and to the limits `own`.

    `seen_by` is the last instant of the old count, so a period that starts later never saw it.
    """
    was = before.terms
    if not was.peaks and terms.seats >= was.seats:
        return replace(terms, peaks=[], ended_peaks=was.ended_peaks)
    limits = per_seat_limits(own, terms)
    ended = [*was.ended_peaks, *(peak for peak in was.peaks if peak.until <= now)]
    running = [peak for peak in was.peaks if peak.until > now]
    if terms.seats < was.seats:
        kept = per_seat_limits(before.stored_limits, was).keys() & limits.keys()
        running += (Peak(now, *key, was.seats, seen_by) for key in sorted(kept))

    def in_current_periods() -> Iterator[Peak]:
        for peak in running:
            limit = limits.get((peak.resource, peak.limit))
            if limit is None:  # the limit may come back within its period
                yield peak
            elif period := _period(before, peak.resource, limit, max(now, peak.seen_at)):
                starts_at, ends_at = period
                if starts_at <= min(peak.seen_at, seen_by):
                    yield replace(peak, until=ends_at)

    highest: dict[tuple[str, str], Peak] = {}
    for peak in sorted(in_current_periods(), key=lambda peak: (-peak.seats, -peak.seen_at)):
        is_needed = peak.seats > terms.seats and (peak.resource, peak.limit) not in highest
        if is_needed:
            highest[peak.resource, peak.limit] = peak
        else:
            ended.append(peak)
    return replace(terms, peaks=sorted(highest.values()), ended_peaks=ended)


def _period(node: Node, resource: str, limit: Declared, at: int) -> tuple[int, int] | None:
    """The limit's period that contains `at`, or None if it has no resets on a schedule."""
    if isinstance(limit, Allowance) and limit.per is not None:
        lot = node.wallets.get(resource, EMPTY).periods.get(limit.name)
        return allowances.period(limit, at, lot.expires_at if lot else at)
    if isinstance(limit, Limit) and limit.form == "calendar":
        return window_of(limit, at)
    return None


def rewound(terms: Terms, now: int) -> Terms:
    """Drop the peaks that a clock far ahead made, and bring back those that it ended."""
    peaks = [peak for peak in (*terms.peaks, *terms.ended_peaks) if peak.seen_at <= now]
    return replace(terms, peaks=sorted(peak for peak in peaks if now < peak.until), ended_peaks=[])
