"""Showing and reading amounts. `decimal` is the independent judge of the arithmetic."""

import re
from decimal import ROUND_HALF_UP, Decimal, localcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from budgetstore import BudgetOverflowError, InvalidInputError, Resource, usd

MOST = 2**63 - 1
DOLLARS, CENTS, CREDITS = Resource(9, "USD"), Resource(2, "USD"), Resource(3)
UNITS = st.builds(Resource, st.integers(0, 18), st.sampled_from([None, "USD", "JPY", "KWD"]))
AMOUNTS = st.integers(0, 19).flatmap(lambda digits: st.integers(0, min(10**digits, MOST)))


def value_of(text):
    return Decimal(re.sub("[^-0-9.]", "", text))


@pytest.mark.parametrize(
    ("unit", "amount", "text"),
    [
        (DOLLARS, 169_796_791_824, "$169.80"),
        (DOLLARS, 0, "$0.00"),
        (DOLLARS, 1, "$0.000000001"),
        (DOLLARS, -1, "-$0.000000001"),
        (DOLLARS, usd("0.0149"), "$0.015"),
        (DOLLARS, usd("0.05"), "$0.05"),
        (DOLLARS, usd("0.00999"), "$0.01"),
        (DOLLARS, usd("999.995"), "$1,000.00"),
        (DOLLARS, -usd("2.665"), "-$2.67"),
        (DOLLARS, MOST, "$9,223,372,036.85"),
        (CENTS, MOST, "$92,233,720,368,547,758.07"),
        (CENTS, 2 * MOST, "$184,467,440,737,095,516.14"),
        (Resource(0, "USD"), 5, "$5.00"),
        (Resource(0, "JPY"), 1500, "¥1,500"),
        (Resource(6, "JPY"), 1_499_600_000, "¥1,500"),
        (Resource(6, "JPY"), 400_000, "¥0.4"),
        (Resource(6, "KWD"), 1_234_567, "KWD 1.235"),
        (Resource(2, "CAD"), -150, "-CA$1.50"),
        (Resource(8, "BTC"), 1, "BTC 0.00000001"),
        (CREDITS, 651_488, "651.488"),
        (CREDITS, 1_000_000, "1,000.000"),
        (Resource(0), 1500, "1,500"),
    ],
)
def test_format(unit, amount, text):
    assert unit.format(amount) == text


@given(UNITS, AMOUNTS)
def test_a_shown_amount_is_rounded_rightly_and_an_exact_one_reads_back(unit, amount):
    exact, shown = Decimal(amount).scaleb(-unit.decimals), value_of(unit.format(amount))
    assert shown == exact.quantize(shown, ROUND_HALF_UP)
    assert abs(shown - exact) <= exact / 20
    assert value_of(unit.format(-amount)) == -shown
    assert unit.parse(unit.format(amount, exact=True)) == amount
    with localcontext(prec=2):
        assert unit.to_decimal(amount) == exact


@given(UNITS, AMOUNTS, AMOUNTS)
def test_amounts_shown_apart_keep_their_order(unit, amount, more):
    small, same, large = map(value_of, unit.format_apart(amount, amount, amount + more + 1))
    assert small == same < large


def test_only_an_int_is_shown():
    for value in (1.5, "5", True, None, Decimal(5), 10**5000):
        with pytest.raises(InvalidInputError):
            DOLLARS.format(value)


def test_parse_reads_what_people_type():
    typed = {
        "5": ["5", "5.00", "$5", "5usd", "5 USD", "USD 5", "5$", " $ 5 ", "$5 USD", "005"],
        "1200.5": [
            "$1,200.50",
            "1 200.5",
            "1\u202f200.5",
            "1_200.5",
            "1'200.50",
            "1200.5000000000",
        ],
        "1200": ["1 200", "1,200", "\uff04\uff11\uff0c\uff12\uff10\uff10"],
        "0.5": [".5", "$.50", "\uff10\uff0e\uff15"],
        "1234567": ["1,234,567", "12,34,567"],
        "0": ["0", "$0.00"],
        "9223372036.854775807": ["$9,223,372,036.854775807"],
    }
    for dollars, texts in typed.items():
        assert {text: DOLLARS.parse(text) for text in texts} == dict.fromkeys(texts, usd(dollars))
    assert Resource(0, "JPY").parse("\uffe51,500.00") == 1500


def test_parse_says_why_it_refuses():
    refused = {
        "is in EUR, but the resource is in USD": ["€5", "5€"],
        "is in CAD": ["CA$5"],
        "'eur' in it": ["5eur"],
        "'k' in it": ["$5k"],
        "'²' in it": ["5²"],
        "use a point": [
            "1,50",
            "0,500",
            "1.200,50",
            "1,2345",
            "1 200,000",
            "1.2.3",
            "5 5",
            "1.2 3",
        ],
        "may separate thousands": ["1.200", "$12.000"],
        "more decimals than the resource's 2": ["0.001", "1.0001"],
        "exponent": ["1e3", "1.5E-2"],
        "negative": ["-5", "-$5", "$-5", "\u22125"],
        "not an amount": ["", "$", ".", "5.", "nan", "inf", "1/2", "\u0665", "1\n2"],
        "longer than": ["1" * 5000],
        "must be text": [5, 5.0, None],
    }
    for why, texts in refused.items():
        for text in texts:
            with pytest.raises(InvalidInputError, match=why):
                CENTS.parse(text)
    with pytest.raises(InvalidInputError, match="has no currency"):
        CREDITS.parse("$5")
    with pytest.raises(BudgetOverflowError):
        DOLLARS.parse("9223372036.854775808")
