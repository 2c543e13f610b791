"""Undoing the resets and expiries that a wallet went through under a clock that was far ahead.

No call does this by itself, since none can tell which of the two clocks is the wrong one. Until it
is done, the wallet takes only settlements, credits and revokes, and shows no figures.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile

from msgspec import convert
from msgspec.structs import replace

from budgetstore.errors import ClockError
from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Details, Entry
from budgetstore.rules.core.wallets import EMPTY, Earmark, Lot, Wallet
from budgetstore.rules.credits import journal
from budgetstore.rules.credits.wallet import allowances, earmarks, lots, resets
from budgetstore.rules.credits.wallet.book import Book, merge_parts
from budgetstore.rules.credits.wallet.debt import Payment
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.values.instants import BEGINNING, ONE_SECOND, to_datetime
from budgetstore.values.paths import Place

# A clock that is behind by less only finds that a reset or an expiry has come a little early.
TOLERANCE = 15 * 60 * ONE_SECOND


def is_ahead(instant: int | None, now: int) -> bool:
    return instant is not None and instant > now + TOLERANCE


def require_not_ahead(wallet: Wallet, place: Place, resource: str, now: int) -> None:
    if is_ahead(wallet.as_of, now):
        ours, theirs = to_datetime(now), to_datetime(wallet.as_of)
        raise ClockError(
            f"this clock reads {ours.isoformat()}, but the balance of {resource!r} on "
            f"{place.path!r} was written by one that had reached {theirs.isoformat()}. Put the "
            "wrong clock right. If that was the other, call the budget's rewind(), or run "
            "`budgetstore rewind`, to get back what lapsed early",
            ours,
            theirs,
        )


def rewind(ledger: Ledger, meter: Meter) -> Entry:
    """Go back to the last sound wallet, with the credits added since, and forward again to now.

    Debt that was paid since then is owed again. What the periods of the future paid for calls
    becomes debt too, for today's lots to pay. The caller then brings the wallet under the
    allowances that are in force.
    """
    book, now = journal.open_wallet(ledger, meter), ledger.now
    events = journal.newest_first(ledger, meter.place, meter.resource)
    sound, known, earlier = _last_sound_state(events, book, now)
    payments = [*journal.payments(ledger, meter, range(sound.payments, book.wallet.payments))]
    known = _without_payments(known, payments)
    owed_again = book.debt.undo_payments_since(sound, payments)
    book.as_of, book.restarts = sound.as_of, book.restarts + 1
    book.set_allowances(sound.terms or book.allowances)

    periods = [lot for lot in known if lot.allowance]
    future = {lot.id: lot for lot in periods if lot.age >= sound.serial}
    for lot in future.values():
        if lot.id in book.lots:
            book.put(lot, expires_at=BEGINNING)
    for lot, was in _as_they_were([lot for lot in periods if lot.id not in future], earlier):
        _reopen(book, lot, was)
    for lot in _unrevoked_credits(ledger, meter.place, known):
        book.put(lot, remaining=lot.remaining + lot.lapsed, lapsed=0)
    book.set_earmarks(_earmarks_as_they_were(sound, book))
    earmarks.trim(book, without=future)

    book.pay_debt(book.as_of)
    resets.advance(book, now)
    for name in sorted(book.allowances.keys() - book.periods.keys()):  # set by the wrong clock
        book.grant(name, *allowances.period(book.allowances[name], now, now))
    if drawn := sum(lot.used + lot.paid_from_carried for lot in future.values()):
        book.debt.incur(drawn)
    book.replenished = True
    book.conclude(now)
    return journal.store_wallet(
        ledger, meter, book, rewound_to=sound.serial, recharged=owed_again + drawn
    )


def _without_payments(known: list[Lot], payments: list[Payment]) -> list[Lot]:
    """Each lot with what it paid of these counted as lapsed, for the rewind to bring back."""
    paid = Counter(dict(merge_parts((payment.lot, payment.amount) for payment in payments)))
    unpaid = []
    for lot in known:
        meanwhile = (each for each in payments if lot.starts_at <= each.at < lot.expires_at)
        drawn = max(0, lot.drawn - sum(each.amount for each in meanwhile)) if lot.drawn else 0
        used, lapsed = lot.used - paid[lot.id], lot.lapsed + paid[lot.id]
        unpaid.append(replace(lot, used=used, lapsed=lapsed, drawn=drawn))
    return unpaid


def _earmarks_as_they_were(sound: Wallet, book: Book) -> Iterator[Earmark]:
    """Later earmarks are dropped. One whose holds have since settled or grown stays as it is."""
    earlier = {earmark.serial: earmark for earmark in sound.earmarks}
    for earmark in book.earmarks:
        if was := earlier.get(earmark.serial):
            yield was if was.reserved == earmark.reserved else earmark


def _reopen(book: Book, lot: Lot, was: Lot) -> None:
    """Put a period's lot back as it was, except for what it has paid since."""
    carried = max(0, was.carried - (lot.paid_from_carried - was.paid_from_carried))
    lot = replace(lot, expires_at=was.expires_at, carried=carried, lapsed=was.lapsed)
    if wallets.is_live(lot, book.as_of, book.allowances):
        book.refill(lot)
    else:
        book.put(lot, remaining=max(0, was.remaining - (lot.used - was.used)))


def _last_sound_state(
    events: Iterator[Details], book: Book, now: int
) -> tuple[Wallet, list[Lot], Iterable[Details]]:
    """The last wallet that was not ahead, each lot since then as it ended, and the older events."""
    known = dict(book.lots)
    for details in events:
        wallet = convert(details["wallet"], Wallet)
        if wallet.as_of <= now:
            return wallet, [*known.values()], chain([details], events)
        known = {lot.id: lot for lot in convert(details["closed"], list[Lot])} | known
    return EMPTY, [*known.values()], ()


def _as_they_were(wanted: list[Lot], events: Iterable[Details]) -> Iterator[tuple[Lot, Lot]]:
    """Pair each lot with its earlier figures. An event lists only the lots that it changed."""
    left = {lot.id: lot for lot in wanted}
    for details in takewhile(lambda _: left, events):
        for was in convert(details["wallet"], Wallet).lots:
            if was.id in left:
                yield left.pop(was.id), was


def _unrevoked_credits(ledger: Ledger, place: Place, known: list[Lot]) -> list[Lot]:
    """The credits that lapsed and were not revoked. One that has truly expired lapses again."""
    credits = [lot for lot in known if not lot.allowance and lot.lapsed]
    revokes = ledger.load_events(place.account, *(lots.revoke_id(place, lot.id) for lot in credits))
    return [lot for lot, revoke in zip(credits, revokes, strict=True) if revoke is None]
