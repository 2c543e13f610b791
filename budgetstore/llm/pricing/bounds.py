"""The most that one request can cost."""

import math
from functools import lru_cache
from typing import NamedTuple

from budgetstore.llm.pricing.catalog import CACHED, Model
from budgetstore.llm.pricing.limits import LONGEST_CONTEXT, Limits, limits_of
from budgetstore.llm.pricing.sale import Sale
from budgetstore.llm.pricing.tariffs import Tariff, Tier, reachable_tiers, tariff, this_minute
from budgetstore.llm.wires import prompts
from budgetstore.llm.wires.reach import TOOL_PREAMBLE

FINE = 10**6  # rates are whole numbers of this part of a nano-dollar
LONGEST_CALL = 60  # minutes; a price that starts within this time may apply
# A provider's free count is only an estimate, and Gemini's has been too low for images.
COUNT_MARGIN, COUNT_MARGIN_AN_IMAGE = 256, 2_048  # tokens, beside a twentieth of the count
CACHE_WRITES = {None: (), "short": ("cache_write_mtok", "cache_write_5m"), "long": ("cache_write",)}

Steps = list[tuple[int, int]]  # each rate, with the input above which it applies


class Rates(NamedTuple):
    """The dearest prices that a request can reach at one model."""

    input: Steps
    output: Steps
    fee: int  # for each request
    tariffs: list[Tariff]


class Bound:
    """The worst case is linear in the output cap, so it is worked out once for any cap."""

    def __init__(self, sale: Sale) -> None:
        self._sale = sale
        wire, reach = sale.wire, sale.wire.reach
        self._models = [*filter(None, sale.candidates), *map(sale.require, reach.substitutes)]
        self.limits = Limits(*map(max, zip(*map(limits_of, self._models), strict=True)))
        self._prompt = prompt = prompts.measure(wire.body, wire.size)
        prompt.images += reach.uploads
        self._preamble = reach.preamble + self.limits.hidden_prompt + TOOL_PREAMBLE * prompt.cites
        self._prompt_tokens = self._most_in_prompt()
        self._work_out()

    def use_count(self, count: int) -> None:
        most = count + count // 20 + COUNT_MARGIN + COUNT_MARGIN_AN_IMAGE * self._prompt.images
        if uncounted := self._sale.wire.uncounted_bytes:
            most += uncounted + self._preamble
        self._prompt_tokens = max(count, min(most, self._prompt_tokens))
        self._work_out()

    def at(self, cap: int) -> tuple[int, int, int]:
        """The most cost, input and output, if each choice has at most `cap` output tokens."""
        cost = -(-(self._cost + cap * self._cost_a_token) // FINE)
        return cost, self._input + cap * self._input_a_token, self._output + cap * self._outputs

    def _most_in_prompt(self) -> int:
        prompt, wire = self._prompt, self._sale.wire
        text = prompt.text_bytes + self._preamble
        if not (prompt.files or prompt.images or wire.reach.kept_context):
            return text
        window = self.limits.context
        if "context-1m" in wire.headers.get("anthropic-beta", "") or "anthropic_beta" in wire.body:
            window = max(window, LONGEST_CONTEXT)
        window *= wire.reach.prompts
        unseen = (
            window if prompt.files or wire.reach.kept_context else prompt.images * self.limits.image
        )
        return max(text, min(text + unseen, window))

    def _work_out(self) -> None:
        sale, wire, reach = self._sale, self._sale.wire, self._sale.wire.reach
        self._cost = self._cost_a_token = self._input_a_token = 0
        self._input = self._output = self._outputs = 0
        tier, read = sale.tier(), self._prompt_tokens + reach.added_input
        rates = [self._rates(model, tier) for model in self._models]
        beyond_cap = (reach.added_output + self.limits.uncapped_reasoning) * wire.choices
        self._add_run(rates, read, beyond_cap, wire.choices)
        if reach.units:
            tariffs = (each for one in rates for each in one.tariffs)
            self._cost += FINE * max(each.cost(reach.units) for each in tariffs)
        for run in reach.runs:
            models = [sale.require(run.model)] if run.model else self._models
            rates = [self._rates(model, tier | dict(run.tier)) for model in models]
            run_reads = read if run.reads_prompt else TOOL_PREAMBLE
            self._add_run(rates, run_reads, run.cap or 0, 0 if run.cap else 1)
            if run.reads_prompt:  # it may also read what the first run wrote
                self._input_a_token += 1
                self._cost_a_token += max(_rate(each.input, run_reads) for each in rates)

    def _add_run(self, rates: list[Rates], read: int, written: int, caps: int) -> None:
        """Add a run that reads and writes this many tokens, and writes `caps` times the cap too."""
        output_rate = max(_rate(each.output, read) for each in rates)
        self._cost += max(each.fee + read * _rate(each.input, read) for each in rates)
        self._cost += written * output_rate
        self._cost_a_token += caps * output_rate
        self._input += read
        self._output += written
        self._outputs += caps

    def _rates(self, model: Model, tier: Tier) -> Rates:
        prompt, reach = self._prompt, self._sale.wire.reach
        cache = "long" if "long" in (prompt.cache, reach.cache) else prompt.cache or reach.cache
        has_media = prompt.images or prompt.files or prompt.has_audio or reach.kept_context
        kinds = ("input_" if has_media or reach.added_input else "input_mtok", *CACHE_WRITES[cache])
        return _rates(model, tuple(tier.items()), kinds, this_minute())


@lru_cache(maxsize=CACHED)
def _rates(
    model: Model, asked: tuple[tuple[str, str], ...], kinds: tuple[str, ...], minute: int
) -> Rates:
    tiers = [*reachable_tiers(model, dict(asked))]
    tariffs = [tariff(model, t, when) for t in tiers for when in (minute, minute + LONGEST_CALL)]
    scale = round(FINE * limits_of(model).price_factor)

    def steps(kinds: tuple[str, ...]) -> Steps:
        found = (step for each in tariffs for step in each.dearest(kinds))
        return sorted({(start, math.ceil(rate * scale)) for start, rate in found})

    fee = scale * max(each.cost({}) for each in tariffs)
    return Rates(steps(kinds), steps(("output_",)), fee, tariffs)


def _rate(steps: Steps, input_tokens: int) -> int:
    return max([rate for start, rate in steps if input_tokens > start], default=0)
