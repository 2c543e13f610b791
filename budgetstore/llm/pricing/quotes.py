"""The most that one request can cost, and what it really cost."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from budgetstore.llm.bills import Call
from budgetstore.llm.pricing.bounds import Bound
from budgetstore.llm.pricing.charges import Charge, charge_for, parts_of
from budgetstore.llm.pricing.prices import PriceList
from budgetstore.llm.pricing.sale import Sale
from budgetstore.llm.pricing.tariffs import MOST_OF_ANY_COUNT
from budgetstore.llm.wires import prompts, tokens
from budgetstore.llm.wires.events import CUT, Watcher
from budgetstore.llm.wires.wire import UNREADABLE, Json, Part, Request, Wire, is_failure


class Quote:
    """What one request may cost, and did. Raises UnmeteredError if a model has no price."""

    def __init__(self, request: Request, wire: Wire, price_list: PriceList) -> None:
        self._wire = wire
        self._sale = Sale(request, wire, price_list)
        self._bound = Bound(self._sale)
        self._count: int | None = None
        self.model = self._sale.model
        self.seller = self._sale.seller.id if self._sale.seller else None

    def worst(self, cap: int) -> Call:
        """The most that the request can cost, if each choice has at most `cap` output tokens."""
        cost, read, written = self._bound.at(cap)
        return self._call(Charge(cost, (read, written, read, written), False))

    @property
    def most_output(self) -> int:
        """The most tokens that the model can write for each choice, if the request has no cap."""
        return self._bound.limits.output

    def use_count(self, reply: Json) -> None:
        """Take in the reply to `Wire.count_request`. A reply with no count changes nothing."""
        count = reply.get("input_tokens", reply.get("totalTokens")) if type(reply) is dict else 0
        if type(count) is int and 0 < count <= MOST_OF_ANY_COUNT:
            self._count = count
            self._bound.use_count(count)

    def use_headers(self, headers: Mapping[str, str]) -> None:
        """Take in the reply's headers."""
        self._sale.note_headers(headers)

    def of_reply(self, content: bytes) -> Call | None:
        """What a whole, unstreamed reply cost, or None if the provider bills nothing for it."""
        reply: Json = {}
        with suppress(*UNREADABLE):
            parsed = json.loads(content)  # without `alt=sse`, Gemini streams a JSON array
            reply = dict((parsed[-1] if isinstance(parsed, list) else parsed).items())

        def written() -> int:
            return tokens.estimate_escaped(self._wire.output.findall(content), self._wire.model)

        if is_failure(reply) and not (written() or _has_output(self._sale, reply)):
            return None
        charge = self._charge(reply, True, written)
        return charge and self._call(charge, CUT.search(content) is not None)

    def of_stream(self, watcher: Watcher) -> Call | None:
        """What a stream has cost so far, or None if the provider bills nothing for it."""
        reply, is_final = watcher.reported()
        if watcher.failed and not (is_final and _has_output(self._sale, reply)):
            return None
        if self._wire.outlives_stream and not is_final:
            return replace(self.worst(self._wire.cap or self.most_output), estimated=True)
        charge = self._charge(reply, is_final, watcher.output_tokens)
        return charge and self._call(charge, watcher.cut)

    def _charge(self, reply: Json, is_final: bool, written: Callable[[], int]) -> Charge | None:
        """Charge by the provider's final counts, or else by the best estimate that has a price."""
        wire, sale = self._wire, self._sale
        parts = parts_of(sale, reply)
        if parts == []:
            return None
        if parts and (is_final or not wire.reports_tokens):
            with suppress(*UNREADABLE):
                return charge_for(sale, reply, parts)
        if not wire.reports_tokens:
            return charge_for(sale, {}, parts_of(sale, {}) or [])
        counts, model, _ = parts[0] if parts else Part({})
        seen = written() if wire.cap is None else min(written(), wire.cap * wire.choices)
        likely = {"input_tokens": self._count or prompts.likely_tokens(wire), "output_tokens": seen}
        totals = likely | {name: counts[name] for name in likely if counts.get(name)}
        totals["output_tokens"] = max(totals["output_tokens"], seen)
        for each in (counts | totals, totals):  # details, such as cached tokens, may be impossible
            with suppress(*UNREADABLE):
                return charge_for(sale, reply, [Part(each, model, estimated=True)])
        return charge_for(sale, {}, [Part(likely, estimated=True)])

    def _call(self, charge: Charge, cut: bool = False) -> Call:
        read, written, cached, reasoning = charge.tokens
        return Call(
            model=self._wire.model,
            provider=self.model.provider,
            cost=charge.cost,
            input_tokens=read,
            output_tokens=written,
            cached_tokens=min(cached, read),
            reasoning_tokens=min(reasoning, written),
            estimated=charge.estimated,
            cut=cut,
        )


def _has_output(sale: Sale, reply: Json) -> bool:
    """Whether a reply that failed reports output all the same, such as hidden reasoning."""
    parts = parts_of(sale, reply) or ()
    return any(part.counts.get("output_tokens") and not part.estimated for part in parts)
