"""Finding a provider and a model in genai-prices, under the names that people really use.

The library's own lookups keep every name and URL that they have seen, so these have bounded caches
instead. Each cache's key includes the data's timestamp, as a program may install newer prices.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property, lru_cache

from genai_prices.data_snapshot import find_provider_by_id, get_snapshot
from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice, Provider

CACHED = 1_024
# Addresses that genai-prices does not know.
OTHER_ADDRESSES = {
    "aws": r"https://bedrock-(mantle|runtime)[\w.-]*\.(api\.aws|amazonaws\.com)/",
    "openai": r"https://\w+\.api\.openai\.com/",
    "together": r"https://api\.together\.ai/",
}
# These sell other makers' models at about the makers' prices, and may list a new one late.
RESELLERS = (None, "openrouter", "aws", "azure", "google")
BEDROCK_NAME = re.compile(r"(?:^|[./])(?:anthropic|openai|amazon|meta|mistral|cohere|xai)\.(.+)")
GOOGLES_PATHS = ("models/", "publishers/", "projects/")
ROUTING_SUFFIX = re.compile(r"(:(nitro|floor|online|exacto|fastest|cheapest))+$")
# OpenAI's dollars for input, cached input and output. genai-prices lacks these models.
FINE_TUNED = {
    "ft:gpt-4.1-nano": ("0.2", "0.05", "0.8"),
    "ft:gpt-4.1-mini": ("0.8", "0.2", "3.2"),
    "ft:gpt-4.1-2025": ("3", "0.75", "12"),
    "ft:o4-mini": ("4", "1", "16"),
}


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    info: ModelInfo
    provider: str
    is_own: bool = False  # the user gave its prices
    image_price: Decimal | None = None  # genai-prices has no unit for an image

    @cached_property
    def _prices(self) -> dict[str, object]:
        listed = vars(self.info.get_prices(datetime.now(UTC))) if self.info.prices else {}
        prices = listed | {"images": self.image_price}
        return {key: price for key, price in prices.items() if price is not None}

    @cached_property
    def keys(self) -> frozenset[str]:
        """The units that the model has a price for."""
        return frozenset(self._prices)

    @cached_property
    def is_free(self) -> bool:
        """An empty price means that none is known, except for OpenRouter's free variants."""
        prices = self._prices.values()
        return all(price == 0 for price in prices) if prices else self.name.endswith(":free")


def provider_named(name: str) -> Provider | None:
    return _provider_named(name, get_snapshot().timestamp)


def provider_at(url: str) -> Provider | None:
    return _provider_at(url, get_snapshot().timestamp)


def listed(name: str, seller: str | None, otherwise: str) -> Model | None:
    """A model at its seller's prices, else at its maker's, else at those of `otherwise`."""
    return _listed(name, seller, otherwise, get_snapshot().timestamp)


@lru_cache(maxsize=CACHED)
def sold_by(own: Model, seller: str | None, otherwise: str) -> Model:
    """A model with the user's prices, and with its listed provider and context window."""
    known = listed(own.name, seller, otherwise)
    maker = _maker_of(own.name.lower())
    info = replace(own.info, context_window=known.info.context_window if known else None)
    return replace(own, info=info, provider=seller or (maker.id if maker else otherwise))


@lru_cache(maxsize=CACHED)
def _provider_named(name: str, as_of: datetime) -> Provider | None:
    return find_provider_by_id(get_snapshot().providers, name)


@lru_cache(maxsize=CACHED)
def _provider_at(url: str, as_of: datetime) -> Provider | None:
    for provider in get_snapshot().providers:
        if re.match(provider.api_pattern, url):
            return provider
    others = (name for name, pattern in OTHER_ADDRESSES.items() if re.match(pattern, url))
    return next(map(provider_named, others), None)


@lru_cache(maxsize=CACHED)
def _listed(name: str, seller: str | None, otherwise: str, as_of: datetime) -> Model | None:
    if name.startswith("ft:"):  # the rest of its name is the customer's, and could match anything
        name = ":".join(name.split(":")[:2])
        for start, dollars in FINE_TUNED.items():
            if name.startswith(start):
                return _fine_tuned(name, seller or "openai", *map(Decimal, dollars))
    for provider, spelling in _places(name, seller, otherwise):
        info = provider and provider.find_model(spelling, all_providers=get_snapshot().providers)
        if provider and info:
            return Model(name, info, seller or provider.id)
    if name.endswith(":free") and seller in (None, "openrouter"):
        return Model(name, ModelInfo(name, ClauseEquals(name), prices=ModelPrice()), "openrouter")
    return None


def _places(name: str, seller: str | None, otherwise: str) -> Iterator[tuple[Provider | None, str]]:
    """Each provider that may list this model, with the name that it would have there."""
    # OpenRouter's names have no capitals. One with capitals is a repository's, at some other host.
    router = provider_named("openrouter") if seller is None and name.islower() else None
    name = name.rpartition("models/")[2] if name.startswith(GOOGLES_PATHS) else name
    name = ROUTING_SUFFIX.sub("", name.lower())
    if seller is not None:
        yield provider_named(seller), name
    if seller not in RESELLERS or name.endswith(":free"):
        yield router, name
        return
    prefix, _, rest = name.partition("/")
    on_bedrock = BEDROCK_NAME.search(name)
    if on_bedrock:
        yield provider_named("aws"), name
        name = on_bedrock[1]
    elif rest:  # a gateway's name, such as "openai/gpt-4o" or "groq/openai/gpt-oss-20b"
        yield provider_named(prefix), rest
        yield router, name
        name = rest.rpartition("/")[2]
    yield _maker_of(name), name
    yield provider_named(otherwise), name


def _maker_of(name: str) -> Provider | None:
    providers = get_snapshot().providers
    return next((p for p in providers if p.model_match and p.model_match.is_match(name)), None)


def _fine_tuned(name: str, seller: str, read: Decimal, cached: Decimal, written: Decimal) -> Model:
    prices = ModelPrice(input_mtok=read, cache_read_mtok=cached, output_mtok=written)
    return Model(name, ModelInfo(name, ClauseEquals(name), prices=prices), seller)
