"""What a step on a hold does to the balance of a budget that it is under."""

from collections.abc import Callable

from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.meters import Meter, gauge_of
from budgetstore.rules.core.notes import note
from budgetstore.rules.core.state import Entry, Hold, Node, Share
from budgetstore.rules.core.wallets import Wallet
from budgetstore.rules.credits import keeping, refunds
from budgetstore.rules.credits.book import Book
from budgetstore.rules.credits.refunds import Draw
from budgetstore.values.paths import lineage_of
from budgetstore.values.vocabulary import EventKind


def draw(
    ledger: Ledger,
    entry: Entry,
    hold: Hold,
    node: Node,
    meter: Meter,
    change: Share,
    move: Callable[[], None],
) -> None:
    """Have `move` change the counters, and note on the event which lots paid or were paid back."""
    resource, charge, freed = meter.resource, change[0] + change[3], -change[1]
    wallet = node.wallets[resource]
    if not wallet.allowances and charge >= 0:
        return move()
    level = lineage_of(hold.places).index(node.place)
    where: Draw = {"level": level, "resource": resource}
    if ledger.now < wallet.changes_at and _is_ordinary(wallet, meter, hold, charge, freed):
        if charge:
            _note(entry, [where | {"lot": wallet.live[0].id, "amount": charge}])
        return move()

    book = keeping.caught_up(ledger, node, meter)
    before = book.funds - book.debt
    if charge < 0:
        draws = refunds.refund(ledger, node.place, book, hold, where, -charge)
        book.pay_debt()
    else:
        draws = _charge(book, hold, charge, freed)
    move()
    _alert(ledger, meter, book, before)
    keeping.store(ledger, meter, book)
    return _note(entry, [where | each for each in draws])


def _note(entry: Entry, draws: list[Draw]) -> None:
    if draws:
        entry.details = {**entry.details, "draws": [*entry.details.get("draws", ()), *draws]}


def _is_ordinary(wallet: Wallet, meter: Meter, hold: Hold, charge: int, freed: int) -> bool:
    """Whether the first lot pays it all and nothing else follows. This reads only ranges."""
    if charge < 0 or wallet.unpaid or hold.admitted_at < wallet.claimed_before:
        return False
    if not charge:
        return True
    if not meter.at_most(keeping.settled(meter), wallet.mark + wallet.leeway - charge):
        return False
    covered = wallet.mark + wallet.funds - (charge - freed)
    return charge <= freed or meter.at_most(gauge_of(meter.lifetime), covered)


def _charge(book: Book, hold: Hold, charge: int, freed: int) -> list[Draw]:
    """What was reserved is drawn from any lot. An overage takes only what nobody has reserved."""
    taken = book.take(book.claimed_by(hold.admitted_at), charge) if freed > 0 else []
    taken += book.take(book.live(), min(charge, freed) - _total(taken))
    book.reserve(hold.admitted_at, -freed)
    book.pay_debt()
    taken += book.take(book.live(), min(charge - _total(taken), book.unreserved))
    by_lot: dict[str, int] = {}
    for lot_id, amount in taken:
        by_lot[lot_id] = by_lot.get(lot_id, 0) + amount
    draws: list[Draw] = [{"lot": lot_id, "amount": amount} for lot_id, amount in by_lot.items()]
    if short := charge - _total(taken):
        payments = book.wallet.payments + len(book.payments)
        draws.append({"debt": book.incur(short), "payments": payments, "amount": short})
    return draws


def _total(taken: list[tuple[str, int]]) -> int:
    return sum(amount for _, amount in taken)


def _alert(ledger: Ledger, meter: Meter, book: Book, before: int) -> None:
    place, resource, after = meter.place, meter.resource, book.funds - book.debt
    levels = {level for terms in book.allowances.values() for level in terms.alert_below}
    for level in sorted(levels, reverse=True):
        if after <= level < before:
            event_id = f"threshold:{place.id}:below:{book.wallet.serial}:{level}:{resource}"
            details = {"resource": resource, "below": level, "balance": after}
            note(ledger, EventKind.THRESHOLD, event_id, place, details)
