"""Cap what model calls cost. This needs the extra `llm`.

    instrument()
    with charging(store.budget("acme/ann")) as bill:
        OpenAI().chat.completions.create(...)

`interceptor.py` sees each HTTP request. `wires/` parses it, and `pricing/` finds its worst case.
`admission.py` gets that amount held, and `attempt.py` sends the request and has the real cost
charged when the reply or stream has ended.
"""

try:
    import genai_prices  # noqa: F401
    import httpx2  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"budgetstore.llm needs {error.name!r}; install budgetstore's `llm` extra", name=error.name
    ) from error

from budgetstore import usd
from budgetstore.llm.bills import Bill, Call
from budgetstore.llm.blocks import charging
from budgetstore.llm.instrumenting import instrument
from budgetstore.llm.pricing.prices import Price, cost
from budgetstore.llm.refusals import UnmeteredError, refusal_in
from budgetstore.llm.transport import (
    AsyncMeteredTransport,
    MeteredTransport,
    async_http_client,
    http_client,
)

__all__ = [
    "AsyncMeteredTransport",
    "Bill",
    "Call",
    "MeteredTransport",
    "Price",
    "UnmeteredError",
    "async_http_client",
    "charging",
    "cost",
    "http_client",
    "instrument",
    "refusal_in",
    "usd",
]
