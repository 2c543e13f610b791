"""How an event on a hold draws on, or refunds, the balance of one of the hold's budgets."""

from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

from msgspec.structs import replace

from budgetstore.rules.core.entries import Entry
from budgetstore.rules.core.state import Hold, Node, Share, StoredEvent
from budgetstore.rules.core.wallets import Earmark, Wallet, deferred_in
from budgetstore.rules.credits import backdating, journal, refunds, rewinding
from budgetstore.rules.credits.refunds import Draw
from budgetstore.rules.credits.wallet import earmarks, lots
from budgetstore.rules.credits.wallet.editor import WalletEditor
from budgetstore.rules.credits.wallet.parts import Taken, billed_in, merge_parts, total_of
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.rules.ledger.meters import LIFETIME_SETTLED, LIFETIME_USED, Meter
from budgetstore.values.paths import lineage_of
from budgetstore.vocabulary import EventKind, LineKind


def draw(
    ledger: Ledger,
    event: StoredEvent,
    hold: Hold,
    node: Node,
    meter: Meter,
    change: Share,
    move: Callable[[], None],
) -> None:
    """Call `move` to change the counters, and record on the event which lots paid or got back."""
    resource, charge, freed = meter.resource, change[0] + change[3], -change[1]
    wallet = node.wallets[resource]
    may_be_earmarked = bool(wallet.earmarks and freed) and _may_be_earmarked(wallet, event, hold)
    is_backdated = event.kind is EventKind.CONSUME and backdating.applies(
        wallet, hold.admitted_at, ledger.now
    )
    if not (wallet.allowances or may_be_earmarked or is_backdated or charge < 0):
        return move()
    where: Draw = {"level": lineage_of(hold.places).index(node.place), "resource": resource}
    if not may_be_earmarked and _first_lot_covers(wallet, meter, hold, charge, freed):
        if charge:
            _record_draws(event, [where | {"lot": wallet.first_lot, "amount": charge}])
        return move()

    editor = journal.open_wallet(ledger, meter)
    if charge < 0:
        if event.details.get("cause") == "refund":  # a refund may fail, but a late commit may not
            rewinding.require_not_ahead(wallet, node.place, resource, ledger.now)
        draws = refunds.refund(ledger, meter, editor, hold, where, -charge)
        _note_call(editor, LineKind.REFUNDED, ledger.now, hold, draws)
        editor.note(LineKind.LAPSED, ledger.now)  # what went back to a lot that has lapsed
    else:
        if is_backdated:
            taken = backdating.pay(ledger, meter, editor, hold.admitted_at, charge)
        else:
            earmark = _earmark_of(ledger, meter, editor, hold) if may_be_earmarked else None
            taken = _pay(ledger, meter, editor, hold, earmark, charge, freed)
        draws = _draws_for(editor, hold, taken, charge)
        _note_later_packs(editor, taken, hold.admitted_at)
        _note_call(editor, LineKind.USED, hold.admitted_at, hold, draws)
        editor.note(LineKind.LAPSED, editor.as_of)  # such as rollover that was kept for this call
    editor.finish_change(ledger.now)
    move()
    journal.store_wallet(ledger, meter, editor)
    return _record_draws(event, [where | each for each in draws])


def _record_draws(event: StoredEvent, draws: list[Draw]) -> None:
    if draws:
        event.details = {**event.details, "draws": [*event.details.get("draws", ()), *draws]}


def _first_lot_covers(wallet: Wallet, meter: Meter, hold: Hold, charge: int, freed: int) -> bool:
    """Whether the first lot pays the whole charge with no alert, so no lot need be rewritten."""
    if charge < 0 or wallet.unpaid:
        return False
    if not charge:
        return True
    if hold.admitted_at < wallet.steady_since:
        return False
    if not meter.at_most(LIFETIME_SETTLED, wallet.mark + wallet.leeway - charge):
        return False
    overage = charge - freed
    return overage <= 0 or meter.at_most(LIFETIME_USED, wallet.ceiling - overage)


def _may_be_earmarked(wallet: Wallet, event: StoredEvent, hold: Hold) -> bool:
    if event.commit_index == hold.commit_index:  # this event is the hold's admission
        return False
    newest = wallet.earmarks[-1].commit_index
    return newest is None or _came_before(hold.commit_index, newest)


