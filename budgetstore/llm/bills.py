"""The most that one request can cost, and what it really cost."""

import math
from collections import Counter
from contextlib import suppress
from fractions import Fraction
from typing import Any

import httpx2
from genai_prices import Usage

from budgetstore.llm import prompts
from budgetstore.llm.prices import Model, PriceList, provider_by
from budgetstore.llm.wires.wire import UNREADABLE, Json, Wire

Figure = Counter[str]  # by resource


def _figure(cost: int, input_tokens: int, output_tokens: int, requests: int = 1) -> Figure:
    return Counter(
        cost=cost,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        tokens=input_tokens + output_tokens,
        requests=requests,
    )


class Bill:
    """What one request may cost, and did. Raises UnmeteredError if its model has no price."""

    def __init__(self, request: httpx2.Request, wire: Wire, price_list: PriceList) -> None:
        self._wire = wire
        self._price_list = price_list
        url = request.url
        self._seller = price_list.seller(f"{url.scheme}://{url.host}{url.path}")
        self.model = price_list.require(wire.model, self._seller, wire.maker)
        self._prompt = prompt = prompts.measure(wire.body, len(request.content))

        input_kinds = ["input_" if prompt.attachments else "input_mtok"]
        if prompt.cache == "1h":
            input_kinds.append("cache_write")
        elif prompt.cache or wire.caches_unasked:
            input_kinds += ["cache_write_mtok", "cache_write_5m"]
        # A request for a cheaper tier may be served by the standard tier, so hold for the dearer.
        tariffs = [self.model.tariff(tier) for tier in ({}, wire.tier({}))]
        self._most_input = most = prompt.most_tokens(self.model.info.context_window)
        fee = tariffs[0].cost(Usage())  # some sellers charge a flat fee for each request
        input_rate = max(tariff.dearest(tuple(input_kinds), most) for tariff in tariffs)
        self._most_for_input = fee + math.ceil(most * input_rate)
        self._output_rate = max(tariff.dearest(("output_",), most) for tariff in tariffs)

    def worst(self, cap: int) -> Figure:
        """The most that the request can cost, if each choice has at most `cap` output tokens."""
        output = cap * self._wire.choices
        cost = self._most_for_input + math.ceil(output * self._output_rate)
        return _figure(cost, self._most_input, output)

    def cap_within(self, resource: str, remaining: int) -> int:
        """The highest output cap whose worst case fits in `remaining`, or 0 if none fits."""
        rates = {"cost": self._output_rate, "tokens": Fraction(1), "output_tokens": Fraction(1)}
        rate = rates.get(resource)
        room = max(remaining - self.worst(0)[resource], 0)
        return room // (rate * self._wire.choices) if rate else 0

    def reported(self, reply: Json) -> Figure | None:
        """The cost by the provider's token counts, or None if the reply has no usable counts."""
        total: Figure = Counter()
        try:
            for part in (reply, *self._wire.side_calls(reply)):
                model, counts = self._read(part)
                total.update(self._priced(model, reply, counts))
        except UNREADABLE:
            return None
        total["requests"] = 1
        return total

    def estimated(self, reply: Json, output_tokens: int) -> Figure:
        """Estimate the cost from any partial counts, and otherwise from the size of the text."""
        counts: dict[str, Any] = {}
        with suppress(*UNREADABLE):
            _, counts = self._read(reply)
        if self._wire.cap is not None:
            output_tokens = min(output_tokens, self._wire.cap * self._wire.choices)
        totals = {
            "input_tokens": counts.get("input_tokens") or self._prompt.likely_tokens(),
            "output_tokens": max(counts.get("output_tokens", 0), output_tokens),
        }
        try:
            return self._priced(self.model, reply, counts | totals)
        except UNREADABLE:  # detailed counts, such as cached tokens, contradict the totals
            return self._priced(self.model, {}, totals)

    def _read(self, reply: Json) -> tuple[Model, dict[str, Any]]:
        """The model that served the reply, and the reply's token counts."""
        wire, seller = self._wire, self._seller
        # Some sellers use OpenAI's format but report usage in their own way, so use their reader.
        flavors = {each.api_flavor for each in (seller and seller.extractors) or ()}
        own_way = wire.maker == "openai" and wire.flavor in flavors
        reader = seller if own_way else provider_by(name=wire.maker)
        assert reader is not None
        served_by, usage = reader.extract_usage(reply, api_flavor=wire.flavor)
        counts = dict(vars(usage))
        counts |= wire.further_usage(reply, counts)
        if not counts.get("input_tokens") and not counts.get("output_tokens"):
            raise ValueError("a server that does not count reports zeros")
        model = None
        if served_by and wire.model not in self._price_list.own:
            model = self._price_list.find(served_by, seller, wire.maker)
        return model or self.model, counts

    def _priced(self, model: Model, reply: Json, counts: dict[str, Any]) -> Figure:
        cost = model.tariff(self._wire.tier(reply)).cost(Usage(**counts))
        tokens = (math.ceil(counts.get(name, 0)) for name in ("input_tokens", "output_tokens"))
        return _figure(cost, *tokens)
