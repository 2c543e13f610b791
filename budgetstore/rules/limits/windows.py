"""Keeping a counter for each window of a periodic limit, and each bucket of a rolling limit.

The first call that needs a counter opens it. Usually it starts from zero, and many workers may open
it at once, since each only adds its own amounts. A counter that must include earlier holds is
opened with the account locked, and gives the budget a new version.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, assert_never

from msgspec import structs

from budgetstore.errors import BudgetOverflowError, HistoryPrunedError
from budgetstore.rules.core import shares
from budgetstore.rules.core.effective_limits import ParsedLimits, parsed_limits
from budgetstore.rules.core.nodes import calendar_event_id, creation_id
from budgetstore.rules.core.periods import window_of
from budgetstore.rules.core.state import CounterInfo, CounterKey, Node, Share
from budgetstore.rules.core.terms import restored_terms
from budgetstore.rules.ledger.facts import NotLoaded, Question
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import LIFETIME, Meter
from budgetstore.rules.limits.kinds import first_use, rolling
from budgetstore.rules.limits.kinds.fixed import with_top_up
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.limits import NO_LIMITS, Limit
from budgetstore.values.paths import Place


class Tallied(NamedTuple):
    shares: Sequence[Share]  # one for each key that was asked about
    # When the latest call that release 0.1 or 0.2.0 pruned was admitted. They kept no amounts.
    last_unrecorded_at: int


class Tally(Question[Tallied], frozen=True):
    """What a budget's calls, stored or pruned, add up to in each of these counters."""

    place: Place
    resource: str
    keys: tuple[CounterKey, ...]


def keys_of(limit: Limit, meter: Meter, at: int) -> Sequence[CounterKey]:
    """The keys of the counters that a limit needs for a hold admitted at `at`."""
    match limit.form:
        case "calendar":
            starts_at, ends_at = window_of(limit, at)
            return ((ends_at, starts_at, limit.period),)
        case "rolling":
            return (rolling.key_of(limit, at),)
        case "first_use":
            return first_use.keys(limit, meter, at)
        case "lifetime":
            return (LIFETIME,)
        case _:
            assert_never(limit.form)


def counters_of(limit: Limit, meter: Meter, at: int) -> list[CounterInfo]:
    """The limit's counters for a hold admitted at `at`, leaving out any that are not open."""
    return [counter for key in keys_of(limit, meter, at) if (counter := meter.get(key))]


def open_windows(ledger: Ledger, node: Node, resource: str, at: int) -> Meter:
    """Get the meter, opening a counter for each limit's window at `at` and setting its limit.

    Raises HistoryPrunedError if a new window would have to count calls that an old release pruned.
    """
    meter = ledger.meter(node.place, resource, at)
    due: dict[CounterKey, Limit] = {}
    for limit in node.limits.get(resource, NO_LIMITS).windowed:
        if limit.form == "rolling" and (unfilled := rolling.unfilled_keys(limit, meter, at)):
            _load_the_latest_buckets(ledger, meter, at)
            _open_from_holds(ledger, node, meter, limit, unfilled, at)
        for key in keys_of(limit, meter, at):
            if limit.enforce or key not in due:
                due[key] = limit
    restarted_at = node.terms.calendar.restarted_at
    if at < restarted_at:
        restarted_at = node.terms.calendar.last_restart(ledger.now)
        due = _due_before_a_restart(ledger, node, meter, due, at)
    for counter in meter.windows(at):
        amount = _window_limit(due.pop(counter.key, None))
        # A window that has ended keeps the limit that it ended with.
        if counter.window_limit != amount and max(ledger.now, restarted_at) < counter.ends_at:
            if meter.is_kept(counter):
                ledger.revise(node, meter, counter, window_limit=amount)
            else:  # storing this counter would start a first-use window that no hold has used
                meter.open(counter.key, amount)
    for key, limit in due.items():
        if _may_have_holds(ledger, limit, meter, key, at):
            _open_from_holds(ledger, node, meter, limit, [key], at)
        else:
            meter.open(key, _window_limit(limit))
    return meter


def _due_before_a_restart(
    ledger: Ledger, node: Node, meter: Meter, due: dict[CounterKey, Limit], at: int
) -> dict[CounterKey, Limit]:
    """Put a hold from before a restart in the old calendar's windows, not in the new one's."""
    restart = node.terms.calendar.last_restart(ledger.now)
    kept = {key: each for key, each in due.items() if each.form != "calendar" or key[0] > restart}
    has_window = any(c.window_limit is not None and c.ends_at <= restart for c in meter.windows(at))
    if has_window or kept == due:
        return kept
    if (before := _limits_until_restart(ledger, node, at)) is None:
        return due
    limits, cut_at = before
    for key, limit in due.items():
        if key not in kept:
            old = limits[meter.resource][limit.name]
            assert isinstance(old, Limit)
            starts_at, ends_at = window_of(old, at)
            if old.anchor != limit.anchor:  # a limit with its own anchor went on as before
                ends_at = min(ends_at, cut_at)
            kept[ends_at, starts_at, limit.period] = limit
    return kept


def _limits_until_restart(ledger: Ledger, node: Node, at: int) -> tuple[ParsedLimits, int] | None:
    """Today's limits on the calendar that the first restart after `at` ended, and when it did.

    None if the budget was made after that restart.
    """
    place, cut_at = node.place, node.terms.calendar.restarted_at
    earlier_moves = (calendar_event_id(place, n) for n in range(node.terms.moves - 1, 0, -1))
    for event in filter(
        None, ledger.load_events(place.account, *earlier_moves, creation_id(place))
    ):
        calendar = restored_terms(event.details.get("terms")).calendar
        if calendar.restarted_at <= at:
            terms = structs.replace(node.terms, calendar=calendar)
            return parsed_limits(node.stored_limits, terms), cut_at
        cut_at = min(cut_at, calendar.restarted_at)
    return None


