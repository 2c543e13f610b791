"""A balance as callers see it."""

from budgetstore.errors import InvalidInputError
from budgetstore.rules.core import wallets
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Node
from budgetstore.rules.credits import keeping
from budgetstore.values.credits import Balance, Lot
from budgetstore.values.instants import BEGINNING, FOREVER, to_datetime
from budgetstore.values.paths import Place


def no_allowance(place: Place, resource: str) -> InvalidInputError:
    return InvalidInputError(
        "resource",
        f"{resource!r} has no balance on {place.path!r}; declare an Allowance for it in the "
        "budget's limits, such as Allowance(0) for an empty wallet",
    )


def balance(ledger: Ledger, place: Place, resource: str) -> Balance:
    node = ledger.lineage((place,), (resource,), ledger.now)[-1]
    if resource not in node.wallets:
        raise no_allowance(place, resource)
    return balance_of(ledger, node, resource)


def balance_of(ledger: Ledger, node: Node, resource: str) -> Balance:
    book = keeping.caught_up(ledger, node, ledger.meter(node.place, resource, ledger.now))
    upcoming = [lot for lot in book.lots.values() if lot.starts_at > book.now]
    return Balance(
        max(0, book.unreserved - book.debt),
        book.reserved,
        book.debt,
        tuple(map(_lot_record, book.live())),
        tuple(map(_lot_record, sorted(upcoming, key=lambda lot: lot.starts_at))),
    )


def _lot_record(lot: wallets.Lot) -> Lot:
    return Lot(
        lot.request_id,
        lot.amount,
        lot.remaining,
        None if lot.expires_at == FOREVER else to_datetime(lot.expires_at),
        lot.priority,
        None if lot.starts_at == BEGINNING else to_datetime(lot.starts_at),
        lot.carried,
        lot.id,
    )
