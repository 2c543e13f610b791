"""What a reply really cost."""

import math
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from budgetstore.llm.pricing import catalog
from budgetstore.llm.pricing.sale import Sale
from budgetstore.llm.pricing.tariffs import NANO, tariff
from budgetstore.llm.wires.wire import UNREADABLE, Counts, Json, Part

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "output_reasoning_tokens")
TICKS_A_DOLLAR = 10**10  # xAI's unit
MOST_STATED = 10**6  # dollars; a reply that states more is not believed


class Charge(NamedTuple):
    cost: int
    tokens: tuple[int, ...]  # in the order of TOKENS
    estimated: bool


def parts_of(sale: Sale, reply: Json) -> list[Part] | None:
    """What the provider bills, by its own counts, or None if the reply has no usable counts."""
    wire, seller = sale.wire, sale.seller
    # Some sellers use OpenAI's format but report usage in their own way, so use their reader.
    flavors = [each.api_flavor for each in (seller and seller.extractors) or ()]
    own_way = wire.maker == "openai" and wire.flavor in flavors
    reader = seller if own_way else catalog.provider_named(wire.maker)
    assert reader is not None

    def read(reply: Json) -> Counts:
        return vars(reader.extract_usage(reply, api_flavor=wire.flavor)[1])

    try:
        parts = wire.parts(reply, read)
    except UNREADABLE:
        return None
    # A server that does not count reports zeros.
    has_counts = any(part.counts.get(name) for part in parts for name in TOKENS)
    return parts if has_counts or not parts or not wire.reports_tokens else None


def charge_for(sale: Sale, reply: Json, parts: list[Part]) -> Charge:
    """Price the parts of a reply. Raises one of UNREADABLE if their counts are impossible."""
    tier, cost, is_own = sale.tier(reply), 0, sale.model.is_own
    is_by_the_image = sale.model.image_price is not None  # then its tokens are of no account
    estimated = not is_by_the_image and any(part.estimated for part in parts)
    for part in parts:
        is_answer = part is parts[0]
        name = sale.answered_by(part.model) if is_answer else part.model
        model = None if is_answer and is_own else sale.served_by(name)
        if is_answer:
            is_own = model.is_own if model else is_own
            estimated |= sale.is_a_guess and model is None
        is_image = "output_image_tokens" in part.counts and not is_answer  # the tool has no tiers
        cost += tariff(model or sale.model, {} if is_image else tier).cost(part.counts)
    tokens = tuple(sum(math.ceil(part.counts.get(name, 0)) for part in parts) for name in TOKENS)
    stated = None if is_own else _stated_cost(sale, reply)
    return Charge(cost, tokens, estimated) if stated is None else Charge(stated, tokens, False)


def _stated_cost(sale: Sale, reply: Json) -> int | None:
    """The cost in nano-dollars that OpenRouter, Perplexity, xAI and some gateways report."""
    usage = reply.get("usage")
    if not isinstance(usage, dict) or usage.keys().isdisjoint(("cost", "cost_in_usd_ticks")):
        return None
    with suppress(*UNREADABLE):
        stated = usage.get("cost")
        if stated is None:
            dollars = Decimal(str(usage["cost_in_usd_ticks"])) / TICKS_A_DOLLAR
        else:
            dollars = Decimal(str(stated["total_cost"] if isinstance(stated, dict) else stated))
        if usage.get("is_byok"):  # the cost is only OpenRouter's fee, and the maker bills the rest
            dollars += Decimal(str(usage["cost_details"]["upstream_inference_cost"]))
        # A gateway reports 0 for a model whose price it does not know.
        if 0 < dollars <= MOST_STATED or (dollars == 0 and sale.seller is not None):
            return math.ceil(round(dollars * NANO, 3))
    return None
