"""The prices that a user gives, and the price of a call that is metered by hand."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import cast

from genai_prices import Usage
from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice, Provider

from budgetstore import BudgetOverflowError, InvalidInputError, usd
from budgetstore.llm.pricing import catalog
from budgetstore.llm.pricing.catalog import Model
from budgetstore.llm.pricing.tariffs import MOST_OF_ANY_COUNT, tariff
from budgetstore.llm.refusals import UnmeteredError

Dollars = int | str | Decimal
# The field of a Price that gives each of the prices that a format may need.
FIELDS = {
    "input_mtok": "input",
    "output_mtok": "output",
    "input_mchars": "characters",
    "audio_hours": "minute",
    "images": "image",
}


@dataclass(frozen=True, kw_only=True)
class Price:
    """Dollars for a million tokens, or for a million `characters`, a `minute` or an `image`.

    `cached` and `cache_write` default to `input`, and `cache_write_1h` to twice that. A call that
    needs any other price that is left out is refused, except that `Price(input=0)` is free.
    """

    input: Dollars | None = None
    output: Dollars | None = None
    cached: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    characters: Dollars | None = None  # of text that is spoken
    minute: Dollars | None = None  # of audio that is transcribed
    image: Dollars | None = None


Prices = Mapping[str, Price | ModelPrice]


class PriceList:
    """Looks a model up in the user's prices first, and then in the installed genai-prices."""

    def __init__(self, prices: Prices | None, provider: str | None) -> None:
        self._own = {name: _own_model(name, price) for name, price in (prices or {}).items()}
        self._named = None if provider is None else catalog.provider_named(provider)
        if provider is not None and self._named is None:
            raise InvalidInputError("provider", f"{provider!r} is not one that genai-prices knows")

    def seller(self, url: str | None) -> Provider | None:
        """The provider that the user named, or else the URL's. None for an unknown gateway."""
        return self._named or (catalog.provider_at(url) if url else None)

    def find(self, name: str, seller: Provider | None, otherwise: str) -> Model | None:
        """Price a model by its seller, else by its maker, else by the provider `otherwise`."""
        seller_id = seller.id if seller else None
        if own := self._own.get(name):
            return catalog.sold_by(own, seller_id, otherwise)
        return catalog.listed(name, seller_id, otherwise)


def require(model: Model | None, name: str, priced_by: tuple[set[str], ...]) -> Model:
    """Raise UnmeteredError unless the model has all the prices in one of these sets."""
    if model is not None and (model.is_free or any(keys <= model.keys for keys in priced_by)):
        return model
    fields = ", ".join(f"{field}=..." for key, field in FIELDS.items() if key in priced_by[0])
    advice = f"pass prices={{{name!r:.100}: Price({fields})}}"
    if model is None or not model.keys:
        raise UnmeteredError(
            f"no price is known for the model {name!r:.100}; upgrade genai-prices, or {advice}"
        )
    missing = " or ".join(FIELDS[key] for key in sorted(priced_by[0] - model.keys))
    raise UnmeteredError(
        f"the model {name!r:.100} has no price for {missing}, which bounds this call; {advice}"
    )


def _own_model(name: str, price: Price | ModelPrice) -> Model:
    if isinstance(price, ModelPrice):
        try:
            price.calc_price(Usage())
        except ValueError as error:
            raise InvalidInputError(f"prices[{name!r}]", f"is unusable: {error}") from None
        return Model(name, ModelInfo(name, ClauseEquals(name), prices=price), "", is_own=True)
    if not isinstance(price, Price):
        raise InvalidInputError(f"prices[{name!r}]", f"must be a Price, not {price!r:.80}")
    try:
        given = {
            field: Decimal(f"{usd(cast(Dollars, amount))}e-9")
            for field, amount in vars(price).items()
            if amount is not None
        }
    except (InvalidInputError, BudgetOverflowError) as error:
        raise InvalidInputError(f"prices[{name!r}]", f"is unusable: {error}") from None
    if "input" not in given and (
        not given or not given.keys() <= {"characters", "minute", "image"}
    ):
        raise InvalidInputError(f"prices[{name!r}]", "needs a price for `input`")
    prices = ModelPrice(
        input_mtok=given.get("input"),
        output_mtok=given.get("output"),
        cache_read_mtok=given.get("cached"),
        cache_write_mtok=given.get("cache_write", given.get("input")),
        cache_write_1h_mtok=given.get("cache_write_1h"),
        input_mchars=given.get("characters"),
        audio_hours=60 * given["minute"] if "minute" in given else None,
    )
    info = ModelInfo(name, ClauseEquals(name), prices=prices)
    return Model(name, info, "", is_own=True, image_price=given.get("image"))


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
        if isinstance(count, bool) or not isinstance(count, int):
            raise InvalidInputError(name, f"must be an int, not a {type(count).__name__}")
        if not 0 <= count <= MOST_OF_ANY_COUNT:
            raise InvalidInputError(name, f"must be from 0 to {MOST_OF_ANY_COUNT:,}")
    for name, text in {
        "model": model,
        "service_tier": service_tier or "",
        "provider": provider or "",
    }.items():
        if not isinstance(text, str):
            raise InvalidInputError(name, f"must be a str, not a {type(text).__name__}")
    written = cache_write_tokens + cache_write_1h_tokens
    if cached_tokens + written > input_tokens:
        raise InvalidInputError("input_tokens", "must include the cache's reads and writes")
    price_list = PriceList(prices, provider)
    needed = {"input_mtok", "output_mtok"} if output_tokens else {"input_mtok"}
    found = require(price_list.find(model, price_list.seller(None), "openai"), model, (needed,))
    return tariff(found, {"service_tier": service_tier} if service_tier else {}).cost(
        {
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "cache_read_tokens": cached_tokens,
            "cache_write_tokens": written,
            "cache_write_1h_tokens": cache_write_1h_tokens,
        }
    )
