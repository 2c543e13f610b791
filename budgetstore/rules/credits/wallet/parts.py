"""Sums and differences of parts. A part is a lot's id and an amount from that lot."""

from collections import Counter
from collections.abc import Iterable

from budgetstore.rules.core.wallets import Parts
from budgetstore.rules.credits.wallet import lots

Part = tuple[str, int]
Taken = list[Part]  # what was taken from each lot


def take_first(parts: Iterable[Part], amount: int) -> Taken:
    """Take from the parts in order until `amount` is reached, or the parts run out."""
    taken = []
    for lot_id, part in parts:
        if amount <= 0:
            break
        taken.append((lot_id, min(part, amount)))
        amount -= part
    return taken


def merge_parts(parts: Iterable[Part]) -> Parts:
    """Add up the parts that are from the same lot, and drop any that come to nothing."""
    amounts: dict[str, int] = {}
    for lot_id, amount in parts:
        amounts[lot_id] = amounts.get(lot_id, 0) + max(0, amount)
    return tuple([part for part in amounts.items() if part[1]])


def without(parts: Iterable[Part], taken: Taken) -> Parts:
    return tuple((Counter(dict(parts)) - Counter(dict(taken))).items())


def billed_in(parts: Iterable[Part]) -> int:
    return sum(amount for lot_id, amount in parts if lots.is_postpaid(lot_id))


def total_of(parts: Iterable[Part]) -> int:
    return sum(amount for _, amount in parts)
