"""Undoing the resets and expiries that a clock set far ahead caused in a wallet.

Only `rewind` does this, since an ordinary call cannot tell which of two clocks is wrong. Until then
the wallet accepts only settlements, credits and revokes, and reading it raises ClockError.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile, tee

from msgspec import convert
from msgspec.structs import replace

from budgetstore.errors import ClockError
from budgetstore.rules.core import wallets
from budgetstore.rules.core.entries import Entry
from budgetstore.rules.core.periods import HOUR
from budgetstore.rules.core.state import Details, StoredEvent
from budgetstore.rules.core.wallets import EMPTY, Earmark, Lot, Wallet
from budgetstore.rules.credits import journal, revoking
from budgetstore.rules.credits.wallet import allowances, earmarks, release_0_2_entries, resets
from budgetstore.rules.credits.wallet.bookkeeping import Entries
from budgetstore.rules.credits.wallet.debt import Payment
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.credits.wallet.parts import merge_parts
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.values.instants import BEGINNING, TOLERANCE, to_datetime
from budgetstore.values.limit_names import POSTPAID
from budgetstore.values.paths import Place
from budgetstore.vocabulary import LineKind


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


def rewind(ledger: Ledger, meter: Meter) -> StoredEvent:
    """Restore the wallet from before the wrong clock, keep newer credits, and advance it to now.

    Debt paid since then is owed again. Whatever future periods paid for becomes debt too, which
    today's lots pay. The caller must then apply the budget's current allowances.
    """
    editor, now = journal.open_wallet(ledger, meter), ledger.now
    good, undone, earlier = _split_at_last_good_state(ledger, meter)
    known = _lots_since(undone, editor)
    earlier, for_entries = tee(earlier)
    unbilled = sum(lot.used for lot in known if lot.is_postpaid and lot.age >= good.serial)
    entries = [*_entries_of(undone, for_entries), *editor.entries]
    _keep_callers_entries(editor, entries, good, unbilled)
    # This event lists those refunds again, in case a later rewind goes further back.
    editor.debt.refunded += (units for each in undone for units in each.get("refunded_debt", ()))
    payments = [*journal.payments(ledger, meter, range(good.payments, editor.wallet.payments))]
    payments = editor.debt.undo_payments_since(good, payments)
    known = _without_payments(known, payments)
    editor.as_of, editor.restarts = good.as_of, editor.restarts + 1
    editor.set_allowances(good.terms or editor.allowances)
    for lot in [lot for lot in editor.lots.values() if not lot.allowance]:
        editor.put(lot)  # it may be live again, or not yet started

    periods = [lot for lot in known if lot.allowance]
    future = {lot.id: lot for lot in periods if lot.age >= good.serial}
    for lot in future.values():
        if lot.id in editor.lots:
            editor.put(lot, expires_at=BEGINNING)
    real = _earlier_states([lot for lot in periods if lot.id not in future], earlier)
    for lot, was in sorted(real, key=lambda pair: pair[0].is_postpaid):  # a room after its period
        _reopen(editor, lot, was)
    _restore_credits(ledger, meter.place, editor, known)
    editor.set_earmarks(_restore_earmarks(good, editor))
    earmarks.trim(editor, dropping=future)

    # The entries already have what the future periods paid for, and it becomes debt only below.
    drawn = sum(map(_paid_by, future.values()))
    editor.recharged += tuple(_dated_calls(future.values(), entries))
    editor.entries.balance += drawn
    editor.pay_debt(editor.as_of)
    resets.advance(editor, now)
    # An allowance that was added under the wrong clock has no period yet.
    for name in sorted(editor.allowances.keys() - editor.periods.keys()):
        editor.grant(name, *allowances.period(editor.allowances[name], now, now))
    editor.debt.incur(drawn)
    editor.entries.balance -= drawn
    editor.note_allowance_change(now)
    editor.replenished = True
    # A lot may pay the same debt again and so look unchanged, yet `verify` needs its figures anew.
    editor.lists_every_lot = True
    editor.finish_change(now)
    again = sum(payment.amount for payment in payments) + drawn
    return journal.store_wallet(ledger, meter, editor, rewound_to=good.serial, recharged=again)


def _split_at_last_good_state(
    ledger: Ledger, meter: Meter
) -> tuple[Wallet, list[Details], Iterable[Details]]:
    """The last wallet not dated in the future, the events since in order, and all the others.

    The others come newest first, and are read only as they are needed.
    """
    events = journal.newest_first(ledger, meter.place, meter.resource)
    undone: list[Details] = []
    for details in events:
        wallet = convert(details["wallet"], Wallet)
        if wallet.as_of <= ledger.now:
            return wallet, undone[::-1], chain([details], events)
        undone.append(details)
    return EMPTY, undone[::-1], ()


def _lots_since(undone: list[Details], editor: WalletEditor) -> list[Lot]:
    """Each lot as it last was, except the periods whose use an earlier rewind has made debt."""
    closed = (lot for each in undone for lot in convert(each["closed"], list[Lot]))
    rewinds = (each for each in undone if "rewound_to" in each)
    ages = [range(each["rewound_to"], each["wallet"]["serial"] - 1) for each in rewinds]
    latest = ({lot.id: lot for lot in closed} | editor.lots).values()
    return [lot for lot in latest if not (lot.allowance and any(lot.age in span for span in ages))]


def _entries_of(undone: list[Details], earlier: Iterable[Details]) -> Iterator[Entry]:
    # Release 0.2 stored no entries, so its events' follow from all the events before them.
    if old := [each for each in undone if "edition" not in each["wallet"]]:
        every = [*release_0_2_entries.of_events([*reversed([*earlier]), *old], {})]
        yield from chain(*every[-len(old) :])
    for details in undone:
        yield from convert(details.get("entries", ()), list[Entry])


def _keep_callers_entries(
    editor: WalletEditor, entries: list[Entry], good: Wallet, unbilled: int
) -> None:
    """Start the entries again from `good`, with what callers have done since, dated by now.

    Statements leave out the events that a rewind undoes, and with them the early resets and lapses.
    `unbilled` is the postpaid use of future periods, which becomes debt and is on no invoice.
    """
    pending, undone = editor.entries, [*entries]
    balance = pending.balance - sum(entry.amount + entry.billed for entry in undone)
    deferred = pending.deferred - sum(entry.deferred for entry in undone)
    editor.entries = Entries(balance, deferred, good.changed_at)
    for number, entry in sorted(enumerate(undone), key=lambda each: -each[1].at):
        part = min(unbilled, max(0, entry.billed))
        undone[number], unbilled = replace(entry, billed=entry.billed - part), unbilled - part
    for entry in undone:
        if entry.kind not in (LineKind.GRANTED, LineKind.LAPSED):
            at = min(entry.at, editor.now)
            editor.entries.add(replace(entry, at=at, since=entry.since and min(entry.since, at)))


def _paid_by(period: Lot) -> int:
    return period.used + period.paid_from_carried


def _dated_calls(future: Iterable[Lot], entries: list[Entry]) -> Iterator[tuple[str, int, int]]:
    """The future periods' calls, added up by the hour, for `Wallet.recharged`.

    Entries do not say which lot paid, so the latest period is taken to have paid the latest calls.
    """
    by_hour: Counter[int] = Counter()
    latest: dict[int, int] = {}
    for entry in sorted(entries, key=lambda each: each.at):
        if entry.kind is LineKind.USED and entry.amount < 0:
            by_hour[entry.at // HOUR] -= entry.amount
            latest[entry.at // HOUR] = entry.at
    for lot in sorted(future, key=lambda each: -each.starts_at):
        left = _paid_by(lot)
        while left > 0 and by_hour:
            hour, amount = by_hour.popitem()
            if amount > left:
                by_hour[hour] = amount - left
            yield lot.id, min(amount, left), latest[hour]
            left -= amount


def _without_payments(known: list[Lot], payments: list[Payment]) -> list[Lot]:
    """The lots, with what each spent on these payments marked lapsed, for `rewind` to restore."""
    paid = Counter(dict(merge_parts((payment.lot, payment.amount) for payment in payments)))
    unpaid = []
    for lot in known:
        meanwhile = (each for each in payments if lot.starts_at <= each.at < lot.expires_at)
        drawn = max(0, lot.drawn - sum(each.amount for each in meanwhile)) if lot.drawn else 0
        used, lapsed = lot.used - paid[lot.id], lot.lapsed + paid[lot.id]
        unpaid.append(replace(lot, used=used, lapsed=lapsed, drawn=drawn))
    return unpaid


def _restore_earmarks(good: Wallet, editor: WalletEditor) -> Iterator[Earmark]:
    """Restore earmarks to how they were in `good`, unless their holds have changed since."""
    earlier = {earmark.serial: earmark for earmark in good.earmarks}
    for earmark in editor.earmarks:
        if was := earlier.get(earmark.serial):
            yield was if was.reserved == earmark.reserved else earmark


def _reopen(editor: WalletEditor, lot: Lot, was: Lot) -> None:
    """Restore a period's lot to how it `was`, less what it has paid for since."""
    carried = max(0, was.carried - (lot.paid_from_carried - was.paid_from_carried))
    # A new zone may have moved the start past the time to which the wallet goes back.
    dates = {"starts_at": min(lot.starts_at, was.starts_at), "expires_at": was.expires_at}
    lot = replace(lot, **dates, carried=carried, lapsed=was.lapsed, refunded_late=was.refunded_late)
    # A postpaid room is billed with the period that starts when it does. Moving the billing day
    # far back moves the room but replaces the period's lot, so move the room forward again.
    leader = editor.periods.get((lot.allowance or "").removeprefix(POSTPAID))
    if lot.is_postpaid and leader and lot.starts_at < leader.starts_at <= was.starts_at:
        earlier = {"used_earlier": was.used_earlier, "reserved_earlier": was.reserved_earlier}
        lot = replace(lot, starts_at=leader.starts_at, paid_from=leader.paid_from, **earlier)
    if wallets.is_live(lot, editor.as_of, editor.allowances):
        editor.refill(lot)
    else:
        editor.put(lot, remaining=max(0, was.remaining - (lot.used - was.used)))


def _earlier_states(wanted: list[Lot], events: Iterable[Details]) -> Iterator[tuple[Lot, Lot]]:
    """Pair each lot with its state in the newest of `events` that lists that lot."""
    left = {lot.id: lot for lot in wanted}
    for details in takewhile(lambda _: left, events):
        for was in convert(details["wallet"], Wallet).lots:
            if was.id in left:
                yield left.pop(was.id), was


def _restore_credits(ledger: Ledger, place: Place, editor: WalletEditor, known: list[Lot]) -> None:
    """Restore lapsed credit, except what a revoke asked for. Truly expired credit lapses again."""
    credits = [lot for lot in known if not lot.allowance and lot.lapsed]
    shortfalls = revoking.shortfalls(ledger, place, credits)
    for lot in credits:
        if (restored := lot.lapsed - shortfalls[lot.id]) > 0:
            left = {"remaining": lot.remaining + restored, "lapsed": lot.lapsed - restored}
            has_ended = lot.expires_at <= ledger.now
            editor.put(lot, **left, refunded_late=lot.refunded_late if has_ended else 0)
