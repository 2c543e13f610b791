"""What bounds a model's input and output, where genai-prices does not say."""

import re
from functools import lru_cache
from typing import NamedTuple

from budgetstore.llm.pricing.catalog import CACHED, Model

LONGEST_CONTEXT = 2**20  # for a model whose context window is not listed

# In each table, the first pattern that is found in a model's name applies.
MOST_OUTPUT = {
    r"gpt-3\.5|gpt-4-turbo|gpt-4o-2024-05-13": 4_096,
    r"gpt-4o|gpt-audio|gpt-5(\.[1-3])?-chat": 16_384,
    r"gpt-4\.1": 32_768,
    r"(^|[/:])o[134](-|$)": 100_000,
    r"gpt-5-pro": 272_000,
    r"gpt-5|gpt-6(\.[1-3])?(-|$)": 128_000,
    r"claude-(haiku|sonnet|opus)-4[-.]5(?!\d)": 64_000,
    r"claude-(3|[a-z]+-[45])": 128_000,
    r"gemini-(1\.5|2\.0)-(flash|pro)(?!-thinking)": 8_192,
    r"gemini-(2\.5|3)": 65_536,
}
# gpt-4o-mini counts 33 tokens for each of gpt-4o's. Later models take 30,000 patches at 1.2 each.
MOST_AN_IMAGE = {r"gpt-4o-mini": 48_169, r"gpt-(5\.[6-9]|[6-9])": 36_001, r"": 16_384}
# Many servers put a system prompt of their own before every request. xAI's has 200 to 700 tokens.
HIDDEN_PROMPT = 1_024
NO_HIDDEN_PROMPT = re.compile(r"gpt-(?!oss)|(^|[/:])o[134](-|$)|claude|gemini|embed|whisper|tts")
# xAI leaves reasoning out of the output cap. This is its own default for that cap.
UNCAPPED_REASONING = {r"grok-(?!2|3(?!-mini)|.*non-reasoning)": 128_000}
# OpenRouter lists one price for an open model, and may send a call to a host that charges more.
ROUTED_FACTOR = {r"(^|/)(gpt-(?!oss)|o[134]\b|claude|gemini|grok)": 1.1, r"": 4}


class Limits(NamedTuple):
    context: int
    output: int
    image: int
    hidden_prompt: int
    uncapped_reasoning: int
    price_factor: float


@lru_cache(maxsize=CACHED)
def limits_of(model: Model) -> Limits:
    name, window = model.name.lower(), model.info.context_window

    def look_up(table: dict[str, float] | dict[str, int], default: int = 0) -> float:
        return next((value for names, value in table.items() if re.search(names, name)), default)

    # The listed windows are round figures: 1,000,000 may stand for 1,048,576.
    context = window + window // 20 if window else LONGEST_CONTEXT
    is_users_own = model.is_own and model.provider != "x-ai" and "grok" not in name
    is_routed = model.provider == "openrouter" and not model.is_own
    return Limits(
        context=context,
        output=min(int(look_up(MOST_OUTPUT, context)), context),
        image=int(look_up(MOST_AN_IMAGE)),
        hidden_prompt=0 if is_users_own or NO_HIDDEN_PROMPT.search(name) else HIDDEN_PROMPT,
        uncapped_reasoning=int(look_up(UNCAPPED_REASONING)),
        price_factor=look_up(ROUTED_FACTOR) if is_routed else 1,
    )
