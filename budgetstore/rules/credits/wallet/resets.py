"""Advancing a wallet through time: allowances reset, and credits start and expire.

No background job does this. The next call applies each missed instant in turn, so an idle wallet
gets the same history as a busy one. Only identical idle periods are applied in bulk.
"""

import dataclasses
from collections import deque

from msgspec.structs import replace

from budgetstore.rules.core.entries import Entry
from budgetstore.rules.core.wallets import Allowances, Lot
from budgetstore.rules.credits.wallet import allowances, earmarks
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.instants import FOREVER, to_datetime
from budgetstore.vocabulary import LineKind


def advance(editor: WalletEditor, to: int, *, new_terms_follow: bool = False) -> None:
    """Apply every reset, start and expiry up to `to`, with no spending in between.

    With `new_terms_follow`, a reset exactly at `to` pays no debt and gives no alert, because the
    plan change scheduled for that instant will do so.
    """
    credits = (lot for lot in editor.lots.values() if lot.allowance is None)
    turns = ((at, lot.id) for lot in credits for at in (lot.starts_at, lot.expires_at))
    waiting = deque(sorted(turn for turn in turns if editor.as_of < turn[0] <= to))
    last_reset: object = None
    while True:
        periods = editor.periods.values()
        ending = min(periods, key=lambda lot: (lot.expires_at, lot.is_postpaid), default=None)
        next_turn = waiting[0][0] if waiting else to + 1
        at = min(ending.expires_at if ending else FOREVER, next_turn)
        if at > to:
            return
        changing = []
        while waiting and waiting[0][0] == at:
            changing.append(editor.lots[waiting.popleft()[1]])
        through, this_reset = at, None
        if ending and not changing:
            this_reset = _reset_signature(editor, ending)
            steady = this_reset == last_reset
            through = _last_skippable(editor, ending, next_turn - 1, steady=steady)
        _apply_instant(editor, at, through, changing)
        last_reset = this_reset
        if not (new_terms_follow and editor.as_of == to):
            editor.finish_change(editor.as_of)


def restart(editor: WalletEditor, in_force: Allowances, at: int) -> None:
    """Reset early each allowance that `in_force` anchors at `at`, or no longer has.

    The wallet must be advanced to `at`, and adopt `in_force` next, which finishes the change.
    """
    anchor, ended = to_datetime(at), []
    earmarked = earmarks.set_aside(editor)
    lots, editor.as_of = editor.periods, max(editor.as_of, at)
    for name, lot in lots.items():
        terms = in_force.get(name) or editor.allowances.get(name)
        if terms is None or terms.per is None or lot.starts_at >= at:
            continue
        if name in in_force and terms.anchor != anchor:  # it has an anchor of its own
            continue
        lot = editor.put(lot, expires_at=at)
        if name in editor.allowances:
            _, ends_at = allowances.period(dataclasses.replace(terms, anchor=anchor), at, at)
            editor.put(_roll_over(editor, lot, 1, at, ends_at), restarted=True)
            ended.append(lot.id)
        else:  # it was removed and now comes back, so its old use is forgotten
            editor.end_period(lot, granted=lot.amount + lot.used_earlier - lot.carried)
    if earmarked:
        earmarks.add_lapsed(editor, (editor.lots[lot_id] for lot_id in ended))
    earmarks.pay_debt_with_lapsed(editor, at)
    editor.replenished |= bool(ended)


def drop_unused_periods(editor: WalletEditor, at: int) -> None:
    """Drop each period that `restart` began only to hand a removed allowance's rollover on."""
    for name, lot in editor.periods.items():
        if name not in editor.allowances and lot.restarted and lot.starts_at == at:
            editor.put(lot, expires_at=at)


def _reset_signature(editor: WalletEditor, ending: Lot) -> object:
    """A summary of a reset. Once two in a row match, later resets differ only in the debt."""
    own = ending.allowance, ending.remaining, ending.carried, editor.earmarked[ending.id]
    return own, editor.uncovered, editor.balance + editor.debt.amount, editor.earmarked.total()


def _last_skippable(editor: WalletEditor, ending: Lot, until: int, *, steady: bool) -> int:
    """The latest instant up to which resets in bulk give the same result as one by one."""
    at, periods = ending.expires_at, editor.periods.values()
    if any(_may_fall(editor, lot) for lot in periods):  # a fall may give an alert
        return at
    if not editor.debt.amount:
        grants = any(terms.amount for terms in editor.allowances.values())
        return at if editor.uncovered and grants else until  # open holds earmark each period
    if not steady:
        return at
    # Each period's amount pays the oldest debt, so stop before another allowance resets.
    others = (lot for lot in periods if lot is not ending and not lot.is_postpaid)
    until = min([until, *(lot.expires_at - 1 for lot in others)])
    terms = editor.allowances.get(ending.allowance or "")
    if terms and terms.amount:
        affordable = editor.debt.amount // terms.amount
        until = min(until, at + allowances.shortest_span(terms, affordable))
    return max(at, until)


