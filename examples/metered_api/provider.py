"""A stand-in for a paid API, which bills a dollar for each word that it generates."""

import asyncio
from collections.abc import AsyncIterator

from budgetstore import usd

WORD_PRICE = usd(1)


async def generate(prompt: str, max_words: int) -> AsyncIterator[str]:
    for word in prompt.upper().split()[:max_words]:
        await asyncio.sleep(0.01)
        yield word
