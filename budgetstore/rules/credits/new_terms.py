"""Applying a change of allowances to a wallet: one added, removed, resized or rescheduled."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from budgetstore.rules.core.wallets import Allowances, Lot
from budgetstore.rules.credits.drawn import Drawings
from budgetstore.rules.credits.wallet import allowances, earmarks
from budgetstore.rules.credits.wallet.book import Book
from budgetstore.values.instants import ONE_SECOND

# `drawn.since`, taking only its last three arguments: `start`, `end` and `paid_from`.
DrawnSince = Callable[[int, int, int], Drawings]

_BETWEEN_ZONES = 26 * 3_600 * ONE_SECOND  # the most by which two zones' midnights differ


def adopt(book: Book, in_force: Allowances, at: int, drawn_since: DrawnSince) -> None:
    """Switch a wallet to these allowances at `at`. It must already be advanced to `at`."""
    earmarks.set_aside(book)
    at, before, balance = max(at, book.as_of), book.allowances, book.balance
    if book.wallet.serial:  # not for a new wallet, where `rewind` would have nothing to restore
        book.as_of = at
    book.set_allowances(in_force)
    for name, terms in sorted(in_force.items()):
        lot = book.periods.get(name)
        if lot is not None and terms == before.get(name):
            continue
        starts_at, ends_at = allowances.period(terms, at, lot.expires_at if lot else at)
        if lot is None:
            book.restarts += bool(book.wallet.serial)
            book.grant(name, starts_at, ends_at)
        elif lot.starts_at == starts_at:
            book.refill(lot, expires_at=ends_at, carried=earmarks.carried_within(book, lot, terms))
        else:
            granted = before.get(name, terms).amount or 0
            _move_period(book, lot, granted, starts_at, ends_at, drawn_since)
    added = sorted(in_force.keys() - before.keys())
    for removed in sorted(before.keys() - in_force.keys()):
        _hand_over_carried(book, book.periods[removed], added)
    earmarks.trim(book)
    earmarks.pay_debt_with_lapsed(book, at)
    book.replenished |= book.balance > balance
    book.conclude(at)


def _move_period(
    book: Book, old: Lot, granted: int, starts_at: int, ends_at: int, drawn_since: DrawnSince
) -> None:
    """Restart a period on a new calendar. As for a `Limit`, it counts all spent since its start.

    A new time zone shifts periods by hours, which must not repeat or undo a rollover. So a period
    that nearly matches the old period, the next or the previous is treated as being that period.
    """
    name, slack = old.allowance or "", min(_BETWEEN_ZONES, (ends_at - starts_at) // 3)
    terms, is_the_same = book.allowances[name], abs(starts_at - old.starts_at) <= slack
    paid_from = min(starts_at, old.starts_at) if is_the_same else starts_at
    # Skip holds dated after the old period. A wrong clock made them, and `rewind` recharged them.
    since = drawn_since(starts_at, old.expires_at, paid_from)
    used, used_of_old = max(0, since.by_allowance.get(name, 0)), old.used + old.used_earlier
    if abs(starts_at - old.expires_at) <= slack:  # it is the next period: roll over
        carried = max(0, granted + old.carried - (used_of_old - used))
    elif abs(ends_at - old.starts_at) <= slack:  # it is the previous period: undo a rollover
        carried = max(0, old.carried - granted + (used - used_of_old))
    else:  # an unrelated period: spending uses the allowance first, so unspent rollover is kept
        unspent = min(old.carried, old.remaining)
        spent = min(old.carried - unspent, max(0, used - granted))
        carried, used = unspent + spent, min(used, granted + spent) if unspent else used

    book.put(old, expires_at=book.as_of)
    if starts_at > old.starts_at:  # the time before the new start becomes an ended period
        first_part = replace(old, expires_at=starts_at, drawn=max(0, old.drawn - since.total))
        book.end_period(first_part, granted=granted)
    book.restarts += 1
    new = book.grant(
        name,
        starts_at,
        ends_at,
        carried=min(carried, terms.rollover + earmarks.rolled_over_for_holds(book, old)),
        drawn=max(0, since.total),
        used_earlier=used,
        reserved_earlier=since.reserved,
    )
    if new.carried:
        earmarks.move_rolled_over(book, old, new)


def _hand_over_carried(book: Book, old: Lot, successors: Sequence[str]) -> None:
    """Pass a removed allowance's unspent rollover to the allowances that replace it.

    Each takes as much as its own `rollover` allows, and the rest lapses.
    """
    for name in successors:
        new = book.periods[name]
        room = max(0, book.allowances[name].rollover - new.carried)
        carried = min(old.carried, old.remaining, room)
        new = book.refill(new, carried=new.carried + carried)
        earmarks.move_with_rollover(book, old, new, carried)
        old = book.put(old, carried=old.carried - carried, remaining=old.remaining - carried)
    earmarks.lapse_carried(book, old)
