"""Redirecting google-genai's async calls from aiohttp to the httpx client that it also has.

What cannot be redirected goes on to aiohttp, where a model call is refused.
"""

from contextvars import ContextVar
from typing import Any

import httpx2

from budgetstore.llm import wires
from budgetstore.llm.frameworks.patches import Function, Patch

# The SDK also asks `_use_aiohttp` when it makes or closes a client, and that answer has to stay.
_redirecting = ContextVar("budgetstore.llm.google_genai", default=False)


async def _request(
    send: Function, client: Any, http_request: Any, *arguments: Any, **options: Any
) -> Any:
    # A user's own aiohttp session, or mutual TLS, has settings that the httpx client lacks.
    own_session = getattr(client._http_options, "aiohttp_client", None)
    can_redirect = client._async_httpx_client and not own_session
    request = httpx2.Request(http_request.method.upper(), http_request.url)
    outer = _redirecting.set(bool(can_redirect) and wires.is_model_call(request))
    try:
        return await send(client, http_request, *arguments, **options)
    finally:
        _redirecting.reset(outer)


def _use_aiohttp(use_aiohttp: Function, client: Any) -> Any:
    return not _redirecting.get() and use_aiohttp(client)


PATCHES = (
    Patch("google.genai._api_client", "BaseApiClient._async_request_once", _request, optional=True),
    Patch("google.genai._api_client", "BaseApiClient._use_aiohttp", _use_aiohttp, optional=True),
)
