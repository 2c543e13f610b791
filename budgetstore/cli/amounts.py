"""Reading and printing amounts in the units of their resources.

A resource with no definition takes and shows stored ints alone.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from click import BadParameter

from budgetstore.cli import values
from budgetstore.errors import BudgetOverflowError, InvalidInputError
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.text.printing import printable
from budgetstore.values.text.typed_amounts import is_bare

if TYPE_CHECKING:
    from budgetstore import Resource, Resources

OF_A_GRANT = "cost"  # the resource of an amount that names none


class Units:
    def __init__(self, defined: Resources) -> None:
        self.of = defined.of

    def apply_to(self, resources: Iterable[str]) -> bool:
        return any(map(self.of, resources))

    def read(self, resource: str, text: str) -> int:
        """Parse an amount. Bare digits are the stored int, and anything else is in whole units."""
        if values.is_whole_number(text):
            return int(text)
        if unit := self.of(resource):
            return _in_whole_units(unit, text)
        raise BadParameter(
            f"{text!r} is not a whole number, such as 1500 or 1_500; "
            f"for decimals or a currency, give {resource!r} a unit with `define-resource`"
        )

    def show(self, resource: str, amount: int, *, exact: bool = False) -> str:
        unit = self.of(resource)
        return unit.format(amount, exact=exact) if unit else f"{amount:,}"

    def apart(self, resource: str, *amounts: int | None) -> list[str]:
        return apart(self.of(resource), *amounts)

    def typed(self, resource: str, amount: int | None) -> str:
        """Show a limit's amount as it would be typed."""
        if amount is None:
            return "none"
        unit = self.of(resource)
        return unit.format(amount, exact=True) if unit else str(amount)

    def figure(self, figure: int | Mapping[str, int], *, exact: bool = False) -> str:
        """Show a grant's amount, or a budget's amounts by resource."""
        if isinstance(figure, int):
            return self.show(OF_A_GRANT, figure, exact=exact)
        pairs = figure.items()
        return " ".join(f"{printable(name)}={self.show(name, n, exact=exact)}" for name, n in pairs)


def apart(unit: Resource | None, *amounts: int | None) -> list[str]:
    """Show amounts that a reader will compare. None is shown as nothing."""
    given = [each for each in amounts if each is not None]
    texts = iter(unit.format_apart(*given) if unit else [f"{each:,}" for each in given])
    return ["" if each is None else next(texts) for each in amounts]


def _in_whole_units(unit: Resource, text: str) -> int:
    # A shell turns an unquoted $5.50 into .50, and $105.00 into 05.00.
    if unit.currency and re.match(r"$|[.,]|0[0-9]", text):
        raise BadParameter(
            f"{text!r} may be what a shell left of an amount with a $; "
            "quote it, as in '$5.50', or write it as 5.50 or 0.50"
        )
    try:
        amount = unit.parse(text)
    except InvalidInputError as error:
        raise BadParameter(str(error)) from None
    except BudgetOverflowError:
        most = unit.format(MAX_AMOUNT, exact=True)
        raise BadParameter(f"{text!r} is above {most}, the most that can be stored") from None
    if unit.decimals and is_bare(text):
        stored = amount // 10**unit.decimals
        raise BadParameter(
            f"{text!r} is ambiguous: write {stored}.0 for {unit.format(amount)}, "
            f"or {stored} for {unit.format(stored, exact=True)}"
        )
    return amount
