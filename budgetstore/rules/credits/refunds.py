"""Undoing what a hold drew. Its own events say what that was, so no wallet has to."""

from collections.abc import Iterator
from typing import Any

from budgetstore.rules.core.facts import Missing, Question
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Entry, Hold
from budgetstore.rules.core.wallets import Lot
from budgetstore.rules.credits import keeping, lots
from budgetstore.rules.credits.book import Book, Payment
from budgetstore.values.paths import Place

# One item of an event's `draws`. It has the `level` of its budget in the hold's lineage, a
# `resource`, an `amount`, and either a `lot` or the first unit of a `debt`. A refund's amount is
# negative, and says which of the hold's draws on that balance it `undoes`.
Draw = dict[str, Any]

_PAYMENTS_AT_ONCE = 32


class Draws(Question[list[Draw]], frozen=True):
    """The draws in a hold's stored events, in order."""

    account: str
    hold_id: str


def refund(
    ledger: Ledger, place: Place, book: Book, hold: Hold, where: Draw, amount: int
) -> list[Draw]:
    """Cancel the hold's unpaid debt, and then pay back its lots, last first."""
    standing, undone = _standing(ledger, hold, where), []
    for number, draw in reversed(standing.items()):
        if "debt" in draw:
            end = draw["debt"] + draw["amount"]
            if part := book.cancel(max(draw["debt"], end - amount), end):
                undone.append({"debt": end - part, "amount": -part, "undoes": number})
                draw["amount"], amount = draw["amount"] - part, amount - part
    for number, draw in reversed(standing.items()):
        for lot_id, paid in _payers(ledger, place, book, draw) if amount else ():
            if part := min(amount, paid):
                lot = book.lots.get(lot_id) or _revived(ledger, place, lot_id, book.now)
                if lot is not None:
                    book.give_back(lot, part)
                undone.append({"lot": lot_id, "amount": -part, "undoes": number})
                amount -= part
    return undone


def _standing(ledger: Ledger, hold: Hold, where: Draw) -> dict[int, Draw]:
    """The hold's draws on one balance, each less what has been refunded of it."""
    ledger.require_lock()
    unwritten = (
        draw
        for entry in ledger.entries.values()
        if entry.hold_id == hold.hold_id
        for draw in entry.details.get("draws", ())
    )
    standing: dict[int, Draw] = {}
    for draw in (*ledger.ask(Draws(hold.account, hold.hold_id)), *unwritten):
        if where.items() <= draw.items():
            if "undoes" in draw:
                standing[draw["undoes"]]["amount"] += draw["amount"]
            else:
                standing[len(standing)] = dict(draw)
    return standing


def _payers(ledger: Ledger, place: Place, book: Book, draw: Draw) -> list[tuple[str, int]]:
    """The lots that paid for a draw, last first. Its unpaid debt has been cancelled."""
    if "lot" in draw:
        return [(draw["lot"], draw["amount"])]
    first, last = draw["debt"], draw["debt"] + draw["amount"]
    payers = []
    for lot_id, _, start, end in _payments(ledger, place, book, draw) if first < last else ():
        if first < end and start < last:
            payers.append((lot_id, min(end, last) - max(start, first)))
        if end >= last:
            break
    return payers[::-1]


def _payments(ledger: Ledger, place: Place, book: Book, draw: Draw) -> Iterator[Payment]:
    """Those made since the debt arose, in order."""
    numbers = range(draw["payments"], book.wallet.payments)
    for at in range(0, len(numbers), _PAYMENTS_AT_ONCE):
        chunk = numbers[at : at + _PAYMENTS_AT_ONCE]
        event_ids = [keeping.payment_id(place, draw["resource"], number) for number in chunk]
        for entry in looked_up(ledger, place, *event_ids):
            assert entry is not None  # events with no hold are never pruned
            yield Payment(entry.details["lot"], entry.details["amount"], *entry.details["units"])
    yield from book.payments


def _revived(ledger: Ledger, place: Place, lot_id: str, now: int) -> Lot | None:
    """A credit that left the wallet when it was spent, unless it has lapsed or been revoked."""
    if not lots.is_credit(lot_id):
        return None
    event_ids = lots.credit_id(place, lot_id), lots.revoke_id(place, lot_id)
    credit, revoke = looked_up(ledger, place, *event_ids)
    if credit is None or revoke is not None:
        return None
    lot = lots.credited(credit, spent=True)
    return lot if now < lot.expires_at else None


def looked_up(ledger: Ledger, place: Place, *event_ids: str) -> list[Entry | None]:
    """Unlike a new id, these may well be in use, so the rule waits to know."""
    found = [ledger.recorded(event_id, place.account) for event_id in event_ids]
    for event_id, entry in zip(event_ids, found, strict=True):
        if entry is None and event_id not in ledger.facts.events:
            raise Missing
    return found
