"""Paying for usage that is recorded late, as nearly as possible as if it had come on time."""

from collections.abc import Iterable, Iterator
from itertools import groupby, product

from budgetstore.rules.core.wallets import RANK, Lot, PastTerms, Wallet, free_in
from budgetstore.rules.credits import journal, reopening, revoking
from budgetstore.rules.credits.wallet import earmarks, lots
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.credits.wallet.parts import Part, Taken, total_of
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.values.instants import BEGINNING


def applies(wallet: Wallet, at: int, now: int) -> bool:
    """Whether a new charge is dated before something other than a charge changed the lots."""
    return at < min(now, wallet.steady_since)


def pay(ledger: Ledger, meter: Meter, editor: WalletEditor, at: int, charge: int) -> Taken:
    """Take a charge that is dated `at` from the lots. What they cannot pay is left out.

    The order is: what was live then and has lapsed, what was live then and still is, that period's
    postpaid room, and today's lots.
    """
    past = reopening.reopen(ledger, meter, editor, at)
    if past.is_unlimited:
        return [(lots.UNLIMITED, charge)]
    then = _lots_at(editor, past, at)
    most = _unrevoked_parts(ledger, meter, editor, then)
    taken: Taken = []
    rest = charge
    ways = _take_lapsed, _take_lowered, _take_lapsed_rollover, _take_live
    for _, payers in groupby(then, key=lambda lot: lot.is_postpaid):
        for take, lot in product(ways, payers):
            taken += take(editor, editor.lots[lot.id], past, min(rest, most.get(lot.id, rest)))
            if not (rest := charge - total_of(taken)):
                return taken
    if not editor.allowances:
        return [*taken, (lots.UNLIMITED, rest)]
    return taken + editor.take(min(rest, editor.unreserved_credit))


def payable(ledger: Ledger, meter: Meter, at: int, charge: int) -> int:
    """How much of a charge `pay` would take from the lots. Nothing is changed."""
    return total_of(pay(ledger, meter, journal.open_wallet(ledger, meter), at, charge))


def pay_from_lapsed(
    ledger: Ledger, meter: Meter, editor: WalletEditor, at: int, amount: int
) -> Taken:
    """Take up to `amount` from credit that was live at `at`, and has since expired or reset."""
    past = reopening.reopen(ledger, meter, editor, at)
    then = [] if past.is_unlimited else _lots_at(editor, past, at)
    ended = [lot for lot in then if lot.expires_at <= editor.as_of and not lot.is_postpaid]
    most = _unrevoked_parts(ledger, meter, editor, ended)
    taken: Taken = []
    for lot in ended:
        if rest := amount - total_of(taken):
            unspent = _bring_back(editor, lot) - lot.refunded_late
            taken += _draw(editor, lot, min(rest, unspent, most.get(lot.id, rest)))
    return taken


def _lots_at(editor: WalletEditor, past: PastTerms, at: int) -> list[Lot]:
    """The lots that were live at `at`, in the order of use."""
    periods = reopening.periods_at(editor.lots.values(), past, at)
    credits = [lot for lot in editor.lots.values() if not lot.allowance and _was_live(lot, at)]
    return sorted([*periods, *credits], key=RANK)


def _was_live(credit: Lot, at: int) -> bool:
    starts_at = credit.added_at if credit.starts_at == BEGINNING else credit.starts_at
    return starts_at <= at < credit.expires_at


def _unrevoked_parts(
    ledger: Ledger, meter: Meter, editor: WalletEditor, among: list[Lot]
) -> dict[str, int]:
    """What each expired credit may still pay, by id. A revoke that fell short claims the rest."""
    expired = [lot for lot in among if not (lot.allowance or editor.is_live(lot.id))]
    claimed = revoking.shortfalls(ledger, meter.place, expired)
    return {lot.id: max(0, lot.lapsed + lot.remaining - claimed[lot.id]) for lot in expired}


def _take_lapsed(editor: WalletEditor, lot: Lot, _: PastTerms, wanted: int) -> Iterator[Part]:
    if not editor.is_live(lot.id):
        amount = min(wanted, _bring_back(editor, lot))
        if lot.refunded_late:  # refunds pay first, since an overage cannot use them
            editor.put(editor.lots[lot.id], refunded_late=max(0, lot.refunded_late - amount))
        yield from _draw(editor, lot, amount)


def _bring_back(editor: WalletEditor, lot: Lot) -> int:
    """Let what lapsed in a lot be drawn, and say how much of the lot no open hold needs."""
    if editor.earmarked[lot.id]:
        earmarks.release_spare(editor, lot.id)
    if lot.lapsed:
        lot = editor.put(lot, remaining=lot.remaining + lot.lapsed, lapsed=0)
    return free_in(lot, editor.earmarked)


def _take_live(editor: WalletEditor, lot: Lot, _: PastTerms, wanted: int) -> Iterator[Part]:
    """Take from a lot that is still live, or from what an ended period rolled over."""
    wanted = min(wanted, editor.unreserved if lot.is_postpaid else editor.unreserved_credit)
    if editor.is_live(lot.id):
        yield from _draw(editor, lot, min(wanted, editor.free_in(lot.id)))
    for current in _with_rollover_of(editor, lot, editor.periods.values()):
        unspent = min(current.carried, editor.free_in(current.id))
        if amount := _use_passed_on(editor, lot.id, min(wanted, unspent)):
            wanted -= amount
            yield editor.draw_carried(current, amount)


def _take_lapsed_rollover(
    editor: WalletEditor, lot: Lot, past: PastTerms, wanted: int
) -> Iterator[Part]:
    """Take rollover that a period had or passed on, and that a change of allowance made lapse."""
    lapsed = [each for each in editor.lots.values() if lots.is_lapsed_rollover(each.id)]
    for rollover in sorted(_with_rollover_of(editor, lot, lapsed), key=RANK):
        was_live = rollover.expires_at > past.starts_at
        amount = min(wanted, rollover.remaining + rollover.lapsed) if was_live else 0
        if rollover.expires_at >= lot.expires_at:
            amount = _use_passed_on(editor, lot.id, amount)
        wanted -= amount
        yield from _take_lapsed(editor, rollover, past, amount)


def _with_rollover_of(editor: WalletEditor, period: Lot, among: Iterable[Lot]) -> list[Lot]:
    """The lots that may have a period's rollover: its allowance's, or any if that was replaced."""
    is_replaced = period.allowance and period.allowance not in editor.allowances
    return [lot for lot in among if is_replaced or lot.allowance == period.allowance]


def _use_passed_on(editor: WalletEditor, lot_id: str, most: int) -> int:
    """Count up to `most` of what an ended period passed on as used, and return how much."""
    lot = editor.lots[lot_id]
    if amount := min(most, lot.passed_on):
        editor.put(lot, passed_on=lot.passed_on - amount, used_earlier=lot.used_earlier + amount)
    return amount


def _take_lowered(editor: WalletEditor, lot: Lot, past: PastTerms, wanted: int) -> Iterator[Part]:
    """Take what a period's allowance had at that time, and a downgrade has since removed."""
    if lot.allowance in past.amounts:
        gone = lot.used + lot.used_earlier + lot.passed_on
        had = past.amounts[lot.allowance] + lot.carried - gone
        if had > lot.remaining:
            yield from _draw(editor, lot, min(wanted, had - editor.earmarked[lot.id]))


def _draw(editor: WalletEditor, lot: Lot, amount: int) -> Iterator[Part]:
    if amount > 0:
        editor.draw_from(lot.id, amount)
        yield lot.id, amount
