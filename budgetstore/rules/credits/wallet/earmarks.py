"""Earmarks: if a pack expires while a call is running, that call is still paid from the pack.

A hold reserves against the total of the lots, and draws on them only when it settles. A reset, an
expiry or a change of plan could remove the lots that would have paid. So just before any of these,
the open holds get an earmark: what they would draw if they settled in full.
"""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.entries import Entry
from budgetstore.rules.core.wallets import Earmark, Lot
from budgetstore.rules.credits.wallet import lots
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.credits.wallet.parts import Taken, merge_parts, take_first, total_of, without
from budgetstore.vocabulary import LineKind


def set_aside(editor: WalletEditor) -> bool:
    """Earmark lots for all open holds, oldest first. True if that needed a new earmark."""
    if not editor.uncovered:
        return False
    unmarked = editor.reserved - sum(earmark.reserved for earmark in editor.earmarks)
    earmarks = [*editor.earmarks, Earmark(editor.wallet.serial + 1, unmarked)]
    # Holds admitted while the budget had no allowance are free, so they earmark no real lot.
    parts = editor.free_parts() if editor.allowances else [(lots.UNLIMITED, editor.reserved)]
    free = Counter(dict(parts))
    for number, earmark in enumerate(earmarks):
        if added := take_first(free.items(), earmark.reserved - earmark.total):
            free -= Counter(dict(added))
            earmarks[number] = replace(earmark, parts=merge_parts([*earmark.parts, *added]))
    editor.set_earmarks(earmarks)
    return unmarked > 0


def add_lapsed(editor: WalletEditor, lapsed: Iterable[Lot]) -> None:
    """Set aside credit that has just expired for the running calls, which will spend it first."""
    *older, newest = editor.earmarks
    credit = (lot for lot in lapsed if not lot.is_postpaid)
    spare = [(lot.id, wallets.free_in(lot, editor.earmarked)) for lot in credit]
    editor.set_earmarks([*older, _trim_one(editor, newest, [*newest.parts, *spare])])


def move_with_rollover(editor: WalletEditor, old: Lot, new: Lot, carried: int) -> None:
    """Point earmarks at the `new` lot for whatever they need of the credit that rolled into it.

    `old` is the ended lot as it was before `carried` left it.
    """
    if not editor.earmarked[old.id]:
        return
    staying = max(old.remaining - old.reserved_earlier, editor.earmarked[old.id]) - carried
    staying += new.reserved_earlier  # a moved period pays for its own calls, so they need none
    earmarks = []
    for earmark in editor.earmarks:
        parts = []
        for lot_id, amount in earmark.parts:
            if lot_id == old.id:
                stays = min(amount, staying)
                parts += [(old.id, stays), (new.id, amount - stays)]
                staying -= stays
            else:
                parts.append((lot_id, amount))
        earmarks.append(replace(earmark, parts=merge_parts(parts)))
    editor.set_earmarks(earmarks)


def pay_debt_with_lapsed(editor: WalletEditor, at: int) -> None:
    """Pay debt from earmarked credit that has lapsed. Those holds then draw on later credit.

    Had a hold settled before the lapse, what it left unused would have paid the debt. Paying now
    gives the same result, where the unused part would otherwise be lost.
    """
    if not (editor.debt.amount and editor.earmarks):
        return
    gone = {
        lot_id
        for lot_id, amount in editor.earmarked.items()
        if not (lot_id == lots.UNLIMITED or lots.is_postpaid(lot_id))
        and amount > _still_live(editor, lot_id)
    }
    earmarks = []
    for earmark in editor.earmarks:
        paid = take_first((part for part in earmark.parts if part[0] in gone), editor.debt.amount)
        for lot_id, amount in paid:
            editor.draw_from(lot_id, amount)
            if period := _replacement(editor, lot_id):
                editor.refill(period, used_earlier=period.used_earlier + amount)
            editor.debt.pay(lot_id, amount, at)
            editor.count_drawn_before(at, lot_id, amount)
            editor.note(LineKind.LAPSED, at, request_id=editor.lots[lot_id].request_id)
        earmarks.append(replace(earmark, parts=without(earmark.parts, paid)))
    editor.set_earmarks(earmarks)
    _cap_reserved_earlier(editor)


def _still_live(editor: WalletEditor, lot_id: str) -> int:
    lot = _replacement(editor, lot_id) or editor.lots[lot_id]
    return lot.remaining if editor.is_live(lot.id) else 0


