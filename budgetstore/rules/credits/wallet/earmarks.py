"""Earmarks: if a pack expires while a call is running, that call is still paid from the pack.

A hold reserves against the total of the lots, and draws on them only when it settles. A reset, an
expiry or a change of plan could remove the lots that would have paid. So just before any of these,
the open holds get an earmark: what they would draw if they settled in full.
"""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from budgetstore.rules.core import wallets
from budgetstore.rules.core.wallets import Earmark, Lot, Parts
from budgetstore.rules.credits.wallet import lots
from budgetstore.rules.credits.wallet.book import Book, Taken, merge_parts, take_first, total_of
from budgetstore.values.credits import Allowance


def set_aside(book: Book) -> bool:
    """Earmark lots for all open holds, oldest first. True if that needed a new earmark."""
    if not book.uncovered:
        return False
    unmarked = book.reserved - sum(earmark.reserved for earmark in book.earmarks)
    earmarks = [*book.earmarks, Earmark(book.wallet.serial + 1, unmarked)]
    # Holds admitted while the budget had no allowance are free, so they earmark no real lot.
    free = Counter(
        dict(book.free_parts() if book.allowances else [(lots.UNLIMITED, book.reserved)])
    )
    for number, earmark in enumerate(earmarks):
        if added := take_first(free.items(), earmark.reserved - earmark.total):
            free -= Counter(dict(added))
            earmarks[number] = replace(earmark, parts=merge_parts([*earmark.parts, *added]))
    book.set_earmarks(earmarks)
    return unmarked > 0


def add_lapsed(book: Book, lapsed: Iterable[Lot]) -> None:
    """Add just-lapsed credit to the newest earmark, so its holds use that before live lots."""
    *older, newest = book.earmarks
    spare = [(lot.id, lot.remaining - book.earmarked[lot.id]) for lot in lapsed]
    book.set_earmarks([*older, _trimmed(book, newest, [*newest.parts, *spare])])


def move_with_rollover(book: Book, old: Lot, new: Lot, carried: int) -> None:
    """Point earmarks at the `new` lot for whatever they need of the credit that rolled into it.

    `old` is the ended lot as it was before `carried` left it.
    """
    if not book.earmarked[old.id]:
        return
    staying = max(old.remaining, book.earmarked[old.id]) - carried
    earmarks = []
    for earmark in book.earmarks:
        parts = []
        for lot_id, amount in earmark.parts:
            if lot_id == old.id:
                stays = min(amount, staying)
                parts += [(old.id, stays), (new.id, amount - stays)]
                staying -= stays
            else:
                parts.append((lot_id, amount))
        earmarks.append(replace(earmark, parts=merge_parts(parts)))
    book.set_earmarks(earmarks)


def pay_debt_with_lapsed(book: Book, at: int) -> None:
    """Pay debt from earmarked credit that has lapsed. Those holds then draw on later credit.

    Had a hold settled before the lapse, what it left unused would have paid the debt. Paying now
    gives the same result, where the unused part would otherwise be lost.
    """
    if not (book.debt.amount and book.earmarks):
        return
    gone = {
        lot_id
        for lot_id, amount in book.earmarked.items()
        if lot_id != lots.UNLIMITED
        and (not book.is_live(lot_id) or amount > book.lots[lot_id].remaining)
    }
    earmarks = []
    for earmark in book.earmarks:
        paid = take_first((part for part in earmark.parts if part[0] in gone), book.debt.amount)
        for lot_id, amount in paid:
            book.draw_from(lot_id, amount)
            book.debt.pay(lot_id, amount, at)
            book.count_drawn_before(at, lot_id, amount)
        earmarks.append(replace(earmark, parts=_without(earmark.parts, paid)))
    book.set_earmarks(earmarks)
    _cap_reserved_earlier(book)


def trim(book: Book, without: Iterable[str] = ()) -> None:
    """Release the live credit that earmarks no longer need, and all of the lots in `without`."""
    gone = set(without)
    book.set_earmarks(
        _trimmed(book, earmark, (part for part in earmark.parts if part[0] not in gone))
        for earmark in book.earmarks
    )
    _cap_reserved_earlier(book)


def settle(book: Book, earmark: Earmark, admitted_at: int, charge: int, freed: int) -> Taken:
    """Charge one of an earmark's holds. `freed` is what it stops reserving (negative to grow).

    An overage may take only what the earmark's other holds will not need.
    """
    others = max(0, earmark.reserved - freed)
    most = max(freed, earmark.total - others) if freed > 0 else 0
    parts = sorted(earmark.parts, key=lambda part: _lowers_balance(book, part[0], admitted_at))
    used = take_first(parts, min(charge, most))
    taken = [drawn for part in used for drawn in _draw(book, earmark, *part)]
    after = _trimmed(book, replace(earmark, reserved=others), _without(earmark.parts, used))
    book.set_earmarks(after if each is earmark else each for each in book.earmarks)
    for name, period in book.periods.items():
        if name in book.allowances and period.id in dict(parts):
            book.refill(period, carried=carried_within(book, period, book.allowances[name]))
        elif period.id in dict(parts):
            lapse_carried(book, period)
    released = wallets.covered([earmark]) - wallets.covered([after])
    _count_in_moved_periods(book, admitted_at, taken, released)
    return taken