def cut_short(ledger: Ledger, before: Node, after: Node, resource: str) -> None:
    """End now each window in use that `after` does not go on with, as a restart does.

    A counter's end is part of its key, so the short window is a new counter. The old counter loses
    its limit, and `history` leaves it out.
    """
    now = ledger.now
    meter = ledger.meter(before.place, resource, now - 1)
    old, new = (node.limits.get(resource, NO_LIMITS).windowed for node in (before, after))
    going_on = {key for limit in new for key in keys_of(limit, meter, now)}
    # An enforced limit comes first, since it shares its counter with a trial of the same period.
    for limit in sorted(old, key=lambda limit: not limit.enforce):
        for whole in counters_of(limit, meter, now) if limit.form == "calendar" else ():
            key = now, whole.starts_at, whole.per
            is_ending = whole.key not in going_on and whole.starts_at < now
            if is_ending and meter.is_kept(whole) and not meter.get(key):
                with_top_ups = replace(limit, amount=with_top_up(whole, limit.amount or 0))
                _open_from_holds(ledger, after, meter, with_top_ups, [key], now)


def _may_have_holds(ledger: Ledger, limit: Limit, meter: Meter, key: CounterKey, at: int) -> bool:
    """Whether a missing counter must be summed from earlier holds, or can start at zero."""
    # Only for a new hold: an old one may be in a bucket that an earlier release never filled.
    if limit.form == "rolling" and at >= ledger.now:
        return not rolling.is_known_empty(limit, meter, at)
    latest = meter.unguarded_last_admission
    if latest is not None and latest >= key[1]:
        return True
    return limit.form == "first_use" and first_use.may_have_holds(meter, key)


def fill_new_buckets(ledger: Ledger, before: Node, after: Node, resource: str) -> None:
    """Fill the buckets of each newly set rolling limit from holds admitted before it was set."""
    meter = ledger.meter(after.place, resource, ledger.now)
    kept_up = {limit.period for limit in before.limits.get(resource, NO_LIMITS).windowed}
    for limit in after.limits.get(resource, NO_LIMITS).windowed:
        if limit.form == "rolling" and limit.period not in kept_up:
            _load_the_latest_buckets(ledger, meter, ledger.now)
            if keys := rolling.unfilled_keys(limit, meter, ledger.now, anew=True):
                _open_from_holds(ledger, after, meter, limit, keys, ledger.now)


def _load_the_latest_buckets(ledger: Ledger, meter: Meter, at: int) -> None:
    """Load the buckets around the latest admission, which may have ended and not been read."""
    last_admission = meter.unguarded_last_admission
    if last_admission is not None and last_admission < at:
        ledger.meter(meter.place, meter.resource, last_admission)


def _window_limit(limit: Limit | None) -> int | None:
    return limit.amount if limit and limit.enforce and limit.form != "rolling" else None


def start_first_use(ledger: Ledger, node: Node, meter: Meter, at: int) -> None:
    """Store any first-use window that `open_windows` prepared, now that a hold counts in it."""
    for limit in node.limits.get(meter.resource, NO_LIMITS).windowed:
        for counter in counters_of(limit, meter, at) if limit.form == "first_use" else ():
            if not meter.is_kept(counter):
                ledger.revise(node, meter, counter)


def load_windows(ledger: Ledger, node: Node, resource: str, at: int) -> Meter:
    """Get the meter with every stored counter that a hold admitted at `at` is in. Open none."""
    meter = ledger.meter(node.place, resource, at)
    for limit in node.limits.get(resource, NO_LIMITS).windowed:
        if not all(map(meter.get, keys_of(limit, meter, at))):
            ledger.require_fresh()  # another worker may have opened the missing counter
    return meter


def _open_from_holds(
    ledger: Ledger, node: Node, meter: Meter, limit: Limit, keys: Sequence[CounterKey], at: int
) -> None:
    """Open these counters with the sums of their holds. Of the empty ones, open only the last."""
    ledger.require_lock()
    place, resource = node.place, meter.resource
    try:
        stored, last_unrecorded_at = ledger.ask(Tally(place, resource, tuple(keys)))
    except NotLoaded:
        # The sum is not loaded, so the rules will rerun. Carry on, to request the other sums too.
        if not meter.get(keys[-1]):
            ledger.revise(node, meter, meter.open(keys[-1], _window_limit(limit)))
        return
    starts_at = rolling.window_start(limit, at) if limit.form == "rolling" else keys[0][1]
    # Only a budget's own enforced limit fails here. Others count just the unpruned calls.
    own = limit.name in node.stored_limits.get(resource, ())
    if last_unrecorded_at >= starts_at and limit.enforce and own and not ledger.tolerates_pruning:
        raise HistoryPrunedError(
            f"a new window on {resource!r} of {place.path!r} would have to count spending that "
            "an earlier release pruned; choose a shorter period, or wait for the next"
        )
    if sum(consumed + reserved + owed for consumed, reserved, _, owed in stored) > MAX_AMOUNT:
        raise BudgetOverflowError(resource)  # `free` has let the calls add up to more than 64 bits
    for key, total in zip(keys, stored, strict=True):
        if meter.get(key):
            continue
        counter = CounterInfo(place.account, place.id, resource, *key)
        total = shares.plus(total, shares.change_in(counter, ledger.changed_holds()))
        if total != shares.NO_SHARE or key == keys[-1]:
            ledger.revise(node, meter, meter.open(key, _window_limit(limit), total))