def trim(editor: WalletEditor, dropping: Iterable[str] = ()) -> None:
    """Release the live credit that earmarks no longer need, and all of the lots in `dropping`."""
    gone = set(dropping)
    editor.set_earmarks(
        _trim_one(editor, earmark, (part for part in earmark.parts if part[0] not in gone))
        for earmark in editor.earmarks
    )
    _cap_reserved_earlier(editor)


def release_spare(editor: WalletEditor, lot_id: str) -> None:
    """Take back what earmarks have of a lapsed lot beyond what their holds reserve."""
    editor.set_earmarks(
        replace(each, parts=without(each.parts, [(lot_id, max(0, each.total - each.reserved))]))
        for each in editor.earmarks
    )


def settle(
    editor: WalletEditor, earmark: Earmark, admitted_at: int, charge: int, freed: int
) -> Taken:
    """Charge one of an earmark's holds. `freed` is what it stops reserving (negative to grow).

    An overage may take only what the earmark's other holds will not need.
    """
    others = max(0, earmark.reserved - freed)
    most = max(freed, earmark.total - others) if freed > 0 else 0
    parts = sorted(earmark.parts, key=lambda part: _turn(editor, part[0], admitted_at))
    used = take_first(parts, min(charge, most))
    taken = [drawn for part in used for drawn in _draw(editor, earmark, *part)]
    after = _trim_one(editor, replace(earmark, reserved=others), without(earmark.parts, used))
    editor.set_earmarks(after if each is earmark else each for each in editor.earmarks)
    for name, period in editor.periods.items():
        if name in editor.allowances and period.id in dict(parts):
            cap_rollover(editor, period)
        elif period.id in dict(parts):
            lapse_carried(editor, period)
    _count_in_moved_periods(editor, admitted_at, taken, earmark, after)
    return taken


def _turn(editor: WalletEditor, lot_id: str, admitted_at: int) -> tuple[bool, bool]:
    """A sort key. Lapsed credit pays first, then what lowers the balance, then postpaid room."""
    name = lots.allowance_of(lot_id) or ""
    period = editor.periods.get(name) if name in editor.allowances else None
    has_the_hold = period is not None and admitted_at >= period.starts_at
    return lots.is_postpaid(lot_id), editor.is_live(lot_id) or has_the_hold


def _draw(editor: WalletEditor, earmark: Earmark, lot_id: str, amount: int) -> Taken:
    """Spend earmarked credit. An earlier period's hold spends the period's rollover first."""
    lot = editor.lots.get(lot_id)
    if lot is None:  # the hold was admitted while the budget had no allowance
        return [(lot_id, amount)]
    rolled = min(amount, lot.carried) if _is_older(earmark, lot) else 0
    parts = editor.draw_carried(lot, rolled), (lot_id, amount - rolled)
    editor.draw_from(lot_id, amount - rolled)
    return [part for part in parts if part[1]]


def _is_older(earmark: Earmark, lot: Lot) -> bool:
    """Whether the earmark was made before the lot, or by the same event as the lot."""
    return earmark.serial <= lot.age + 1


def rolled_over_for_holds(editor: WalletEditor, lot: Lot) -> int:
    """How much of a period's rollover is earmarked for holds from earlier periods."""
    older = (earmark for earmark in editor.earmarks if _is_older(earmark, lot))
    return min(lot.carried, sum(dict(earmark.parts).get(lot.id, 0) for earmark in older))


def cap_rollover(editor: WalletEditor, lot: Lot) -> None:
    """Refill a period, keeping only the rollover that its allowance allows or open holds need."""
    most = editor.allowances[lot.allowance or ""].rollover + rolled_over_for_holds(editor, lot)
    lapsing = min(max(0, lot.carried - most), lot.remaining)
    editor.lapse_rollover(lot, lapsing)
    editor.entries.add(Entry(LineKind.LAPSED, editor.as_of, -lapsing))
    editor.refill(lot, carried=min(lot.carried, most))


def lapse_carried(editor: WalletEditor, lot: Lot) -> None:
    """Let a removed allowance's rollover lapse, except for what open holds still need."""
    lapsing = max(0, min(lot.carried, lot.remaining) - rolled_over_for_holds(editor, lot))
    editor.lapse_rollover(lot, lapsing)
    editor.put(lot, carried=lot.carried - lapsing, remaining=lot.remaining - lapsing)


