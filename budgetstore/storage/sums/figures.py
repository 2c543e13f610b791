"""The figures that are added up for calls: their share of a counter, and who paid for them."""

from collections.abc import Mapping
from typing import NamedTuple

from budgetstore.rules.credits.wallet import lots
from budgetstore.values.paths import Place

# Amounts by name. A name is one of SHARE, or says what paid: CREDITS or an allowance's name.
Figures = Mapping[str, int]
SHARE = ("consumed", "reserved", "unaccounted", "owed")
CREDITS = "credits"


class Subject(NamedTuple):
    """What a sum is about: one resource, in all the calls that count under one budget."""

    place: Place
    resource: str


class Subtotal(NamedTuple):
    """The figures of some calls that were admitted from `first` to `last`, both included."""

    first: int
    last: int
    figures: Figures


def payer_of(lot_id: str | None) -> str | None:
    """Name what paid a draw: its allowance, or CREDITS. None if no lot paid, as with debt."""
    if lot_id is None or lot_id == lots.UNLIMITED:
        return None
    return lots.allowance_of(lot_id) or CREDITS
