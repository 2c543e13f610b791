"""Refunding a hold to the lots that paid for it, which the hold's own events list."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from budgetstore.rules.core.state import Hold
from budgetstore.rules.core.wallets import Lot
from budgetstore.rules.credits import journal, postpaid, reopening, revoking
from budgetstore.rules.credits.wallet import lots
from budgetstore.rules.credits.wallet.debt import RefundedPayment
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.credits.wallet.parts import Part
from budgetstore.rules.ledger.facts import Question
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter

# One item of an event's `draws`. It has a `resource`, an `amount`, the `level` of its budget among
# the hold's budgets, and either a `lot` id or the number of its first unit of `debt`. A refund has
# a negative amount, the index of the draw that it `undoes`, and how much was `returned` to the
# balance.
Draw = dict[str, Any]


class Draws(Question[list[Draw]], frozen=True):
    """The draws in a hold's stored events, in order."""

    account: str
    hold_id: str


def refund(
    ledger: Ledger, meter: Meter, editor: WalletEditor, hold: Hold, where: Draw, amount: int
) -> list[Draw]:
    """Cancel the hold's unpaid debt, then postpaid use, then pay back its lots, the last first."""
    standing, undone = _unrefunded_draws(ledger, hold, where), []
    for number, draw in reversed(standing.items()):
        if "debt" in draw:
            end = draw["debt"] + draw["amount"]
            if part := editor.debt.cancel(max(draw["debt"], end - amount), end):
                undone.append(_refund_draw(number, part, part, debt=end - part))
                _take_off(editor, draw, part)
                amount -= part
    for number, draw in reversed(standing.items()):
        for lot_id, paid, paid_at in _payers(ledger, meter, editor, draw) if amount else ():
            due = min(amount, paid)
            _take_off(editor, draw, due)
            amount -= due
            for back in postpaid.divert(ledger, meter, editor, hold.admitted_at, lot_id, due):
                balance = editor.balance
                _give_back(ledger, meter, editor, hold, back, paid_at)
                undone.append(_refund_draw(number, back[1], editor.balance - balance, lot=back[0]))
                if paid_at is not None and back[0] == lot_id:
                    refunded = RefundedPayment(*back, paid_at, hold.admitted_at)
                    editor.debt.refunded_payments.append(refunded)
    return undone


def _take_off(editor: WalletEditor, draw: Draw, amount: int) -> None:
    """Lower a draw. If it was debt, note its last units as refunded, whether or not paid."""
    draw["amount"] -= amount
    if amount and "debt" in draw:
        start = draw["debt"] + draw["amount"]
        editor.debt.refunded.append((start, start + amount))


def _refund_draw(number: int, amount: int, returned: int, **source: object) -> Draw:
    return {**source, "amount": -amount, "undoes": number, "returned": returned}


def _give_back(
    ledger: Ledger, meter: Meter, editor: WalletEditor, hold: Hold, part: Part, paid_at: int | None
) -> None:
    """Return a part to its lot. `paid_at` is when the lot paid it, if the part was debt."""
    lot_id, amount = part
    if lot_id == lots.UNLIMITED:
        return
    name = lots.allowance_of(lot_id)
    period, at = editor.periods.get(name or ""), hold.admitted_at
    # A payment of debt that a moved period has counted is refunded there, however old the hold is.
    if period and period.used_earlier and paid_at and paid_at >= period.counts_payments_from:
        at = max(at, period.starts_at)
    editor.count_drawn([(lot_id, -amount)], at)
    lot = editor.lots.get(lot_id) or _dropped(ledger, meter, editor, lot_id)
    if lot is not None:
        late = amount if lot.expires_at <= editor.as_of else 0
        lapsing = late or _forgiven(ledger, meter, lot, amount)
        left = {"lapsed": lot.lapsed + lapsing, "remaining": lot.remaining + amount - lapsing}
        editor.put(lot, used=lot.used - amount, refunded_late=lot.refunded_late + late, **left)
    if period is None or name not in editor.allowances:
        return
    period = editor.lots[period.id]
    # An earlier lot paid, but a change of calendar has since put the hold in the current period.
    if period.id != lot_id and at >= period.starts_at and not period.restarted:
        # A lapsed lot may also have paid the hold's debt, and this period was not charged for that.
        least = -period.used if paid_at is None else min(0, period.used_earlier)
        editor.refill(period, used_earlier=max(least, period.used_earlier - amount))
    else:  # recompute what is left, as the allowance may have been lowered below what was used
        editor.refill(period)


def _forgiven(ledger: Ledger, meter: Meter, lot: Lot, amount: int) -> int:
    """How much of a refund lapses because a revoke has already paid that credit back."""
    if lot.allowance or lot.remaining:  # a revoke that fell short left nothing
        return 0
    shortfall = revoking.Revokes(ledger, meter.place, lot.id).shortfall
    return min(amount, max(0, shortfall - lot.lapsed))


def _unrefunded_draws(ledger: Ledger, hold: Hold, where: Draw) -> dict[int, Draw]:
    """The hold's draws on one balance, by index, each less what was already refunded."""
    ledger.require_lock()
    unwritten = (
        draw
        for event in ledger.events.values()
        if event.hold_id == hold.hold_id
        for draw in event.details.get("draws", ())
    )
    standing: dict[int, Draw] = {}
    for draw in (*ledger.ask(Draws(hold.account, hold.hold_id)), *unwritten):
        if where.items() <= draw.items():
            if "undoes" in draw:
                standing[draw["undoes"]]["amount"] += draw["amount"]
            else:
                standing[len(standing)] = dict(draw)
    return standing


def _payers(
    ledger: Ledger, meter: Meter, editor: WalletEditor, draw: Draw
) -> Sequence[tuple[str, int, int | None]]:
    """The lots that paid for a draw, last first. For debt: the lots that repaid it, and when."""
    if "lot" in draw:
        return [(draw["lot"], draw["amount"], None)]
    first, last = draw["debt"], draw["debt"] + draw["amount"]
    since_then = journal.payments(ledger, meter, range(draw["payments"], editor.wallet.payments))
    payers = []
    for payment in since_then if first < last else ():
        if first < payment.end and payment.start < last:
            amount = min(payment.end, last) - max(payment.start, first)
            payers.append((payment.lot, amount, payment.at))
        if payment.end >= last:
            break
    return payers[::-1]


def _dropped(ledger: Ledger, meter: Meter, editor: WalletEditor, lot_id: str) -> Lot | None:
    """A lot that the wallet has dropped. A credit is live again, unless it has expired.

    An ended lot comes back to note the refund as lapsed, for a chargeback or a late record.
    """
    if name := lots.allowance_of(lot_id):
        is_a_lot = lot_id != lots.carried_id(name)
        return reopening.last_known(ledger, meter, editor, lot_id) if is_a_lot else None
    [credit] = ledger.load_events(meter.place.account, lots.credit_id(meter.place, lot_id))
    revokes = revoking.Revokes(ledger, meter.place, lot_id)
    if credit is None:
        return None
    lot = lots.from_credit(credit)
    if lot.expires_at <= ledger.now:  # a wallet is not advanced for a lot that it has dropped
        editor.as_of = max(editor.as_of, lot.expires_at)
    # Only the journal shows what lapsed, or how much of a shortfall earlier refunds have made up.
    if lot.expires_at <= editor.as_of or revokes.shortfall:
        known = reopening.last_known(ledger, meter, editor, lot_id)
        return replace(known, expires_at=lot.expires_at)
    return replace(lot, used=lot.amount - revokes.voided, revoked=revokes.voided, remaining=0)
