"""Dollars as integers."""

from decimal import Context, Decimal, Inexact, InvalidOperation

from budgetstore.errors import BudgetOverflowError, InvalidInputError
from budgetstore.values import checks

NANO = Decimal("1e-9")
MOST = Decimal(f"{checks.MAX_AMOUNT}e-9")


def usd(amount: int | str | Decimal) -> int:
    """Dollars as nano-dollars, exactly: `usd("0.25")` is 250,000,000.

    Raises InvalidInputError for a float, a negative amount or a fraction of a nano-dollar, and
    BudgetOverflowError past about 9.2 billion dollars.
    """
    shown = checks.shown(amount)
    if isinstance(amount, bool) or not isinstance(amount, int | str | Decimal):
        raise InvalidInputError(
            "amount", f"must be an int, a Decimal or text such as '0.25', not {shown}"
        )
    exactly = Context(prec=28, traps=[Inexact, InvalidOperation])  # the current context may round
    try:
        dollars = Decimal(amount, exactly)
    except InvalidOperation:
        raise InvalidInputError("amount", f"must be a number of dollars, not {shown}") from None
    if not dollars.is_finite() or dollars < 0:
        raise InvalidInputError("amount", f"must be a number of dollars from 0 up, not {shown}")
    if dollars > MOST:
        raise BudgetOverflowError("amount")
    try:
        return int(dollars.quantize(NANO, context=exactly).scaleb(9, exactly))
    except Inexact:
        raise InvalidInputError("amount", f"has more than nine decimal places: {shown}") from None
