"""Bringing a budget's wallets up to date with the clock, and with changes to its allowances."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Node
from budgetstore.rules.core.wallets import Allowances, Lot
from budgetstore.rules.credits import drawn, journal, moved_periods, rewinding
from budgetstore.rules.credits.wallet import allowances, earmarks, lots, resets
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.values.limit_names import POSTPAID
from budgetstore.vocabulary import LineKind


def advance_wallets(ledger: Ledger, node: Node) -> None:
    due = [resource for resource, wallet in node.wallets.items() if wallet.due_at <= ledger.now]
    ledger.expect((node.place,), due, ledger.now)
    for resource in sorted(due):
        _advance(ledger, ledger.meter(node.place, resource, ledger.now), ledger.now)


def _advance(ledger: Ledger, meter: Meter, to: int) -> None:
    editor = journal.open_wallet(ledger, meter)
    resets.advance(editor, to)
    journal.store_wallet(ledger, meter, editor)


def update_allowances(
    ledger: Ledger,
    node: Node,
    *,
    asked: bool = False,
    scheduled: bool = False,
    restart: bool = False,
) -> None:
    """Apply a change of limits to a budget's wallets. The old allowances apply until now.

    `asked` is for a change that a caller just made. It raises ClockError if a clock far ahead wrote
    the wallet. `scheduled` is for a plan change that was set in advance for this instant.
    `restart` is for one that begins a new cycle.
    """
    for resource in sorted({*node.limits, *node.wallets}):
        wallet = node.wallets.get(resource, wallets.EMPTY)
        in_force = allowances.with_postpaid(allowances.of(node, resource), wallet.periods)
        if in_force != wallet.terms:
            meter = ledger.meter(node.place, resource, ledger.now)
            # Earlier resets get their own event, where a late `record` looks for what applied then.
            if wallet.edition and wallet.due_at < ledger.now:
                _advance(ledger, meter, ledger.now - 1)
            editor = journal.open_wallet(ledger, meter)
            if asked:
                rewinding.require_not_ahead(editor.wallet, node.place, resource, ledger.now)
            resets.advance(editor, ledger.now, new_terms_follow=scheduled)
            if restart:
                resets.restart(editor, in_force, ledger.now)
            drawn_since = partial(drawn.since, ledger, meter, editor)
            adopt(editor, in_force, ledger.now, drawn_since, with_reset=scheduled or restart)
            if restart:
                resets.drop_unused_periods(editor, ledger.now)
            journal.store_wallet(ledger, meter, editor)


def adopt(
    editor: WalletEditor,
    in_force: Allowances,
    at: int,
    drawn_since: moved_periods.DrawnSince,
    *,
    with_reset: bool = False,
) -> None:
    """Switch a wallet to these allowances at `at`. It must already be advanced to `at`.

    `with_reset` says that a reset at `at` is part of this change even for a busy budget.
    """
    earmarks.set_aside(editor)
    at, before, balance = max(at, editor.as_of), editor.allowances, editor.balance
    if editor.wallet.serial:  # not for a new wallet, where `rewind` would have nothing to restore
        editor.as_of = at
    _note_downgrades(editor, in_force, at, with_reset=with_reset)
    editor.set_allowances(in_force)
    editor.note_allowance_change(at)
    for name, terms in sorted(in_force.items()):
        lot = editor.periods.get(name)
        if lot is not None and terms == before.get(name):
            continue
        # A postpaid room keeps step with its allowance, which is earlier in this order.
        leader = editor.periods.get(name.removeprefix(POSTPAID))
        starts_at, ends_at = allowances.period(terms, at, leader.expires_at if leader else at)
        if lot is None:
            editor.restarts += bool(editor.wallet.serial)
            editor.grant(name, starts_at, ends_at)
        elif lot.starts_at == starts_at:
            earmarks.cap_rollover(editor, replace(lot, expires_at=ends_at))
        else:
            granted = before.get(name, terms).amount or 0
            moved_periods.move(editor, lot, granted, (starts_at, ends_at), drawn_since)
        editor.note_allowance_change(at)
    credit = {name for name in in_force if not lots.is_postpaid(name)}
    added = sorted(credit - before.keys())
    for removed in sorted(before.keys() - in_force.keys()):
        _hand_over_carried(editor, editor.periods[removed], added)
    editor.note(LineKind.LAPSED, at)  # what is handed over did not lapse with its allowance
    earmarks.trim(editor)
    # A larger allowance arms the alerts, even if it is all used. So does a period that has moved
    # and gives more. The debt that a downgrade pays raises the balance too, but must not arm them.
    kept = credit & before.keys()
    is_larger = any((in_force[name].amount or 0) > (before[name].amount or 0) for name in kept)
    editor.replenished |= bool(added) or is_larger or editor.balance > balance
    earmarks.pay_debt_with_lapsed(editor, at)
    editor.finish_change(at)


def _note_downgrades(
    editor: WalletEditor, in_force: Allowances, at: int, *, with_reset: bool
) -> None:
    """Date each lowered allowance. At a reset, a statement shows a smaller grant and no lapse."""
    for name, terms in editor.allowances.items():
        lot, amount = editor.periods[name], in_force[name].amount if name in in_force else 0
        if (less := (terms.amount or 0) - (amount or 0)) > 0 and not lot.is_postpaid:
            is_fresh = with_reset and (lot.starts_at, lot.age) == (at, editor.wallet.serial)
            editor.put(lot, lowered_at=at, remaining=max(0, lot.remaining - less * is_fresh))
            editor.note(LineKind.GRANTED, at)


def _hand_over_carried(editor: WalletEditor, old: Lot, successors: Sequence[str]) -> None:
    """Pass a removed allowance's unspent rollover to the allowances that replace it.

    Each takes as much as its own `rollover` allows, and the rest lapses.
    """
    for name in successors:
        new = editor.periods[name]
        room = max(0, editor.allowances[name].rollover - new.carried)
        carried = min(old.carried, old.remaining, room)
        new = editor.refill(new, carried=new.carried + carried)
        earmarks.move_with_rollover(editor, old, new, carried)
        old = editor.put(old, carried=old.carried - carried, remaining=old.remaining - carried)
    earmarks.lapse_carried(editor, old)
