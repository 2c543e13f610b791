"""Refunds under postpaid: a refund first cancels the postpaid use of its call's period.

Say an allowance paid for one call and a later call was postpaid. Refunding the first lowers the
invoice, and leaves the allowance spent. The room notes that the allowance was passed over, so that
refunding the second call as well gives the allowance its credit back.
"""

from budgetstore.rules.credits import reopening
from budgetstore.rules.credits.wallet import lots
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.credits.wallet.parts import Taken, merge_parts, take_first, total_of, without
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter


def divert(
    ledger: Ledger, meter: Meter, editor: WalletEditor, admitted_at: int, lot_id: str, amount: int
) -> Taken:
    """Say which lots get back an `amount` that one lot paid for a call."""
    parts: Taken = []
    if amount and lots.is_postpaid(lot_id):
        room = editor.put(reopening.last_known(ledger, meter, editor, lot_id))
        parts = take_first(room.diverted[::-1], amount - room.used)
        editor.put(room, diverted=without(room.diverted, parts))
    elif amount and editor.wallet.had_postpaid and lot_id != lots.UNLIMITED:
        past = reopening.reopen(ledger, meter, editor, admitted_at)
        periods = reopening.periods_at(editor.lots.values(), past, admitted_at)
        parts = take_first(((lot.id, lot.used) for lot in periods if lot.is_postpaid), amount)
        for room_id, cancelled in parts:
            room = editor.lots[room_id]
            editor.put(room, diverted=merge_parts([*room.diverted, (lot_id, cancelled)]))
    return [part for part in (*parts, (lot_id, amount - total_of(parts))) if part[1]]
