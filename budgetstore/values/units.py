"""What a resource's stored ints mean, and how to show them. Nothing here goes through a float."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from decimal import Decimal
from functools import lru_cache

import msgspec

from budgetstore.errors import BudgetOverflowError, InvalidInputError
from budgetstore.values import checks
from budgetstore.values.text import currencies, typed_amounts

MAX_DECIMALS = 18  # with more, not even one whole unit would fit in 64 bits
MAX_DEFINED = 100  # definitions are stored in the fence's row, which every read fetches


@dataclass(frozen=True, slots=True)
class Resource:
    """A resource's unit: a stored amount of 10**`decimals` is one whole, such as one dollar."""

    decimals: int
    currency: str | None = None

    def __post_init__(self) -> None:
        if checks.count("decimals", self.decimals) > MAX_DECIMALS:
            problem = f"must be from 0 to {MAX_DECIMALS}, not {checks.shown(self.decimals)}"
            raise InvalidInputError("decimals", problem)
        if (code := self.currency) is not None:
            if not (isinstance(code, str) and re.fullmatch("[A-Za-z]{3}", code)):
                problem = f"must be a three-letter code such as 'USD', not {checks.shown(code)}"
                raise InvalidInputError("currency", problem)
            object.__setattr__(self, "currency", code.upper())

    def __str__(self) -> str:
        places = f"{self.decimals} decimal{'' if self.decimals == 1 else 's'}"
        return f"{self.currency} with {places}" if self.currency else places

    def format(self, amount: int, *, exact: bool = False) -> str:
        """Show a stored amount, such as "$169.80". Raises InvalidInputError unless it is an int.

        Money is rounded, unless `exact`, but keeps two significant digits, so only 0 is "$0.00".
        """
        return self._text(amount, self.decimals if exact else 0)

    def format_apart(self, *amounts: int) -> list[str]:
        """Show amounts that will be compared, with enough decimals to keep different ones apart."""
        places = 0
        while len({*(texts := [self._text(n, places) for n in amounts])}) < len({*amounts}):
            places += 1
        return texts

    def to_decimal(self, amount: int) -> Decimal:
        """A stored amount in whole units, exactly. Raises InvalidInputError unless it is an int."""
        return Decimal(f"{_checked(amount)}e-{self.decimals}")

    def parse(self, text: str) -> int:
        """The stored amount for a text in whole units, such as "5", "$1,200.50" or "5 USD".

        Raises InvalidInputError for a text that is ambiguous, negative, too precise or in another
        currency, and BudgetOverflowError for an amount past 2**63 - 1.
        """
        shown = checks.shown(text)
        if not isinstance(text, str):
            raise InvalidInputError("amount", f"must be text such as '5.00', not {shown}")
        try:
            amount = typed_amounts.read(text, self.decimals, self.currency)
        except typed_amounts.Unreadable as problem:
            raise InvalidInputError("amount", f"{shown} {problem}") from None
        if amount > checks.MAX_AMOUNT:
            raise BudgetOverflowError(text)
        return amount

    def _text(self, amount: int, wanted_places: int) -> str:
        size, decimals, currency = abs(_checked(amount)), self.decimals, self.currency
        usual = currencies.usual_places(currency) if currency else decimals
        two_digits = decimals - len(str(size)) + 2
        places = min(decimals, max(usual, wanted_places, two_digits))
        step = 10 ** (decimals - places)
        whole, rest = divmod((size + step // 2) // step, 10**places)
        fraction = f"{rest:0{places}}".rstrip("0").ljust(usual, "0")
        number = f"{whole:,}.{fraction}" if fraction else f"{whole:,}"
        return (
            f"{'-' if amount < 0 else ''}{currencies.prefix(currency) if currency else ''}{number}"
        )


def _checked(amount: int) -> int:
    # A report's total can pass 64 bits, but no sum of stored amounts comes near 128.
    if isinstance(amount, bool) or not isinstance(amount, int) or amount.bit_length() > 128:
        raise InvalidInputError("amount", f"must be a stored int, not {checks.shown(amount)}")
    return amount


class Resources(Mapping[str, Resource]):
    """The defined resources, by name."""

    def __init__(self, defined: Mapping[str, Resource]) -> None:
        if len(defined) > MAX_DEFINED:
            raise InvalidInputError("name", f"would make over {MAX_DEFINED} defined resources")
        self._defined = {checks.text("name", name): defined[name] for name in sorted(defined)}

    def of(self, name: str) -> Resource | None:
        """The unit to show `name` in. A name such as "cost:gpt-5" falls back on that of "cost"."""
        while name and name not in self._defined:
            name = name.rpartition(":")[0]
        return self._defined.get(name)

    def __getitem__(self, name: str) -> Resource:
        return self._defined[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._defined)

    def __len__(self) -> int:
        return len(self._defined)

    def __repr__(self) -> str:
        return f"Resources({self._defined!r})"


NO_RESOURCES = Resources({})


def to_stored(defined: Mapping[str, Resource]) -> str | None:
    """The text for the fence's row. Raises InvalidInputError if there are too many."""
    fields = {name: asdict(each) for name, each in Resources(defined).items()}
    return json.dumps(fields, separators=(",", ":")) if fields else None


def from_stored(text: str | None) -> Resources:
    """Undo `to_stored`. Raises ValueError for a damaged text."""
    try:
        return Resources(msgspec.json.decode(text or "{}", type=dict[str, Resource]))
    except msgspec.DecodeError as error:
        raise ValueError(error) from None


@lru_cache(maxsize=32)
def readable(text: str | None) -> Resources:
    """The stored definitions, or none if they are damaged. They must never stop a call."""
    try:
        return from_stored(text)
    except ValueError:
        return NO_RESOURCES
