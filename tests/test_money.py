from decimal import Decimal, localcontext

import pytest

from budgetstore import BudgetOverflowError, InvalidInputError, usd


@pytest.mark.parametrize(
    ("amount", "nano_dollars"),
    [
        (5, 5_000_000_000),
        ("0.00000002", 20),
        (Decimal("19.99"), 19_990_000_000),
        ("0.100000000000", 100_000_000),
        ("9223372036.854775807", 2**63 - 1),
        (0, 0),
    ],
)
def test_dollars_become_nano_dollars_whatever_the_decimal_context(amount, nano_dollars):
    with localcontext(prec=2):
        assert usd(amount) == nano_dollars


@pytest.mark.parametrize(
    "amount", [0.1, True, None, -1, "$5", "nan", "inf", "0.0000000001", "1e-999999999"]
)
def test_what_is_not_an_exact_amount_is_refused(amount):
    with pytest.raises(InvalidInputError, match="amount"):
        usd(amount)


@pytest.mark.parametrize("amount", ["9223372036.854775808", "1e999999999", 10**30])
def test_an_amount_that_no_counter_could_hold_overflows(amount):
    with pytest.raises(BudgetOverflowError):
        usd(amount)
