"""What a model costs. The figures and the arithmetic are those of genai-prices."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from typing import cast

from genai_prices import Usage
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice, Provider, TieredPrices

from budgetstore import InvalidInputError, usd
from budgetstore.llm.refusals import UnmeteredError

Dollars = int | str | Decimal
Tier = Mapping[str, str]  # such as {"service_tier": "priority"} or {"speed": "fast"}
PREMIUM = {"priority", "fast", "ultrafast"}


@dataclass(frozen=True, kw_only=True)
class Price:
    """Dollars for a million tokens.

    `cached` and `cache_write` default to `input`, and `cache_write_1h` to twice that.
    """

    input: Dollars
    output: Dollars = 0
    cached: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None


Prices = Mapping[str, Price | ModelPrice]


@dataclass(frozen=True)
class Tariff:
    """One model's current prices at one service tier."""

    prices: ModelPrice
    factor: int

    def cost(self, usage: Usage) -> int:
        """The cost in nano-dollars, rounded up. Raises ValueError for contradictory counts."""
        dollars = self.prices.calc_price(usage)["total_price"]
        return math.ceil(Fraction(dollars) * self.factor * 10**9)

    def dearest(self, kinds: tuple[str, ...], input_tokens: int) -> Fraction:
        """The most nano-dollars that a token of these kinds can cost, with this much input."""
        dollars = [Decimal(0)]
        for key, price in vars(self.prices).items():
            if price is None or not (key.startswith(kinds) and key.endswith("_mtok")):
                continue
            if isinstance(price, TieredPrices):
                dollars += [tier.price for tier in price.tiers if input_tokens > tier.start]
                price = price.base
            dollars.append(price)
        return Fraction(max(dollars) * self.factor * 1_000)


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    provider: str

    def tariff(self, tier: Tier) -> Tariff:
        listed = (variant.when for variant in self.info.price_variants or ())
        # A premium tier with no listed price is charged at twice the standard price, as most are.
        unlisted = not PREMIUM.isdisjoint(tier.values()) and not any(
            when.items() <= tier.items() for when in listed
        )
        return Tariff(self.info.get_prices(datetime.now(UTC), tier), 2 if unlisted else 1)


class PriceList:
    """Looks a model up in the user's prices first, and then in the installed genai-prices."""

    def __init__(self, prices: Prices | None, provider: str | None) -> None:
        self.own = {
            name: ModelInfo(name, ClauseEquals(name), prices=_model_price(name, price))
            for name, price in (prices or {}).items()
        }
        self._named = None if provider is None else provider_by(name=provider)
        if provider is not None and self._named is None:
            raise InvalidInputError("provider", f"{provider!r} is not one that genai-prices knows")

    def seller(self, url: str | None) -> Provider | None:
        """The provider that the user named, or else the URL's. None for an unknown gateway."""
        return self._named or (provider_by(url=url) if url else None)

    def find(self, name: str, seller: Provider | None, otherwise: str) -> Model | None:
        """Price a model by its seller, else by its maker, else by the provider `otherwise`."""
        provider = seller or provider_by(model=name.lower()) or provider_by(name=otherwise)
        assert provider is not None
        if name in self.own:
            return Model(self.own[name], provider.id)
        try:
            _, info = get_snapshot().find_provider_model(name, provider, None, None)
        except LookupError:
            return None
        return Model(info, provider.id)

    def require(self, name: str, seller: Provider | None, otherwise: str) -> Model:
        if model := self.find(name, seller, otherwise):
            return model
        raise UnmeteredError(
            f"no price is known for the model {name!r:.100}; upgrade genai-prices, or pass "
            f"prices={{{name!r:.100}: Price(input=..., output=...)}}"
        )


def provider_by(
    *, name: str | None = None, url: str | None = None, model: str | None = None
) -> Provider | None:
    try:
        return get_snapshot().find_provider(model, name, url)
    except LookupError:
        return None


def _model_price(name: str, price: Price | ModelPrice) -> ModelPrice:
    if isinstance(price, ModelPrice):
        return price
    if not isinstance(price, Price):
        raise InvalidInputError(f"prices[{name!r}]", f"must be a Price, not {price!r:.80}")

    def dollars(amount: Dollars | None, default: Decimal | None = None) -> Decimal:
        if amount is None and default is not None:
            return default
        try:
            return Decimal(f"{usd(cast(Dollars, amount))}e-9")
        except InvalidInputError as error:
            raise InvalidInputError(f"prices[{name!r}]", f"is unusable: an {error}") from None

    plain = dollars(price.input)
    return ModelPrice(
        input_mtok=plain,
        output_mtok=dollars(price.output),
        cache_read_mtok=dollars(price.cached, plain),
        cache_write_mtok=dollars(price.cache_write, plain),
        cache_write_1h_mtok=dollars(price.cache_write_1h, 2 * plain),
    )


def cost(
    model: str,
    *,
    input_tokens: int,
    output_tokens: int,
    cached_tokens: int = 0,
    cache_write_tokens: int = 0,
    cache_write_1h_tokens: int = 0,
    service_tier: str | None = None,
    provider: str | None = None,
    prices: Prices | None = None,
) -> int:
    """The price of one call in nano-dollars, rounded up.

    `input_tokens` includes the tokens that were read from or written to a cache, and
    `output_tokens` includes reasoning. `cache_write_tokens` are those not kept for an hour.
    Raises UnmeteredError for a model with no price, and InvalidInputError for impossible counts.
    """
    counts = {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "cached_tokens": cached_tokens,
        "cache_write_tokens": cache_write_tokens,
        "cache_write_1h_tokens": cache_write_1h_tokens,
    }
    for name, count in counts.items():
        if isinstance(count, bool) or not isinstance(count, int) or count < 0:
            raise InvalidInputError(name, f"must be an int from 0 up, not {count!r:.80}")
    written = cache_write_tokens + cache_write_1h_tokens
    if cached_tokens + written > input_tokens:
        raise InvalidInputError("input_tokens", "must include the cache's reads and writes")
    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cached_tokens,
        cache_write_tokens=written,
        cache_write_1h_tokens=cache_write_1h_tokens,
    )
    price_list = PriceList(prices, provider)
    found = price_list.require(model, price_list.seller(None), "openai")
    return found.tariff({"service_tier": service_tier} if service_tier else {}).cost(usage)
