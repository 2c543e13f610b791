"""Refunds under postpaid: a refund first cancels the postpaid use of its call's period.

Say an allowance paid for one call and a later call was postpaid. Refunding the first lowers the
invoice, and leaves the allowance spent. The room notes that the allowance was passed over, so that
refunding the second call as well gives the allowance its credit back.
"""

from budgetstore.rules.core.wallets import Lot
from budgetstore.rules.credits import reopening
from budgetstore.rules.credits.wallet import lots
from budgetstore.rules.credits.wallet.editor import (
    Taken,
    WalletEditor,
    merge_parts,
    take_first,
    total_of,
    without,
)
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter


def divert(
    ledger: Ledger, meter: Meter, editor: WalletEditor, admitted_at: int, lot_id: str, amount: int
) -> Taken:
    """Say which lots get back an `amount` that one lot paid for a call."""
    if not (amount and editor.wallet.had_postpaid) or lot_id == lots.UNLIMITED:
        return [(lot_id, amount)] if amount else []
    parts: Taken = []
    was_postpaid = lots.is_postpaid(lot_id)
    at = max(admitted_at, lots.start_of(lot_id)) if was_postpaid else admitted_at
    past = reopening.reopen(ledger, meter, editor, at)
    for room in reopening.periods_at(editor.lots.values(), past, at):
        if not room.is_postpaid or (was_postpaid and room.allowance != lots.allowance_of(lot_id)):
            continue
        parts += (cancelled := take_first(_billed(room), amount - total_of(parts)))
        if was_postpaid:
            parts += (passed_over := take_first(room.diverted[::-1], amount - total_of(parts)))
            editor.put(room, diverted=without(room.diverted, passed_over))
        else:
            editor.put(room, diverted=merge_parts([*room.diverted, (lot_id, total_of(cancelled))]))
    return [part for part in (*parts, (lot_id, amount - total_of(parts))) if part[1]]


def _billed(room: Lot) -> Taken:
    """What a room has paid for. Under a new calendar, an earlier room paid for some of that."""
    own = min(room.used, room.used + room.used_earlier)
    return [(room.id, own), (f"{room.allowance}@earlier", max(0, room.used_earlier))]
