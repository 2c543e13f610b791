"""Who sells the answer to one request, and which model's prices apply to it."""

import re
from collections import OrderedDict
from collections.abc import Mapping

from genai_prices.types import Provider

from budgetstore.llm.pricing.catalog import CACHED, Model, provider_named
from budgetstore.llm.pricing.prices import PriceList, require
from budgetstore.llm.wires.wire import LONGEST_NAME, Json, Request, Wire

# Addresses that keep a call within one region: Vertex AI's and OpenAI's.
REGIONAL = re.compile(r"-aiplatform\.googleapis\.com$|\.rep\.googleapis\.com$|\.api\.openai\.com$")
SERVED_MODEL = "x-ms-served-model"  # a header of Azure's replies

# The model that last answered for each Azure deployment, by host and name.
_deployed: OrderedDict[tuple[bytes, str], str] = OrderedDict()


class Sale:
    """Raises UnmeteredError if the request's model has no price."""

    def __init__(self, request: Request, wire: Wire, price_list: PriceList) -> None:
        url = request.url
        host = url.host
        self.wire, self._price_list = wire, price_list
        self.seller = price_list.seller(f"{url.scheme}://{host}{wire.path}") or _seller_in_path(
            wire
        )
        self._region = {"region": "regional"} if REGIONAL.search(host) else {}
        self.is_a_guess = False  # `model` only stands in for a deployment's unknown model
        self._deployment: tuple[bytes, str] | None = None
        self._in_headers: str | None = None  # the model that the reply's headers name
        named = self.find(wire.model)
        self.candidates = [named]  # the hold is for the dearest of these
        if wire.deployment or (self.seller and self.seller.id == "azure"):
            self._deployment = url.netloc, wire.deployment or wire.model
            self.candidates = self._deployed_models(self._deployment, named)
        self.model = require(self.candidates[0], wire.deployment or wire.model, wire.priced_by)

    def find(self, name: str) -> Model | None:
        return self._price_list.find(name, self.seller, self.wire.maker)

    def require(self, name: str) -> Model:
        return require(self.find(name), name, self.wire.priced_by)

    def tier(self, reply: Json | None = None) -> dict[str, str]:
        return (self.wire.tier(reply) if reply else self.wire.asked_tier) | self._region

    def served_by(self, name: object) -> Model | None:
        """The model that a reply names, if it has a price."""
        model = self.find(name) if isinstance(name, str) and len(name) <= LONGEST_NAME else None
        return model if model and (model.keys or model.is_free) else None

    def note_headers(self, headers: Mapping[str, str]) -> None:
        if self._deployment is not None:
            self._in_headers = headers.get(SERVED_MODEL)

    def answered_by(self, name: object) -> object:
        """The name of the model that answered, given the name in the reply's body.

        A deployment's model is remembered. If that has no price, the next call may be refused.
        """
        if self._deployment is None:
            return name
        deployment = self._deployment[1]
        if name in (None, deployment):  # Azure's Responses only repeat the deployment's name
            name = self._in_headers or name
        # Azure's model router chooses anew for each call, so it is always held at the dear prices.
        if isinstance(name, str) and "router" not in deployment.lower():
            _deployed[self._deployment] = name[:LONGEST_NAME]
            if len(_deployed) > CACHED:
                _deployed.popitem(last=False)
        return name

    def _deployed_models(self, key: tuple[bytes, str], named: Model | None) -> list[Model | None]:
        """A deployment has any name that its owner likes, and only a reply says what it runs."""
        deployment = self.find(key[1])
        own = [model for model in (deployment, named) if model and model.is_own]
        if own:
            return [own[0]]
        if learned := _deployed.get(key):
            return [self.find(learned) or deployment or named]
        stand_in = self.wire.stand_in
        if deployment is None and stand_in is not None:
            deployment = self._price_list.find(stand_in, None, self.wire.maker)
            self.is_a_guess = named is None
            return [named or deployment, deployment]
        return [deployment or named, named]


def _seller_in_path(wire: Wire) -> Provider | None:
    """The provider that a gateway's path names, if that one lists the model.

    The maker of the request's format is passed over, as "/openai/" may only name the format.
    """
    for segment in wire.path.split("/"):
        seller = None if segment == wire.maker else provider_named(segment)
        if seller and seller.id == segment and seller.find_model(wire.model.lower()):
            return seller
    return None