def _may_fall(editor: WalletEditor, lot: Lot) -> bool:
    """Whether the next reset could leave less of this allowance than there is now.

    That can happen if the allowance was changed while holds were open.
    """
    terms = editor.allowances.get(lot.allowance or "")
    return bool(lot.reserved_earlier or (terms and lot.carried > terms.rollover))


def _apply_instant(editor: WalletEditor, at: int, through: int, changing: list[Lot]) -> None:
    """Start or expire the credits in `changing` at `at`, and reset allowances up to `through`."""
    ending = [lot for lot in editor.periods.values() if lot.expires_at <= through]
    renewing = [lot for lot in ending if lot.allowance in editor.allowances]
    starting = [lot for lot in changing if lot.remaining and lot.starts_at == at]
    expiring = [lot for lot in changing if lot.remaining and lot.expires_at == at]
    changes = bool(editor.allowances and (renewing or starting or expiring))
    earmarked = changes and earmarks.set_aside(editor)
    editor.as_of = max([at, *(lot.expires_at for lot in ending)])
    for lot in sorted(changing, key=lambda lot: lot.starts_at == at):
        editor.put(lot)
        kind = LineKind.CREDITED if lot.starts_at == at else LineKind.LAPSED
        editor.note(kind, at, request_id=lot.request_id)
    for lot in sorted(ending, key=lambda lot: lot.is_postpaid):  # debt is paid first
        if lot.allowance in editor.allowances:
            _renew(editor, editor.lots[lot.id], through)
        else:
            editor.end_period(lot, granted=lot.amount + lot.used_earlier - lot.carried)
            editor.put(lot, remaining=0)  # it lapsed when the allowance was removed
    if earmarked:
        earmarks.add_lapsed(editor, (editor.lots[lot.id] for lot in (*renewing, *expiring)))
    if changes:
        earmarks.pay_debt_with_lapsed(editor, at)
    editor.replenished |= bool(renewing or starting)


def _renew(editor: WalletEditor, lot: Lot, through: int) -> None:
    """End an allowance's period, and begin the period that contains `through`."""
    name = lot.allowance or ""
    terms, ended_at = editor.allowances[name], lot.expires_at
    starts_at, ends_at = allowances.period(terms, through, ended_at)
    idle = allowances.periods_between(terms, ended_at, starts_at)
    if idle > 0:  # a single lot stands for all the idle periods in between
        run = _roll_over(editor, lot, 1, ended_at, starts_at)
        granted = min(run.carried + idle * (terms.amount or 0), MAX_AMOUNT)
        paid = 0 if run.is_postpaid else min(editor.debt.amount, granted - run.carried)
        lot = editor.put(run, used=paid, remaining=granted - paid, count=idle)
        last_began_at, _ = allowances.period(terms, starts_at - 1, ended_at)
        _note_resets(editor, lot, LineKind.GRANTED, last_began_at, granted - run.remaining)
        if paid:
            editor.count_drawn([(run.id, paid)])
            editor.debt.pay(run.id, paid, ended_at)
    editor.as_of = max(editor.as_of, starts_at)
    _roll_over(editor, editor.lots[lot.id], max(1, idle), starts_at, ends_at)


def _roll_over(editor: WalletEditor, lot: Lot, count: int, starts_at: int, ends_at: int) -> Lot:
    """End a lot that stands for `count` periods, and return the next lot, with its rollover."""
    name = lot.allowance or ""
    terms = editor.allowances[name]
    carried = min(max(0, lot.remaining - lot.reserved_earlier), terms.rollover)
    lapsed = editor.put(lot, remaining=lot.remaining - carried, passed_on=carried).remaining
    editor.end_period(lot, granted=terms.amount or 0, lapsed=lapsed, count=count)
    successor = editor.grant(name, starts_at, ends_at, carried=carried)
    earmarks.move_with_rollover(editor, lot, successor, carried)
    _note_resets(editor, lot, LineKind.LAPSED, starts_at, -lapsed)
    _note_resets(editor, successor, LineKind.GRANTED, starts_at, successor.remaining - carried)
    return successor


def _note_resets(editor: WalletEditor, lot: Lot, kind: LineKind, at: int, amount: int) -> None:
    """Make one entry for the reset at `at`, or for all the resets that an idle lot stands for."""
    if lot.is_postpaid:
        return
    entry, terms = Entry(kind, at, amount), editor.allowances[lot.allowance or ""]
    if lot.count > 1:
        each = (terms.amount or 0) * (1 if kind is LineKind.GRANTED else -1)
        entry = replace(entry, each=each, allowance=lot.allowance, terms=terms.stored())
    editor.entries.add(entry)