def _lowers_balance(book: Book, lot_id: str, admitted_at: int) -> bool:
    """Whether paying from this lot lowers the balance: it is live, or this period has the hold."""
    name = lots.allowance_of(lot_id) or ""
    period = book.periods.get(name) if name in book.allowances else None
    return book.is_live(lot_id) or (period is not None and admitted_at >= period.starts_at)


def _draw(book: Book, earmark: Earmark, lot_id: str, amount: int) -> Taken:
    """Spend earmarked credit. Rollover that pays an earlier period's hold comes off `carried`."""
    lot = book.lots.get(lot_id)
    if lot is None:  # the hold was admitted while the budget had no allowance
        return [(lot_id, amount)]
    rolled = min(amount, lot.carried, lot.remaining) if _is_older(earmark, lot) else 0
    lot = replace(
        lot, carried=lot.carried - rolled, paid_from_carried=lot.paid_from_carried + rolled
    )
    book.put(lot, remaining=lot.remaining - rolled)
    book.draw_from(lot_id, amount - rolled)
    parts = (lots.carried_id(lot.allowance or ""), rolled), (lot_id, amount - rolled)
    return [part for part in parts if part[1]]


def _is_older(earmark: Earmark, lot: Lot) -> bool:
    """Whether the earmark was made before the lot, or by the same event as the lot."""
    return earmark.serial <= lot.age + 1


def rolled_over_for_holds(book: Book, lot: Lot) -> int:
    """How much of a period's rollover is earmarked for holds from earlier periods."""
    older = (earmark for earmark in book.earmarks if _is_older(earmark, lot))
    return min(lot.carried, sum(dict(earmark.parts).get(lot.id, 0) for earmark in older))


def carried_within(book: Book, lot: Lot, terms: Allowance) -> int:
    """How much rollover a period keeps under a new cap. What open holds need is extra."""
    return min(lot.carried, terms.rollover + rolled_over_for_holds(book, lot))


def lapse_carried(book: Book, lot: Lot) -> None:
    """Let a removed allowance's rollover lapse, except for what open holds still need."""
    lapsing = max(0, min(lot.carried, lot.remaining) - rolled_over_for_holds(book, lot))
    lot = replace(lot, carried=lot.carried - lapsing, lapsed=lot.lapsed + lapsing)
    book.put(lot, remaining=lot.remaining - lapsing)


def move_rolled_over(book: Book, old: Lot, new: Lot) -> None:
    """When `new` replaces `old` and takes its rollover, point older earmarks at `new`."""
    earmarks = [*book.earmarks]
    for number, earmark in enumerate(earmarks):
        if _is_older(earmark, old):
            parts = ((new.id if lot_id == old.id else lot_id, n) for lot_id, n in earmark.parts)
            earmarks[number] = replace(earmark, parts=merge_parts(parts))
    book.set_earmarks(earmarks)


def _count_in_moved_periods(book: Book, admitted_at: int, taken: Taken, released: int) -> None:
    """Count a charge in each period that a new calendar stretched back over the hold."""
    for period in book.periods.values():
        if admitted_at >= period.starts_at:
            used = total_of(_of_earlier_lots(period, taken))
            book.put(
                period,
                used_earlier=period.used_earlier + used,
                remaining=max(0, period.remaining - used),
                reserved_earlier=period.reserved_earlier and period.reserved_earlier - released,
            )
    _cap_reserved_earlier(book)


def _cap_reserved_earlier(book: Book) -> None:
    """Cap `reserved_earlier` at what is earmarked on the same allowance's earlier lots."""
    for period in book.periods.values():
        if period.reserved_earlier:
            most = total_of(_of_earlier_lots(period, book.earmarked.items()))
            book.put(period, reserved_earlier=max(0, min(period.reserved_earlier, most)))


def _of_earlier_lots(period: Lot, parts: Iterable[tuple[str, int]]) -> Taken:
    its_own = period.id, lots.carried_id(period.allowance or "")
    ours = (part for part in parts if lots.allowance_of(part[0]) == period.allowance)
    return [part for part in ours if part[0] not in its_own]


def _trimmed(book: Book, earmark: Earmark, parts: Iterable[tuple[str, int]]) -> Earmark:
    """The earmark with all of the lapsed `parts`, and only as much of the live ones as needed."""
    parts = merge_parts(parts)
    lapsed = [part for part in parts if not book.is_live(part[0])]
    live = (part for part in parts if book.is_live(part[0]))
    kept = dict([*lapsed, *take_first(live, earmark.reserved - total_of(lapsed))])
    return replace(earmark, parts=tuple((each, kept[each]) for each, _ in parts if each in kept))


def _without(parts: Iterable[tuple[str, int]], taken: Taken) -> Parts:
    return tuple((Counter(dict(parts)) - Counter(dict(taken))).items())
