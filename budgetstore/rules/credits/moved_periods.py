"""Giving an allowance's current period the dates of a new billing day or time zone.

As for a `Limit`, the period then counts all that was spent since its new start. A new time zone
shifts periods by hours, which must not repeat or undo a rollover. So a period that nearly matches
the old period, the next or the previous is treated as being that period.
"""

from collections.abc import Callable

from msgspec.structs import replace

from budgetstore.rules.core.periods import HOUR
from budgetstore.rules.core.wallets import Lot
from budgetstore.rules.credits.drawn import Drawings
from budgetstore.rules.credits.wallet import earmarks, lots
from budgetstore.rules.credits.wallet.editor import WalletEditor

# `drawn.since`, taking only its last three arguments: `start`, `end` and `paid_from`.
DrawnSince = Callable[[int, int, int], Drawings]

_BETWEEN_ZONES = 26 * HOUR  # the most by which two zones' midnights differ


def move(
    editor: WalletEditor, old: Lot, granted: int, period: tuple[int, int], drawn_since: DrawnSince
) -> None:
    """Move the period of the `old` lot, whose allowance was `granted` until this change."""
    name, (starts_at, ends_at) = old.allowance or "", period
    moved = replace(old, starts_at=starts_at, expires_at=ends_at)
    is_the_same, is_earlier = _nearly(starts_at, old.starts_at, moved), starts_at < old.starts_at
    paid_from = min(starts_at, old.counts_payments_from) if is_the_same else starts_at
    # Skip holds dated after the old period. A wrong clock made them, and `rewind` recharged them.
    since = drawn_since(starts_at, old.expires_at, paid_from)
    used, drawn = max(0, since.by_allowance.get(name, 0)), max(0, since.total)
    reserved, keeps_lot = since.reserved, False
    if is_the_same or is_earlier:
        before = drawn_since(old.starts_at, old.expires_at, old.counts_payments_from)
        used = _recounted(_use_of(old), before.by_allowance.get(name, 0), used)
        drawn = _recounted(old.drawn, before.total, since.total)
        loses_no_call = is_earlier or since == before
        # A postpaid room is an invoice line, which goes on however far back its period moves.
        keeps_lot = loses_no_call and (is_the_same or old.is_postpaid)
        reserved += old.reserved_earlier - before.reserved if keeps_lot else 0
    if is_earlier and drawn > old.drawn and not old.is_postpaid:
        editor.absorbed.append((name, starts_at, drawn - old.drawn))
    counts = {"drawn": drawn, "used_earlier": used - old.used, "reserved_earlier": reserved}
    moved = replace(moved, paid_from=paid_from, **counts)
    if keeps_lot:
        _keep_lot(editor, old, moved, granted)
    else:
        _replace_lot(editor, old, moved, granted)


def _nearly(one: int, other: int, period: Lot) -> bool:
    """Whether a time zone could account for the gap between two instants."""
    return abs(one - other) <= min(_BETWEEN_ZONES, (period.expires_at - period.starts_at) // 3)


def _use_of(period: Lot) -> int:
    return period.used + period.used_earlier


def _recounted(used: int, on_old_dates: int, on_new_dates: int) -> int:
    """A period's use once its start has moved, given what calls drew between each pair of dates.

    The dates alone miss what the period paid for earlier calls.
    """
    gained = on_new_dates - on_old_dates
    # The earlier calls that the period paid for may be the very calls that it gains.
    counted_twice = max(0, min(gained, used - on_old_dates))
    return max(0, used + gained - counted_twice)


def _keep_lot(editor: WalletEditor, old: Lot, moved: Lot, granted: int) -> None:
    """Give a period new dates without a new lot, since refunds and earmarks name its lot."""
    if moved.is_postpaid:  # what the room itself has paid stays under its cap
        moved = replace(moved, used_earlier=max(0, moved.used_earlier))
    if moved.starts_at < old.starts_at:
        earmarks.cap_rollover(editor, replace(moved, restarted=False))
        return
    earmarks.cap_rollover(editor, moved)
    # The hours before the new start become an ended period, for usage that is recorded late. Their
    # lot is older than any other, so it pays only where no other period covers those hours.
    lot_id, name = lots.gap_id(old.allowance or "", editor.wallet.serial), old.allowance
    gap = Lot(lot_id, old.priority, old.starts_at, 0, 0, moved.starts_at, age=-1, allowance=name)
    editor.end_period(editor.put(gap, carried=old.carried), granted=granted)


def _replace_lot(editor: WalletEditor, old: Lot, moved: Lot, granted: int) -> None:
    """End the old lot now, and grant a new one with the dates and the use of `moved`."""
    name = old.allowance or ""
    most = editor.allowances[name].rollover + earmarks.rolled_over_for_holds(editor, old)
    carried, used = _rollover_and_use(old, moved, granted, most)
    passed_on = min(carried, old.remaining)
    left = {"remaining": old.remaining - passed_on, "passed_on": passed_on}
    editor.put(old, expires_at=editor.as_of, **left)
    if moved.starts_at > old.starts_at:  # the time before the new start becomes an ended period
        first_part = replace(old, expires_at=moved.starts_at, drawn=max(0, old.drawn - moved.drawn))
        editor.end_period(first_part, granted=granted)
    editor.restarts += 1
    new = editor.grant(
        name,
        moved.starts_at,
        moved.expires_at,
        carried=min(carried, most),
        drawn=moved.drawn,
        used_earlier=used,
        reserved_earlier=moved.reserved_earlier,
        paid_from=moved.paid_from,
    )
    editor.lapse_rollover(old, passed_on - new.carried)
    if new.carried:
        earmarks.move_rolled_over(editor, old, new)
        earmarks.move_with_rollover(editor, old, new, min(passed_on, new.carried))


def _rollover_and_use(old: Lot, moved: Lot, granted: int, cap: int) -> tuple[int, int]:
    """What a new lot has carried into it, and how much of it counts as used."""
    # As at a reset, what the old period keeps for an earlier lot's calls does not roll over.
    kept = max(0, old.reserved_earlier - moved.reserved_earlier)
    used, gained = _use_of(moved), _use_of(moved) - _use_of(old) - kept
    if _nearly(moved.starts_at, old.expires_at, moved):  # it is the next period: roll over
        return min(max(0, old.carried + granted + gained), cap), used
    if _nearly(moved.expires_at, old.starts_at, moved):  # it is the previous: undo a rollover
        return max(0, old.carried - granted + gained), used
    # In any other period, spending uses the allowance first, so unspent rollover is kept.
    unspent = min(old.carried, max(0, old.remaining - kept))
    spent = min(old.carried - unspent, max(0, used - granted))
    return unspent + spent, min(used, granted + spent) if unspent else used
