"""Reading an amount as people type it, such as "$1,200.50". Nothing ambiguous is guessed at."""

import re

from budgetstore.values.text import currencies

LONGEST = 100

# Unicode's own normalization would also read "5²" as 52, so only these forms are replaced.
_PLAIN_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\uffe1\uffe5\uffe6\u00a0\u2009\u202f\u3000\u2019\u2212", "£¥₩    '-"
)
_PARTS = re.compile(r"([^0-9.,]*)([0-9.,](?:[0-9.,_' ]*[0-9])?)([^0-9.,]*)")
# Thousands are in groups of three, with one kind of separator, or as in India's 12,34,567.
_NUMBER = re.compile(
    r"""(?P<whole> [0-9]*
        | [1-9][0-9]{0,2} (?P<separator>[,_'\ ]) [0-9]{3} (?:(?P=separator)[0-9]{3})*
        | [1-9][0-9]? (?:,[0-9]{2})+ ,[0-9]{3}
    ) (?:\.(?P<fraction>[0-9]+))?""",
    re.VERBOSE,
)


class Unreadable(ValueError):
    """Why a text is not an amount. The message reads on from the text itself."""


def read(text: str, decimals: int, currency: str | None) -> int:
    """The number of whole units in `text`, times 10**decimals. Raises Unreadable."""
    if len(text) > LONGEST:
        raise Unreadable(f"is longer than {LONGEST} characters")
    plain = text.translate(_PLAIN_FORMS).strip()
    if re.search(r"[0-9.][eE][-+]?[0-9]", plain):
        raise Unreadable("has an exponent; write all the digits out")
    parts = _PARTS.fullmatch(plain)
    if parts is None or not re.search("[0-9]", parts[2]):
        raise Unreadable("is not an amount such as 1500 or 1,200.50")
    before, number, after = map(str.strip, parts.groups())
    if "-" in before + after:
        raise Unreadable("is negative, and amounts start at 0")
    for mark in filter(None, (before, after)):
        _require_own_mark(mark, currency)
    written_places = max(decimals, currencies.usual_places(currency) if currency else 0)
    if written_places < 3 and re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", number):
        raise Unreadable(
            f"is ambiguous: the resource has {decimals} decimals, so the point may separate "
            "thousands; use a comma for that, or fewer decimals"
        )
    return _scaled(number, decimals)


def is_bare(text: str) -> bool:
    """Whether the text has neither a point nor a currency to show that it is in whole units."""
    return not text.translate(_PLAIN_FORMS).strip().strip("0123456789,_' ")


def _require_own_mark(mark: str, currency: str | None) -> None:
    if currency is None:
        raise Unreadable(f"has {mark!r} in it, but the resource has no currency; give a number")
    if mark.upper() not in (currency, currencies.SYMBOLS.get(currency)):
        named = {symbol: code for code, symbol in currencies.SYMBOLS.items()}.get(mark.upper())
        problem = f"is in {named}" if named else f"has {mark!r} in it"
        raise Unreadable(f"{problem}, but the resource is in {currency}; write it as 5 {currency}")


def _scaled(number: str, decimals: int) -> int:
    parts = _NUMBER.fullmatch(number)
    if parts is None:
        raise Unreadable(
            "is ambiguous: use a point before the decimals, and separate only thousands, "
            "as in 1,200.50"
        )
    whole, fraction = re.sub("[^0-9]", "", parts["whole"]), parts["fraction"] or ""
    if len(fraction.rstrip("0")) > decimals:
        raise Unreadable(f"has more decimals than the resource's {decimals}, and is not rounded")
    return int(whole + fraction[:decimals].ljust(decimals, "0") or "0")
