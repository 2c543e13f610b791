"""Undoing the resets and expiries that a wallet went through under a clock that was far ahead.

No call does this by itself, since none can tell which of the two clocks is the wrong one. Until it
is done, the wallet takes only settlements, credits and revokes, and shows no figures.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, takewhile

from msgspec import convert
from msgspec.structs import replace

from budgetstore.errors import ClockError
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.meters import Meter
from budgetstore.rules.core.state import Details, Entry
from budgetstore.rules.core.wallets import EMPTY, Lot, Wallet
from budgetstore.rules.credits import allowances, earmarks, journal, lots, resets
from budgetstore.rules.credits.book import Book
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

    What the periods of the future have paid is charged again, as debt that today's lots then pay.
    The caller then brings the wallet under the allowances that are in force.
    """
    book, now = journal.opened(ledger, meter), ledger.now
    events = journal.newest_first(ledger, meter.place, meter.resource)
    sound, known, earlier = _last_sound_state(events, book, now)
    periods = [lot for lot in known if lot.allowance]
    future = [lot for lot in periods if lot.age >= sound.serial]
    book.as_of, book.restarts = sound.as_of, book.restarts + 1
    book.follow(sound.terms or book.allowances)
    for lot in [*book.lots.values()]:
        book.put(replace(lot, expires_at=BEGINNING) if lot in future else lot)
    for lot, was in _as_they_were([lot for lot in periods if lot not in future], earlier):
        if sound.as_of < was.expires_at:
            _reopen(book, lot, was)
    for lot in _expired_early(ledger, meter.place, known, now):
        book.put(lot, remaining=lot.remaining + lot.lapsed, lapsed=0)
    earmarks.trim(book, without=(lot.id for lot in future))
    resets.advance(book, now)
    for name in sorted(book.allowances.keys() - book.periods.keys()):  # set by the wrong clock
        book.grant(name, *allowances.period(book.allowances[name], now, now))
    if recharged := sum(lot.used + lot.paid_from_carried for lot in future):
        book.debt.incur(recharged)
    book.replenished = True
    book.conclude(now)
    return journal.store(ledger, meter, book, rewound_to=sound.serial, recharged=recharged)


def _reopen(book: Book, lot: Lot, was: Lot) -> None:
    """Put a period's lot back as it was, except for what it has paid since."""
    carried = max(0, was.carried - (lot.paid_from_carried - was.paid_from_carried))
    lot = replace(lot, expires_at=was.expires_at, carried=carried, lapsed=was.lapsed)
    if lot.allowance in book.allowances:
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
    """Each lot, beside itself as the newest of the events lists it. None lists an unchanged lot."""
    left = {lot.id: lot for lot in wanted}
    for details in takewhile(lambda _: left, events):
        for was in convert(details["wallet"], Wallet).lots:
            if was.id in left:
                yield left.pop(was.id), was


def _expired_early(ledger: Ledger, place: Place, known: list[Lot], now: int) -> list[Lot]:
    credits = [lot for lot in known if not lot.allowance and lot.lapsed and now < lot.expires_at]
    revokes = ledger.looked_up(place.account, *(lots.revoke_id(place, lot.id) for lot in credits))
    return [lot for lot, revoke in zip(credits, revokes, strict=True) if revoke is None]
