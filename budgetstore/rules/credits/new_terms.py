"""A change to a wallet's allowances: in amount, period or calendar, or one added or removed."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from budgetstore.rules.core.wallets import Allowances, Lot
from budgetstore.rules.credits import allowances, earmarks
from budgetstore.rules.credits.book import Book
from budgetstore.rules.credits.drawn import Drawings

DrawnSince = Callable[[int], Drawings]


def adopt(book: Book, in_force: Allowances, at: int, drawn_since: DrawnSince) -> None:
    """Go by these allowances from `at` on. The book has been brought up to that instant."""
    earmarks.set_aside(book)
    at, before, balance = max(at, book.as_of), book.allowances, book.balance
    book.follow(in_force)
    for name, terms in sorted(in_force.items()):
        lot = book.periods.get(name)
        if lot is not None and terms == before.get(name):
            continue
        starts_at, ends_at = allowances.period(terms, at, lot.expires_at if lot else at)
        if lot is None:
            book.restarts += bool(book.wallet.serial)
            book.grant(name, starts_at, ends_at)
        elif lot.starts_at == starts_at:
            book.refill(lot, expires_at=ends_at, carried=min(lot.carried, terms.rollover))
        else:
            book.as_of = at
            _move_period(book, lot, starts_at, ends_at, drawn_since(starts_at))
    if added := sorted(in_force.keys() - before.keys()):
        for removed in sorted(before.keys() - in_force.keys()):
            _hand_over_carried(book, book.periods[removed], added)
    earmarks.trim(book)
    earmarks.pay_debt_with_lapsed(book, at)
    book.replenished |= book.balance > balance
    book.conclude(at)


def _move_period(book: Book, old: Lot, starts_at: int, ends_at: int, since: Drawings) -> None:
    """A period on a new calendar counts what was drawn since it began, as a limit's window does."""
    name = old.allowance or ""
    terms, used = book.allowances[name], max(0, since.by_allowance.get(name, 0))
    book.put(old, expires_at=book.as_of)
    if old.starts_at < starts_at:  # its first part is over, and is a period of its own
        first_part = replace(old, expires_at=starts_at, drawn=max(0, old.drawn - since.total))
        book.end_period(first_part, granted=old.amount + old.used_earlier - old.carried)
    book.restarts += 1
    book.grant(
        name,
        starts_at,
        ends_at,
        carried=min(old.carried, old.remaining + used, terms.rollover),
        drawn=max(0, since.total),
        used_earlier=used,
        reserved_earlier=since.reserved,
    )


def _hand_over_carried(book: Book, old: Lot, successors: Sequence[str]) -> None:
    """Give what had rolled over into a removed allowance to those that take its place.

    Each takes as much as its own `rollover` allows, and the rest lapses.
    """
    unspent = min(old.carried, old.remaining)
    old = book.put(old, carried=old.carried - unspent)
    for name in successors:
        new = book.periods[name]
        carried = min(unspent, book.allowances[name].rollover - new.carried)
        earmarks.follow_rollover(
            book, old, book.refill(new, carried=new.carried + carried), carried
        )
        old, unspent = book.put(old, remaining=old.remaining - carried), unspent - carried
    book.put(old, remaining=old.remaining - unspent, lapsed=old.lapsed + unspent)