def _earmark_of(ledger: Ledger, meter: Meter, editor: WalletEditor, hold: Hold) -> Earmark | None:
    """The oldest earmark made after the hold. Commit indexes decide, as clocks can disagree.

    An earmark's event has no index until it is written, so the index is looked up and saved here.
    """
    place, resource = meter.place, meter.resource
    unknown = [each.serial for each in editor.earmarks if each.commit_index is None]
    event_ids = (journal.balance_id(place, resource, serial) for serial in unknown)
    found = dict(zip(unknown, journal.events_with(ledger, place, event_ids), strict=True))
    indexes = [each.commit_index or found[each.serial].commit_index for each in editor.earmarks]
    editor.set_earmarks(
        replace(earmark, commit_index=index) if index > 0 else earmark
        for earmark, index in zip(editor.earmarks, indexes, strict=True)
    )
    for earmark, index in zip(editor.earmarks, indexes, strict=True):
        if _came_before(hold.commit_index, index) and hold.admitted_at < earmark.admitted_before:
            return earmark
    return None


def _came_before(first: int, second: int) -> bool:
    """Compare commit indexes. Unwritten events, numbered -1, -2 and so on, come last."""
    return (first < 0, abs(first)) < (second < 0, abs(second))


def _pay(
    ledger: Ledger,
    meter: Meter,
    editor: WalletEditor,
    hold: Hold,
    earmark: Earmark | None,
    charge: int,
    freed: int,
) -> Taken:
    """Take a charge from the lots. An overage gets only what no other hold has reserved."""
    taken = earmarks.settle(editor, earmark, hold.admitted_at, charge, freed) if earmark else []
    editor.reserved -= freed
    if editor.allowances:
        # An earmark keeps what lapsed at the hold's first change. Later lapses pay here.
        if earmark and (short := charge - total_of(taken)):
            taken += backdating.pay_from_lapsed(ledger, meter, editor, hold.admitted_at, short)
        taken += editor.take(min(charge, freed) - total_of(taken))
        editor.pay_debt(editor.now)
        taken += editor.take(min(charge - total_of(taken), editor.unreserved))
    else:
        taken.append((lots.UNLIMITED, charge - total_of(taken)))
    return taken


def _draws_for(editor: WalletEditor, hold: Hold, taken: Taken, charge: int) -> list[Draw]:
    """List what the lots paid of a charge, and make the rest debt."""
    editor.count_drawn([part for part in taken if part[0] != lots.UNLIMITED], hold.admitted_at)
    # A lot that paid before and after another is listed twice, since a refund undoes the order.
    runs = (part for _, run in groupby(taken, itemgetter(0)) for part in merge_parts(run))
    draws: list[Draw] = [{"lot": lot_id, "amount": amount} for lot_id, amount in runs]
    if short := charge - total_of(taken):
        payments = editor.wallet.payments + len(editor.debt.payments)
        draws.append({"debt": editor.debt.incur(short), "payments": payments, "amount": short})
    return draws


def _note_call(
    editor: WalletEditor, kind: LineKind, at: int, hold: Hold, draws: list[Draw]
) -> None:
    parts = [(each.get("lot", ""), each["amount"]) for each in draws]
    drawn = total_of(part for part in parts if part[0] != lots.UNLIMITED)
    index = hold.commit_index if hold.commit_index > 0 else None
    whose = {"admitted_at": hold.admitted_at, "hold_index": index}
    editor.note(kind, at, -drawn, billed=billed_in(parts), **whose)


def _note_later_packs(editor: WalletEditor, taken: Taken, admitted_at: int) -> None:
    """A pack that pays for a call from before it was live earns that revenue when it began."""
    for lot_id, amount in merge_parts(taken):
        lot = editor.lots.get(lot_id)
        if lot and lot.price and admitted_at < (began_at := max(lot.added_at, lot.starts_at)):
            before = replace(lot, remaining=lot.remaining + amount)
            earned = deferred_in(before, began_at) - deferred_in(lot, began_at)
            editor.entries.add(Entry(LineKind.USED, began_at, deferred=-earned))
