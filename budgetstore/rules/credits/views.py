"""A balance as callers see it."""

from collections.abc import Sequence

from budgetstore.errors import InvalidInputError
from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Node
from budgetstore.rules.credits import journal, rewinding
from budgetstore.rules.credits.wallet import allowances
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values.credits import Balance, Lot
from budgetstore.values.instants import BEGINNING, FOREVER, to_datetime
from budgetstore.values.paths import Place


def no_allowance(lineage: Sequence[Node], resource: str) -> InvalidInputError:
    """The error for a budget with no balance. If an ancestor has one, it names that ancestor."""
    problem = f"{resource!r} has no balance on {lineage[-1].place.path!r}"
    for node in reversed(lineage[:-1]):
        if allowances.of(node, resource):
            advice = f"its calls draw on the balance of {node.place.path!r}, so use that budget"
            return InvalidInputError("resource", f"{problem}; {advice}")
    advice = "declare an Allowance for it in the budget's limits, such as Allowance(0)"
    return InvalidInputError("resource", f"{problem}; {advice} for an empty wallet")


def balance(ledger: Ledger, place: Place, resource: str) -> Balance:
    lineage = ledger.lineage((place,), (resource,), ledger.now)
    if resource not in lineage[-1].wallets:
        raise no_allowance(lineage, resource)
    return balance_of(ledger, lineage[-1], resource)


def balance_of(ledger: Ledger, node: Node, resource: str) -> Balance:
    rewinding.require_not_ahead(node.wallets[resource], node.place, resource, ledger.now)
    editor = journal.open_wallet(ledger, ledger.meter(node.place, resource, ledger.now))
    upcoming = [lot for lot in editor.lots.values() if lot.starts_at > editor.as_of]
    return Balance(
        editor.available,
        editor.reserved,
        editor.debt.amount,
        tuple(map(_lot_record, editor.live())),
        tuple(map(_lot_record, sorted(upcoming, key=lambda lot: lot.starts_at))),
    )


def _lot_record(lot: wallets.Lot) -> Lot:
    return Lot(
        lot.request_id,
        lot.amount + lot.used_earlier,
        lot.remaining,
        None if lot.expires_at == FOREVER else to_datetime(lot.expires_at),
        lot.priority,
        None if lot.starts_at == BEGINNING else to_datetime(lot.starts_at),
        lot.carried,
        lot.id,
    )
