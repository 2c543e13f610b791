"""Bringing a budget's wallets up to date with the clock, and with changes to its allowances."""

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
        editor = journal.open_wallet(ledger, meter)
        resets.advance(editor, ledger.now)
        journal.store_wallet(ledger, meter, editor)


def update_allowances(
    ledger: Ledger, node: Node, *, asked: bool = False, scheduled: bool = False
) -> None:
    """Apply a change of limits to a budget's wallets. The old allowances apply until now.

    `asked` is for a change that a caller just made. It raises ClockError if a clock far ahead wrote
    the wallet. `scheduled` is for a plan change that was set in advance for this instant.
    """
    for resource in sorted({*node.limits, *node.wallets}):
        in_force = allowances.of(node, resource)
        if in_force != node.wallets.get(resource, wallets.EMPTY).terms:
            meter = ledger.meter(node.place, resource, ledger.now)
            editor = journal.open_wallet(ledger, meter)
            if asked:
                rewinding.require_not_ahead(editor.wallet, node.place, resource, ledger.now)
            resets.advance(editor, ledger.now, new_terms_follow=scheduled)
            drawn_since = partial(drawn.since, ledger, meter, editor)
            new_terms.adopt(editor, in_force, ledger.now, drawn_since)
            journal.store_wallet(ledger, meter, editor)