def move_rolled_over(editor: WalletEditor, old: Lot, new: Lot) -> None:
    """When `new` replaces `old` and takes its rollover, point older earmarks at `new`."""
    earmarks = [*editor.earmarks]
    for number, earmark in enumerate(earmarks):
        if _is_older(earmark, old):
            parts = ((new.id if lot_id == old.id else lot_id, n) for lot_id, n in earmark.parts)
            earmarks[number] = replace(earmark, parts=merge_parts(parts))
    editor.set_earmarks(earmarks)


def _count_in_moved_periods(
    editor: WalletEditor, admitted_at: int, taken: Taken, before: Earmark, after: Earmark
) -> None:
    """Count a charge in each period that a new calendar stretched back over the hold."""
    for period in (*editor.periods.values(), *_ended_and_reserving(editor)):
        if admitted_at >= period.starts_at and not period.restarted:
            used = total_of(_of_earlier_lots(editor, period, taken))
            needed, still_needed = (
                min(each.reserved, total_of(_of_earlier_lots(editor, period, each.parts)))
                for each in (before, after)
            )
            released = min(period.reserved_earlier, needed - still_needed)
            editor.put(
                period,
                used_earlier=period.used_earlier + used,
                remaining=max(0, period.remaining - used),
                reserved_earlier=period.reserved_earlier - released,
            )
    _cap_reserved_earlier(editor)


def _cap_reserved_earlier(editor: WalletEditor) -> None:
    """Cap `reserved_earlier` at what is earmarked on the earlier lots that it overlaps."""
    for period in editor.periods.values():
        if period.reserved_earlier:
            earlier = _of_earlier_lots(editor, period, editor.earmarked.items())
            most = total_of(part for part in earlier if _replacement(editor, part[0]))
            editor.put(period, reserved_earlier=max(0, min(period.reserved_earlier, most)))
    for period in _ended_and_reserving(editor):
        most = total_of(_of_earlier_lots(editor, period, editor.earmarked.items()))
        if (spent := period.reserved_earlier - most) > 0:  # such as on debt
            left, used = max(0, period.remaining - spent), period.used_earlier + spent
            editor.put(period, remaining=left, used_earlier=used, reserved_earlier=most)


def _ended_and_reserving(editor: WalletEditor) -> list[Lot]:
    """The moved periods that have ended while an earlier lot's calls are still running."""
    reserving = (lot for lot in editor.lots.values() if lot.awaits_earlier_calls)
    return [lot for lot in reserving if lot.expires_at <= editor.as_of]


def _of_earlier_lots(editor: WalletEditor, period: Lot, parts: Iterable[tuple[str, int]]) -> Taken:
    its_own = period.id, lots.carried_id(period.allowance or "")
    ours = (part for part in parts if lots.allowance_of(part[0]) == period.allowance)
    others = (part for part in ours if part[0] not in its_own)
    if period.expires_at > editor.as_of:
        return [*others]
    return [part for part in others if editor.lots[part[0]].age <= period.age]


def _replacement(editor: WalletEditor, lot_id: str) -> Lot | None:
    """The moved period that overlaps this earlier lot, and so has the same credit again."""
    lot = editor.lots.get(lot_id)
    if lot is None or lot.allowance not in editor.allowances:
        return None
    period = editor.periods.get(lot.allowance or "")
    if period is None or period.id == lot_id:
        return None
    # A period that begins as the lot ends still has any call that was admitted at that instant.
    shares_a_call = period.starts_at == lot.expires_at and period.reserved_earlier
    return period if period.starts_at < lot.expires_at or shares_a_call else None


def _trim_one(editor: WalletEditor, earmark: Earmark, parts: Iterable[tuple[str, int]]) -> Earmark:
    """The earmark with all the lapsed credit in `parts`, and only as much of the rest as needed."""
    parts = merge_parts(parts)
    credit = (part for part in parts if not lots.is_postpaid(part[0]))
    # A moved period has an earlier lot's credit again, so that credit has not lapsed.
    ended = _ended_and_reserving(editor)
    again = {lot_id for each in ended for lot_id, _ in _of_earlier_lots(editor, each, parts)}
    again |= {lot_id for lot_id, _ in parts if _replacement(editor, lot_id)}
    live = [part for part in credit if editor.is_live(part[0]) or part[0] in again]
    live += (part for part in parts if lots.is_postpaid(part[0]))
    lapsed = without(parts, live)
    kept = dict([*lapsed, *take_first(live, earmark.reserved - total_of(lapsed))])
    return replace(earmark, parts=tuple((each, kept[each]) for each, _ in parts if each in kept))
