import math
import subprocess
import sys
from random import Random

import pytest
from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelPrice

from budgetstore import InvalidInputError
from budgetstore.llm import Price, UnmeteredError, cost, usd
from budgetstore.llm.pricing.catalog import Model
from budgetstore.llm.pricing.prices import PriceList
from budgetstore.llm.pricing.tariffs import tariff
from tests.llm.sdks import MODEL, PRICES

THOUSANDS = {"input_tokens": 1_000, "output_tokens": 1_000}


@pytest.mark.parametrize(
    ("model", "counts", "dollars"),
    [
        ("text-embedding-3-small", {"input_tokens": 1, "output_tokens": 0}, "0.00000002"),
        ("gpt-5", THOUSANDS, "0.01125"),
        ("gpt-5", THOUSANDS | {"service_tier": "priority"}, "0.0225"),
        ("claude-haiku-4-5", THOUSANDS | {"cache_write_tokens": 1_000}, "0.00625"),
        ("claude-haiku-4-5", THOUSANDS | {"cache_write_1h_tokens": 1_000}, "0.007"),
        ("claude-sonnet-4-5", {"input_tokens": 200_001, "output_tokens": 0}, "1.200006"),
        (MODEL, {"input_tokens": 10_000, "cached_tokens": 8_000, "output_tokens": 500}, "0.0096"),
    ],
)
def test_cost(model, counts, dollars):
    assert cost(model, **counts, prices=PRICES) == usd(dollars)


def test_plain_text_costs_what_genai_prices_says_for_every_listed_model():
    random = Random(0)
    for provider in get_snapshot().providers:
        for info in provider.models:
            priced = tariff(Model(info.id, info, provider.id), {})
            read = random.choice([900, 128_000, 199_999, 200_000, 200_001, 272_000, 600_000])
            counts = {
                "input_tokens": read,
                "cache_read_tokens": random.choice([0, random.randrange(read)]),
                "output_tokens": 700,
                "output_reasoning_tokens": random.choice([0, 300]),
            }
            dollars = priced.prices.calc_price(Usage(**counts))["total_price"]
            assert priced.cost(counts) == math.ceil(dollars * 10**9), info.id


def test_own_prices_win_and_a_fraction_rounds_up():
    assert cost("gpt-5", **THOUSANDS, prices={"gpt-5": Price(input="0.0000001", output=0)}) == 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"input_tokens": -1}, "input_tokens"),
        ({"input_tokens": 10**5_000}, "input_tokens"),
        ({"output_tokens": -(10**5_000)}, "output_tokens"),
        ({"service_tier": 10**5_000}, "service_tier"),
        ({"prices": {"m": Price(input=10**5_000)}}, "prices"),
        ({"prices": {"m": Price(output=1)}}, "prices"),
        ({"prices": {"m": ModelPrice(input_mtok=0.1)}}, "prices"),
        ({"output_tokens": 1.5}, "output_tokens"),
        ({"cached_tokens": 1_001}, "input_tokens"),
        ({"provider": "nobody"}, "provider"),
        ({"prices": {"m": 2}}, "prices"),
        ({"prices": {"m": Price(input=0.1)}}, "prices"),
    ],
)
def test_bad_arguments_are_named(arguments, named):
    with pytest.raises(InvalidInputError, match=named):
        cost("gpt-5", **THOUSANDS | arguments)


def test_a_seller_that_is_named_must_list_the_model():
    with pytest.raises(UnmeteredError, match="gpt-5"):
        cost("gpt-5", **THOUSANDS, provider="anthropic")


@pytest.mark.parametrize(
    ("url", "seller"),
    [
        ("https://api.openai.com/v1/responses", "openai"),
        ("https://api.groq.com/openai/v1/chat/completions", "groq"),
        ("http://127.0.0.1/v1/chat/completions", None),
    ],
)
def test_an_address_tells_whose_prices_apply(url, seller):
    assert getattr(PriceList(None, None).seller(url), "id", None) == seller


def test_the_core_does_not_import_this_package():
    program = "import sys, budgetstore.exports; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"budgetstore.llm", "genai_prices", "httpx2"}.isdisjoint(modules)
