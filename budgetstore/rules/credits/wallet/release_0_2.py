"""Wallets as release 0.2 stored them. The next write to one upgrades it, by a `balance` event."""

from msgspec import convert
from msgspec.structs import replace

from budgetstore.rules.core.state import Details
from budgetstore.rules.core.wallets import Allowances, Earmark, Lot, Wallet
from budgetstore.rules.credits.wallet import allowances
from budgetstore.rules.credits.wallet.book import Book, EndedPeriods


def upgrade(book: Book) -> None:
    """Convert a wallet to the current stored form. No lot gains or loses any credit."""
    for name, lot in book.periods.items():
        # Release 0.2 dated a first period from when the allowance was set, not from its real start.
        if terms := book.allowances.get(name):
            lot = replace(lot, starts_at=allowances.period(terms, book.as_of, lot.expires_at)[0])
        book.put(lot, drawn=max(lot.used, lot.drawn + book.wallet.used))
    claimed = [lot for lot in book.lots.values() if lot.claims]
    if claimed:
        earmark = Earmark(
            book.wallet.serial + 1,
            reserved=min(book.reserved, max(lot.claims for lot in claimed)),
            parts=tuple((lot.id, lot.remaining) for lot in claimed if lot.remaining),
            admitted_before=max(lot.expires_at for lot in claimed),
        )
        for lot in claimed:
            book.put(lot, claims=0)
            if lot.allowance:
                book.ended.append(_period_of(lot, book.allowances))
        book.set_earmarks([earmark])
        book.conclude(book.as_of)


def ended_periods(details: Details) -> list[EndedPeriods]:
    """The periods that a 0.2 `balance` event ended, worked out from the lots that it closed."""
    terms, closed = convert(details["wallet"], Wallet).terms, convert(details["closed"], list[Lot])
    return [_period_of(lot, terms) for lot in closed if lot.allowance]


def _period_of(lot: Lot, in_force: Allowances) -> EndedPeriods:
    name = lot.allowance or ""
    granted = in_force[name].amount or 0 if name in in_force else max(0, lot.amount - lot.carried)
    figures = granted, lot.carried, lot.used, lot.lapsed + lot.remaining
    return EndedPeriods(name, lot.starts_at, lot.expires_at, *figures)
