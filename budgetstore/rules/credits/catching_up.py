"""Bringing a budget's wallets up to date with the clock, and with changes to its allowances."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.state import Node
from budgetstore.rules.core.wallets import Allowances, Lot
from budgetstore.rules.credits import drawn, journal, rewinding
from budgetstore.rules.credits.wallet import allowances, earmarks, lots, resets
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import Meter
from budgetstore.values.instants import ONE_SECOND
from budgetstore.values.limit_names import POSTPAID
from budgetstore.vocabulary import LineKind

# `drawn.since`, taking only its last three arguments: `start`, `end` and `paid_from`.
DrawnSince = Callable[[int, int, int], drawn.Drawings]

_BETWEEN_ZONES = 26 * 3_600 * ONE_SECOND  # the most by which two zones' midnights differ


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
    drawn_since: DrawnSince,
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
            _move_period(editor, lot, granted, (starts_at, ends_at), drawn_since)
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


def _move_period(
    editor: WalletEditor, old: Lot, granted: int, period: tuple[int, int], drawn_since: DrawnSince
) -> None:
    """Restart a period on a new calendar. As for a `Limit`, it counts all spent since its start.

    A new time zone shifts periods by hours, which must not repeat or undo a rollover. So a period
    that nearly matches the old period, the next or the previous is treated as being that period.
    """
    starts_at, ends_at = period
    name, slack = old.allowance or "", min(_BETWEEN_ZONES, (ends_at - starts_at) // 3)
    terms, is_the_same = editor.allowances[name], abs(starts_at - old.starts_at) <= slack
    paid_from = min(starts_at, old.counts_payments_from) if is_the_same else starts_at
    # Skip holds dated after the old period. A wrong clock made them, and `rewind` recharged them.
    since = drawn_since(starts_at, old.expires_at, paid_from)
    used, used_of_old = max(0, since.by_allowance.get(name, 0)), old.used + old.used_earlier
    drawn = max(0, since.total)
    if is_the_same or starts_at < old.starts_at:
        before = drawn_since(old.starts_at, old.expires_at, old.counts_payments_from)
        used = _recounted(used_of_old, before.by_allowance.get(name, 0), used)
        drawn = _recounted(old.drawn, before.total, since.total)
        if starts_at < old.starts_at and drawn > old.drawn and not old.is_postpaid:
            editor.absorbed.append((name, starts_at, drawn - old.drawn))
        loses_no_call = starts_at < old.starts_at or since == before
        if is_the_same and loses_no_call:
            moved = replace(
                old,
                starts_at=starts_at,
                expires_at=ends_at,
                paid_from=paid_from,
                drawn=drawn,
                used_earlier=used - old.used,
                reserved_earlier=old.reserved_earlier + since.reserved - before.reserved,
            )
            _keep_lot(editor, old, moved, granted)
            return
    if abs(starts_at - old.expires_at) <= slack:  # it is the next period: roll over
        carried = max(0, granted + old.carried - (used_of_old - used))
    elif abs(ends_at - old.starts_at) <= slack:  # it is the previous period: undo a rollover
        carried = max(0, old.carried - granted + (used - used_of_old))
    else:  # an unrelated period: spending uses the allowance first, so unspent rollover is kept
        unspent = min(old.carried, old.remaining)
        spent = min(old.carried - unspent, max(0, used - granted))
        carried, used = unspent + spent, min(used, granted + spent) if unspent else used

    if old.is_postpaid and starts_at < old.starts_at:  # no period ends, so its invoice goes on
        earlier = {"used_earlier": max(0, used - old.used), "reserved_earlier": since.reserved}
        editor.refill(old, starts_at=starts_at, expires_at=ends_at, **earlier)
        return
    passed_on = min(carried, old.remaining)
    left = {"remaining": old.remaining - passed_on, "passed_on": passed_on}
    editor.put(old, expires_at=editor.as_of, **left)
    if starts_at > old.starts_at:  # the time before the new start becomes an ended period
        first_part = replace(old, expires_at=starts_at, drawn=max(0, old.drawn - drawn))
        editor.end_period(first_part, granted=granted)
    editor.restarts += 1
    new = editor.grant(
        name,
        starts_at,
        ends_at,
        carried=min(carried, terms.rollover + earmarks.rolled_over_for_holds(editor, old)),
        drawn=drawn,
        used_earlier=used,
        reserved_earlier=since.reserved,
        paid_from=paid_from,
    )
    editor.lapse_rollover(old, passed_on - new.carried)
    if new.carried:
        earmarks.move_rolled_over(editor, old, new)


def _keep_lot(editor: WalletEditor, old: Lot, moved: Lot, granted: int) -> None:
    """Give a period new dates without a new lot, since refunds and earmarks name its lot."""
    if moved.starts_at < old.starts_at:
        earmarks.cap_rollover(editor, replace(moved, restarted=False))
        return
    earmarks.cap_rollover(editor, moved)
    # The hours before the new start become an ended period, for usage that is recorded late. Their
    # lot is older than any other, so it pays only where no other period covers those hours.
    lot_id, name = lots.gap_id(old.allowance or "", editor.wallet.serial), old.allowance
    gap = Lot(lot_id, old.priority, old.starts_at, 0, 0, moved.starts_at, age=-1, allowance=name)
    editor.end_period(editor.put(gap, carried=old.carried), granted=granted)


def _recounted(used: int, on_old_dates: int, on_new_dates: int) -> int:
    """A period's use once its start has moved, given what calls drew between each pair of dates.

    The dates alone miss what the period paid for earlier calls.
    """
    gained = on_new_dates - on_old_dates
    # The earlier calls that the period paid for may be the very calls that it gains.
    counted_twice = max(0, min(gained, used - on_old_dates))
    return max(0, used + gained - counted_twice)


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
