"""Cap what model calls cost. This needs the extra `llm`, and uses only the public API.

    client = OpenAI(http_client=http_client())
    with charging(store.budget("acme/ann")):
        client.chat.completions.create(...)

`transport.py` sees each HTTP request. `wires/` parses it, and `quotes.py` prices its worst case.
`attempt.py` holds that amount, and charges the real cost when the reply or stream has ended.
"""

try:
    import genai_prices  # noqa: F401
    import httpx2  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"budgetstore.llm needs {error.name!r}; install budgetstore's `llm` extra", name=error.name
    ) from error

from budgetstore import usd
from budgetstore.llm.payers import charging
from budgetstore.llm.prices import Price, cost
from budgetstore.llm.refusals import UnmeteredError, refusal_in
from budgetstore.llm.transport import (
    AsyncMeteredTransport,
    MeteredTransport,
    async_http_client,
    http_client,
)

__all__ = [
    "AsyncMeteredTransport",
    "MeteredTransport",
    "Price",
    "UnmeteredError",
    "async_http_client",
    "charging",
    "cost",
    "http_client",
    "refusal_in",
    "usd",
]
