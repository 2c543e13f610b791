"""Bringing a budget's wallets up to `ledger.now`, and under its allowances as they then are."""

from functools import partial

from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Node
from budgetstore.rules.credits import drawn, journal, new_terms, rewinding
from budgetstore.rules.credits.wallet import allowances, resets
from budgetstore.rules.ledger.ledger import Ledger


def advance_wallets(ledger: Ledger, node: Node) -> None:
    due = [resource for resource, wallet in node.wallets.items() if wallet.due_at <= ledger.now]
    ledger.expect((node.place,), due, ledger.now)
    for resource in sorted(due):
        meter = ledger.meter(node.place, resource, ledger.now)
        book = journal.open_wallet(ledger, meter)
        resets.advance(book, ledger.now)
        journal.store_wallet(ledger, meter, book)


def update_allowances(
    ledger: Ledger, node: Node, *, asked: bool = False, scheduled: bool = False
) -> None:
    """After a change to a budget's limits. The old allowances held until now.

    A change that a caller has just `asked` for raises ClockError if the wallet is ahead.
    """
    for resource in sorted({*node.limits, *node.wallets}):
        in_force = allowances.of(node, resource)
        if in_force != node.wallets.get(resource, wallets.EMPTY).terms:
            meter = ledger.meter(node.place, resource, ledger.now)
            book = journal.open_wallet(ledger, meter)
            if asked:
                rewinding.require_not_ahead(book.wallet, node.place, resource, ledger.now)
            resets.advance(book, ledger.now, new_terms_follow=scheduled)
            drawn_since = partial(drawn.since, ledger, meter, book)
            new_terms.adopt(book, in_force, ledger.now, drawn_since)
            journal.store_wallet(ledger, meter, book)
