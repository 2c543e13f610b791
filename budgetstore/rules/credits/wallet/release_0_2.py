"""Wallets as release 0.2 stored them. The next write to one upgrades it, by a `balance` event."""

from msgspec import convert
from msgspec.structs import replace

from budgetstore.rules.core.state import Details
from budgetstore.rules.core.wallets import Allowances, Earmark, Lot, Wallet
from budgetstore.rules.credits.wallet import allowances
from budgetstore.rules.credits.wallet.editor import EndedPeriods, WalletEditor


def upgrade(editor: WalletEditor) -> None:
    """Convert a wallet to the current stored form. No lot gains or loses any credit."""
    for name, lot in editor.periods.items():
        # Release 0.2 dated a first period from when the allowance was set, not from its real start.
        if terms := editor.allowances.get(name):
            lot = replace(lot, starts_at=allowances.period(terms, editor.as_of, lot.expires_at)[0])
        editor.put(lot, drawn=max(lot.used, lot.drawn + editor.wallet.used))
    claimed = [lot for lot in editor.lots.values() if lot.claims]
    if claimed:
        earmark = Earmark(
            editor.wallet.serial + 1,
            reserved=min(editor.reserved, max(lot.claims for lot in claimed)),
            parts=tuple((lot.id, lot.remaining) for lot in claimed if lot.remaining),
            admitted_before=max(lot.expires_at for lot in claimed),
        )
        for lot in claimed:
            editor.put(lot, claims=0)
            if lot.allowance:
                editor.ended.append(_period_of(lot, editor.allowances))
        editor.set_earmarks([earmark])
        editor.finish_change(editor.as_of)


def paid_at(lot_id: str, recorded_at: int) -> int:
    """When a lot paid debt, which 0.2 did not store. A period is taken to have paid as it began."""
    _, _, starts_at = lot_id.partition("@")
    return int(starts_at) if starts_at else recorded_at


def ended_periods(details: Details, previous: Details) -> list[EndedPeriods]:
    """The periods that a 0.2 `balance` event ended, worked out from the lots that it closed.

    They ran under the `previous` event's allowances, which this event may have changed.
    """
    terms, closed = convert(previous["wallet"], Wallet).terms, convert(details["closed"], list[Lot])
    return [_period_of(lot, terms) for lot in closed if lot.allowance]


def _period_of(lot: Lot, in_force: Allowances) -> EndedPeriods:
    name = lot.allowance or ""
    granted = in_force[name].amount or 0 if name in in_force else max(0, lot.amount - lot.carried)
    figures = granted, lot.carried, lot.used, lot.lapsed + lot.remaining
    return EndedPeriods(name, lot.starts_at, lot.expires_at, *figures)
