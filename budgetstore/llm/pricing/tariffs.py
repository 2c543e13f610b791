"""One model's prices at one service tier. genai-prices does the arithmetic, but for plain text."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from genai_prices import Usage
from genai_prices.types import ModelPrice, TieredPrices
from genai_prices.types import Tier as Step

from budgetstore.llm.pricing.catalog import CACHED, Model

Tier = Mapping[str, str]  # such as {"service_tier": "priority"} or {"speed": "fast"}
MOST_OF_ANY_COUNT = 10**15
NANO = 10**9
PLAIN = ("input_tokens", "cache_read_tokens", "output_tokens", "output_reasoning_tokens")
USUAL_PRICE = re.compile(r"(input|output|cache_read|cache_write\w*|\w*(audio|image|video)\w*)_mtok")

# The factor for a tier for which genai-prices lists no price, and the providers whose own differs.
FACTORS = {"priority": "2", "fast": "2", "ultrafast": "6"}
PROVIDERS_FACTORS = {
    ("google", "priority"): "1.8",
    ("google", "flex"): "0.5",
    ("aws", "priority"): "1.75",
    ("aws", "flex"): "0.5",
}
# Keeping a call within one region costs a tenth more, for these models.
REGIONAL_FACTOR = Decimal("1.1")
PRICED_BY_REGION = re.compile(
    r"claude-[a-z]+-(4[-.][5-9](?!\d)|[5-9])|gemini-(3\.[1-9]|[4-9])(?!.*preview)|gpt-(5\.[4-9]|[6-9])"
)
# Dollars for a thousand searches, by a model for which no such price is listed.
SEARCH_PRICES = {"web_searches": Decimal(10), "storage_searches": Decimal("2.5")}
SEARCH_PREVIEW_PRICE = Decimal(25)


@dataclass(frozen=True)
class Tariff:
    prices: ModelPrice
    fees: dict[str, Decimal]  # dollars for each search or image, which no tier changes
    factor: Decimal

    def cost(self, counts: Mapping[str, Any]) -> int:
        """The cost in nano-dollars, rounded up. Raises ValueError for impossible counts."""
        if not all(0 <= count <= MOST_OF_ANY_COUNT for count in counts.values()):
            raise ValueError("a count is out of range")
        if self._prices_plain_text and all(name in PLAIN for name in counts if counts[name]):
            return math.ceil(self._of_plain_text(counts) * self.factor * NANO)
        usage = Usage(**{name: count for name, count in counts.items() if name not in self.fees})
        dollars = self.prices.calc_price(usage)["total_price"] * self.factor
        fees = sum(fee * int(counts[name]) for name, fee in self.fees.items() if counts.get(name))
        return math.ceil((dollars + fees) * NANO)

    @cached_property
    def _prices_plain_text(self) -> bool:
        """Whether the prices of input, cached input and output are all that plain text can need."""
        keys = vars(self.prices).keys()
        is_usual = all(USUAL_PRICE.fullmatch(key) for key in keys)
        return is_usual and keys >= {"input_mtok", "output_mtok"}

    def _of_plain_text(self, counts: Mapping[str, Any]) -> Decimal:
        """The dollars that `calc_price` gives. That takes a fifth of metering's time for a call."""
        prices = vars(self.prices)
        read, cached, written, _ = (Decimal(counts.get(name, 0)) for name in PLAIN)
        if cached > read:
            raise ValueError("more tokens were cached than were read")
        parts = (
            (read - cached, prices["input_mtok"]),
            (cached, prices.get("cache_read_mtok", prices["input_mtok"])),
            (written, prices["output_mtok"]),
        )
        return sum(tokens * _price_at(price, read) for tokens, price in parts) / Decimal(10**6)

    def dearest(self, kinds: tuple[str, ...]) -> Iterator[tuple[int, Decimal]]:
        """Each price for tokens of these kinds, with the input above which it applies.

        The prices are in nano-dollars a token.
        """
        for key, price in vars(self.prices).items():
            if key.startswith(kinds) and key.endswith("_mtok"):
                steps = price.tiers if isinstance(price, TieredPrices) else ()
                yield -1, getattr(price, "base", price) * self.factor * 1_000
                yield from ((step.start, step.price * self.factor * 1_000) for step in steps)


def this_minute() -> int:
    """Prices change with the date or the time of day, so they are cached for a minute."""
    return int(time.time()) // 60


def tariff(model: Model, tier: Tier, minute: int | None = None) -> Tariff:
    return _tariff(model, tuple(tier.items()), minute or this_minute())


def reachable_tiers(model: Model, asked: Tier) -> Iterator[Tier]:
    """The tiers that may serve a request: its own, the standard one, and an account's default."""
    yield asked
    yield {key: value for key, value in asked.items() if key != "service_tier"}
    if model.is_own:
        return
    if model.provider in ("openai", "azure") and asked.get("service_tier", "auto") == "auto":
        tiers = ({**asked, "service_tier": name} for name in ("priority", "fast"))
        yield from (tier for tier in tiers if _is_listed(model, tier))
    if model.provider == "anthropic" and PRICED_BY_REGION.search(model.name):
        yield {"inference_geo": "us", **asked}


@lru_cache(maxsize=CACHED)
def _tariff(model: Model, settings: tuple[tuple[str, str], ...], minute: int) -> Tariff:
    tier, when = dict(settings), datetime.fromtimestamp(minute * 60, UTC)
    listed = vars(model.info.get_prices(when, tier)) if model.info.prices else {}
    prices = {key: price for key, price in listed.items() if price is not None}
    fees = {"images": model.image_price or Decimal(0)}
    for name, usual in SEARCH_PRICES.items():
        usual = SEARCH_PREVIEW_PRICE if "-search-preview" in model.name else usual
        fees[name] = prices.pop(f"{name}_kcount", 0 if model.is_free else usual) / Decimal(1_000)
    if "cache_write_mtok" in prices and "input_mtok" in prices:
        prices.setdefault("cache_write_1h_mtok", _doubled(prices["input_mtok"]))
    return Tariff(ModelPrice(**prices), fees, _factor(model, tier))


def _factor(model: Model, tier: Tier) -> Decimal:
    factor = Decimal(1)
    for key in ("service_tier", "speed"):
        if key in tier and not _is_listed(model, {key: tier[key]}):
            own_way = None if model.is_own else PROVIDERS_FACTORS.get((model.provider, tier[key]))
            factor *= Decimal(own_way or FACTORS.get(tier[key], 1))
    by_address = "region" in tier and not model.is_own and PRICED_BY_REGION.search(model.name)
    return factor * REGIONAL_FACTOR if by_address or tier.get("inference_geo") == "us" else factor


def _is_listed(model: Model, tier: Tier) -> bool:
    return any(variant.when.items() <= tier.items() for variant in model.info.price_variants or ())


def _price_at(price: Decimal | TieredPrices, input_tokens: Decimal) -> Decimal:
    if not isinstance(price, TieredPrices):
        return price
    reached = (step.price for step in reversed(price.tiers) if input_tokens > step.start)
    return next(reached, price.base)


def _doubled(price: Decimal | TieredPrices) -> Decimal | TieredPrices:
    if isinstance(price, TieredPrices):
        return TieredPrices(2 * price.base, [Step(t.start, 2 * t.price) for t in price.tiers])
    return 2 * price
