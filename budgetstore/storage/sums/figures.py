"""What is added up about calls: their share of a counter, and who paid for them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from budgetstore.rules.core.state import Share
from budgetstore.rules.credits.wallet import lots
from budgetstore.values.paths import Place

# Amounts by name. A name is one of SHARE, or a payer: CREDITS, or the name of an allowance.
Figures = Mapping[str, int]
SHARE = ("consumed", "reserved", "unaccounted", "owed")
CREDITS = "credits"


class Subject(NamedTuple):
    """One resource of the calls that count under one budget."""

    place: Place
    resource: str


class Subtotal(NamedTuple):
    """The figures of some calls that were admitted from `first` to `last`, both included."""

    first: int
    last: int
    figures: Figures


def total(parts: Iterable[Figures]) -> Counter[str]:
    summed: Counter[str] = Counter()
    for figures in parts:
        summed.update(figures)
    return summed


def share_in(figures: Figures) -> Share:
    consumed, reserved, unaccounted, owed = (figures.get(name, 0) for name in SHARE)
    return consumed, reserved, unaccounted, owed


def payer_of(lot_id: str | None) -> str | None:
    """None for a draw that no lot paid, such as debt."""
    if lot_id is None or lot_id == lots.UNLIMITED:
        return None
    return lots.allowance_of(lot_id) or CREDITS
