"""Bringing a wallet up to the present, and storing it. No job resets or expires anything."""

from collections.abc import Iterator
from contextlib import contextmanager

from budgetstore.rules.core import nodes, wallets
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.meters import CONSUMED, OWED, RESERVED, Gauge, Meter, gauge_of
from budgetstore.rules.core.notes import note
from budgetstore.rules.core.state import Node
from budgetstore.rules.core.wallets import Wallet
from budgetstore.rules.credits import allowances
from budgetstore.rules.credits.book import Book
from budgetstore.values.instants import FOREVER
from budgetstore.values.paths import Place
from budgetstore.values.vocabulary import EventKind

_CHANGES_FORESEEN = 12  # resets, starts and expiries, in telling a refused caller when to retry


def settled(meter: Meter) -> Gauge:
    """What a balance is drawn for."""
    return gauge_of(meter.lifetime, CONSUMED | OWED)


def caught_up(ledger: Ledger, node: Node, meter: Meter, to: int | None = None) -> Book:
    """The wallet, opened as of now. Every move stores this first, so none lies on the way."""
    book = _opened(node.wallets.get(meter.resource, wallets.EMPTY), meter)
    book.advance(ledger.now if to is None else to)
    book.adopt(allowances.of(node, meter.resource))
    return book


def _opened(wallet: Wallet, meter: Meter) -> Book:
    reserved = meter.exact(gauge_of(meter.lifetime, RESERVED))
    return Book(wallet, meter.exact(settled(meter)), reserved)


def present(ledger: Ledger, node: Node, meter: Meter) -> Wallet:
    """The wallet as of now, to look at. Until a lot starts or expires, that reads no figure."""
    wallet = node.wallets.get(meter.resource)
    if wallet is not None and ledger.now < wallet.changes_at:
        return wallet
    book = caught_up(ledger, node, meter)
    return wallets.evolved(book.wallet, book.details(meter.exact(settled(meter))))


def room_at(wallet: Wallet, meter: Meter, amount: int) -> int:
    """When time alone makes room for an amount, as far as can be seen, or else FOREVER."""
    book = _opened(wallet, meter)
    for _ in range(_CHANGES_FORESEEN):
        at = wallets.next_change(book.lots.values(), book.now)
        if at == FOREVER:
            break
        book.advance(at)
        book.pay_debt()
        if book.funds - book.debt - book.reserved >= amount:
            return at
    return FOREVER


def store(ledger: Ledger, meter: Meter, book: Book) -> None:
    """Journal the wallet, under a new version of its budget. The counters have already moved."""
    place, resource = meter.place, meter.resource
    for number, (lot, amount, *units) in enumerate(book.payments, book.wallet.payments):
        paid = {"resource": resource, "lot": lot, "amount": amount, "units": units}
        note(ledger, EventKind.DEBT_PAID, payment_id(place, resource, number), place, paid)
    kind, details = EventKind.BALANCE, book.details(meter.exact(settled(meter)))
    details = {"resource": resource, **details}
    ledger.put_node(nodes.evolved(ledger.node_if_any(place), kind, place, details))
    note(ledger, kind, f"budget:{place.id}:balance:{book.wallet.serial}:{resource}", place, details)


def payment_id(place: Place, resource: str, number: int) -> str:
    return f"budget:{place.id}:debt-paid:{number}:{resource}"


@contextmanager
def undrawn(ledger: Ledger, node: Node, meter: Meter) -> Iterator[None]:
    """Around a change to the lifetime counter that is no business of the balance."""
    wallet = node.wallets.get(meter.resource)
    book = caught_up(ledger, node, meter) if wallet and wallet.allowances else None
    yield
    if book is not None:
        store(ledger, meter, book)


def follow_allowances(ledger: Ledger, node: Node, at: int | None = None) -> None:
    """After a change to a budget's limits, which took effect `at`. The old ones held until then."""
    for resource in sorted({*node.limits, *node.wallets}):
        if allowances.of(node, resource) != node.wallets.get(resource, wallets.EMPTY).terms:
            meter = ledger.meter(node.place, resource, ledger.now)
            store(ledger, meter, caught_up(ledger, node, meter, at))
