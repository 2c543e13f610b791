"""Estimating the tokens in a text without a tokenizer, for a reply that reports no usage."""

import json
import math
import re
import string
from functools import lru_cache

# The first byte of a character in UTF-8 tells its script. Each kind of character has one mark.
KINDS = {
    b"a": string.ascii_lowercase.encode(),
    b"A": string.ascii_uppercase.encode(),
    b"0": string.digits.encode(),
    b".": string.punctuation.encode() + b"\n",
    b"e": bytes([*range(0xC2, 0xCE), 0xE1]),  # Latin with accents
    b"c": bytes(range(0xD0, 0xD5)),  # Cyrillic
    b"g": bytes([0xCE, 0xCF, *range(0xD5, 0xE0)]),  # Greek, Hebrew and Arabic
    b"i": bytes([0xE0]),  # Indian scripts and Thai
    b"z": bytes(range(0xE2, 0xF0)),  # Chinese, Japanese, Korean and symbols
    b"!": bytes(range(0xF0, 0xF5)),  # emoji
}
MARKS = b"".join(
    next((mark for mark, members in KINDS.items() if byte in members), b" ") for byte in range(256)
)
# A tokenizer starts a new token between these kinds, which makes ids and base64 dear.
BREAKS, TOKENS_A_BREAK = (b"a0", b"A0", b" 0", b".0", b"0a", b"0A", b"aA"), 0.8

# Tokens for a character of each kind, in the order of KINDS. They are fitted to the tokenizers of
# GPT-5, GPT-4, Claude 2 and DeepSeek. Gemini's and Qwen's take each digit alone.
FAMILIES = {
    r"gpt-3|gpt-4(-|$)|text-embedding": (0.25, 0.25, 0.38, 0.59, 1.5, 0.45, 0.93, 1.1, 1.1, 2.5),
    r"gpt|\bo[134]\b|codex": (0.23, 0.23, 0.38, 0.63, 0.7, 0.23, 0.39, 0.41, 0.74, 1.7),
    r"claude": (0.28, 0.28, 0.35, 0.63, 2.6, 0.54, 1.2, 1.5, 1.1, 3.1),
    r"gemini|gemma|qwen|[imx]s?tral": (0.23, 0.23, 0.95, 0.63, 0.8, 0.25, 0.45, 0.45, 0.65, 1.3),
    r"deepseek|llama|grok|kimi|glm": (0.25, 0.25, 0.38, 0.6, 1.2, 0.32, 0.49, 0.53, 0.65, 2.3),
}
# Any other model is taken to have a small vocabulary, as SmolLM2 has, which errs on the high side.
SMALL_VOCABULARY = (0.25, 0.25, 0.93, 0.6, 2.9, 0.86, 1.1, 1.6, 2.1, 2.9)


def estimate(text: str, model: str) -> int:
    marks = text.encode(errors="replace").translate(MARKS)
    weighted = (
        weight * marks.count(mark) for mark, weight in zip(KINDS, _weights(model), strict=True)
    )
    return math.ceil(sum(weighted) + TOKENS_A_BREAK * sum(map(marks.count, BREAKS)))


def estimate_escaped(pieces: list[bytes], model: str) -> int:
    """Estimate the tokens in pieces of JSON strings, as a reply has them."""
    text = b"".join(pieces).decode(errors="replace")
    try:
        return estimate(json.loads(f'"{text}"', strict=False), model)
    except ValueError:
        return estimate(text, model)


@lru_cache(maxsize=256)
def _weights(model: str) -> tuple[float, ...]:
    known = (weights for names, weights in FAMILIES.items() if re.search(names, model.lower()))
    return next(known, SMALL_VOCABULARY)
