"""Amounts in the units of their resources."""

from collections.abc import Mapping
from decimal import Decimal

from budgetstore import Resource, Resources

WHOLE_NUMBERS = Resource(0)
PRICE = "cost:price"  # the documented name whose unit a credit's price has
_MAGNITUDES = ((10**15, "Q"), (10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "K"))
_LONGEST_NAME = 40
_LONGEST_FIGURE = 14  # the most characters that fit in a headline figure


class Units:
    def __init__(self, defined: Resources) -> None:
        self._defined = defined

    def of(self, resource: str) -> Resource:
        return self._defined.of(resource) or WHOLE_NUMBERS

    def figure(self, resource: str, amount: int) -> str:
        """Such as "$5.00" or "1,200"."""
        return self.of(resource).format(amount)

    def named(self, resource: str, amount: int) -> str:
        """Such as "$5.00" or "1,200 tokens"."""
        return self.figure(resource, amount) + self.suffix(resource)

    def suffix(self, resource: str) -> str:
        """What follows a figure to say what it counts. Money that is spent needs nothing."""
        if resource == PRICE or (resource == "cost" and self.of(resource).currency):
            return ""
        if resource == "cost":
            return " in cost"
        return f" {resource[:_LONGEST_NAME]}{'…' if resource[_LONGEST_NAME:] else ''}"

    def listed(self, amounts: Mapping[str, int]) -> str:
        named = [self.named(name, amount) for name, amount in amounts.items() if amount]
        return " and ".join(named) or "nothing"

    def typed(self, resource: str, amount: int) -> str:
        """The exact text for a form's field."""
        return self.of(resource).format(amount, exact=True).removeprefix(self.symbol(resource))

    def symbol(self, resource: str) -> str:
        return self.figure(resource, 0).partition("0")[0]

    def rounded(self, resource: str, amount: int) -> str:
        """Such as "$1.5K" or "20M", for a chart's axis."""
        whole = self.of(resource).to_decimal(amount)
        size, letter = next((each for each in _MAGNITUDES if whole >= each[0]), (1, ""))
        if whole < 1000 and whole % 1:
            return self.figure(resource, amount)
        number = (whole / size).quantize(Decimal("0.01")).normalize()
        return f"{self.symbol(resource)}{number:,f}{letter}"

    def brief(self, resource: str, amount: int) -> str:
        """The figure, rounded only if it is too long to read at a glance."""
        figure = self.figure(resource, abs(amount))
        text = figure if len(figure) <= _LONGEST_FIGURE else self.rounded(resource, abs(amount))
        return f"\N{MINUS SIGN}{text}" if amount < 0 else text
