"""The most that one request can cost, and what it really cost."""

import json
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from genai_prices import Usage

from budgetstore.llm.bills import Call
from budgetstore.llm.pricing.prices import Model, PriceList, provider_by
from budgetstore.llm.wires import prompts
from budgetstore.llm.wires.events import Watcher, tokens_written
from budgetstore.llm.wires.wire import UNREADABLE, Json, Request, Wire

COUNT_MARGIN = 256  # tokens, beside a twentieth, since a provider's count is only an estimate


class Quote:
    """What one request may cost, and did. Raises UnmeteredError if its model has no price."""

    def __init__(self, request: Request, wire: Wire, price_list: PriceList) -> None:
        self._wire = wire
        self._price_list = price_list
        url = request.url
        self._seller = price_list.seller(f"{url.scheme}://{url.host}{url.path}")
        self.model = price_list.require(wire.model, self._seller, wire.maker)
        self._prompt = prompts.measure(wire.body, len(request.content))
        self._hold_for(self._prompt.most_tokens(self.model.info.context_window))

    def use_count(self, reply: Json) -> None:
        """Take in the reply to `Wire.count_request`. A reply with no count changes nothing."""
        count = reply.get("input_tokens", reply.get("totalTokens")) if type(reply) is dict else 0
        if type(count) is int and count > 0:
            most = count + count // 20 + COUNT_MARGIN
            if self._wire.uncounted_bytes:
                rest = replace(self._prompt, text_bytes=self._wire.uncounted_bytes)
                most += rest.most_tokens(self.model.info.context_window)
            self._hold_for(max(count, min(most, self._most_input)))

    def _hold_for(self, most: int) -> None:
        prompt, wire = self._prompt, self._wire
        input_kinds = ["input_" if prompt.attachments else "input_mtok"]
        if prompt.cache == "1h":
            input_kinds.append("cache_write")
        elif prompt.cache or wire.caches_unasked:
            input_kinds += ["cache_write_mtok", "cache_write_5m"]
        # A request for a cheaper tier may be served by the standard tier, so hold for the dearer.
        tariffs = [self.model.tariff(tier) for tier in ({}, wire.tier({}))]
        self._most_input = most
        fee = tariffs[0].cost(Usage())  # some sellers charge a flat fee for each request
        input_rate = max(tariff.dearest(tuple(input_kinds), most) for tariff in tariffs)
        self._most_for_input = fee + math.ceil(most * input_rate)
        self._output_rate = max(tariff.dearest(("output_",), most) for tariff in tariffs)

    def worst(self, cap: int) -> Call:
        """The most that the request can cost, if each choice has at most `cap` output tokens."""
        output = cap * self._wire.choices
        cost = self._most_for_input + math.ceil(output * self._output_rate)
        return self._call(cost, self._most_input, output, self._most_input, output)

    @property
    def most_output(self) -> int:
        """The most tokens that the model can write for each choice, if the request has no cap."""
        return self.model.info.context_window or prompts.LONGEST_CONTEXT

    def of_reply(self, content: bytes) -> Call | None:
        """What a whole, unstreamed reply cost, or None if the provider bills nothing for it."""
        try:
            reply = json.loads(content)
        except UNREADABLE:
            reply = {}
        if isinstance(reply, list) and reply:  # without `alt=sse`, Gemini streams a JSON array
            reply = reply[-1]
        call = self._reported(reply) or self._estimated(reply, tokens_written(self._wire, content))
        with suppress(*UNREADABLE):
            return replace(call, cut=self._wire.is_cut(reply))
        return call

    def of_stream(self, watcher: Watcher) -> Call | None:
        """What a stream has cost so far, or None if the provider bills nothing for it."""
        reply, final = watcher.reported()
        reported = self._reported(reply) if final else None
        call = reported or self._estimated(reply, watcher.output_tokens())
        return replace(call, cut=watcher.cut)

    def _call(
        self, cost: int, input_tokens: int, output_tokens: int, cached: int, reasoning: int
    ) -> Call:
        return Call(
            model=self._wire.model,
            provider=self.model.provider,
            cost=cost,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cached_tokens=cached,
            reasoning_tokens=reasoning,
        )

    def _reported(self, reply: Json) -> Call | None:
        """The cost by the provider's token counts, or None if the reply has no usable counts."""
        try:
            parts = map(self._read, (reply, *self._wire.side_calls(reply)))
            calls = [self._priced(model, reply, counts) for model, counts in parts]
        except UNREADABLE:
            return None
        return self._call(
            sum(call.cost for call in calls),
            sum(call.input_tokens for call in calls),
            sum(call.output_tokens for call in calls),
            sum(call.cached_tokens for call in calls),
            sum(call.reasoning_tokens for call in calls),
        )

    def _estimated(self, reply: Json, output_tokens: int) -> Call:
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
            call = self._priced(self.model, reply, counts | totals)
        except UNREADABLE:  # detailed counts, such as cached tokens, contradict the totals
            call = self._priced(self.model, {}, totals)
        return replace(call, estimated=True)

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

    def _priced(self, model: Model, reply: Json, counts: dict[str, Any]) -> Call:
        cost = model.tariff(self._wire.tier(reply)).cost(Usage(**counts))
        names = ("input_tokens", "output_tokens", "cache_read_tokens", "output_reasoning_tokens")
        tokens = (math.ceil(counts.get(name, 0)) for name in names)
        return self._call(cost, *tokens)
