"""Clients and transports that meter every request, for an SDK that is given one."""

import socket
from collections import deque
from functools import partial
from typing import Any, Generic, TypeVar

import httpx2

from budgetstore.llm import http_internals
from budgetstore.llm.interceptor import Interceptor, end_dropped_streams
from budgetstore.llm.pricing.prices import Prices
from budgetstore.llm.running import at_once
from budgetstore.llm.sender import Sender

Inner = TypeVar("Inner", httpx2.BaseTransport, httpx2.AsyncBaseTransport)

# The SDKs' own defaults. The timeout of five seconds in httpx2 would cut off most replies.
SDK_DEFAULTS: dict[str, Any] = {
    "timeout": httpx2.Timeout(600, connect=5),
    "limits": httpx2.Limits(max_connections=1_000, max_keepalive_connections=100),
    "follow_redirects": True,
}
# A model may be silent for minutes, and a firewall drops a connection that seems idle. So probe it
# each minute, as Anthropic's SDK does. macOS has the name TCP_KEEPALIVE for TCP_KEEPIDLE.
_PROBES = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}
KEEPALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), value)
    for name, value in _PROBES.items()
    if hasattr(socket, name)
]
# An SDK that still uses httpx rejects these clients, and its error quotes only their class's name.
FOR_AN_OLD_SDK = " (of httpx2: upgrade this SDK, or pass no client and call llm.instrument())"


class _Client(httpx2.Client):
    __qualname__ = f"Client{FOR_AN_OLD_SDK}"


class _AsyncClient(httpx2.AsyncClient):
    __qualname__ = f"AsyncClient{FOR_AN_OLD_SDK}"


class Metered(Generic[Inner]):
    def __init__(
        self,
        transport: Inner | None = None,
        *,
        prices: Prices | None = None,
        provider: str | None = None,
    ) -> None:
        is_async = isinstance(self, httpx2.AsyncBaseTransport)
        default = httpx2.AsyncHTTPTransport if is_async else httpx2.HTTPTransport
        inner = transport or default(limits=SDK_DEFAULTS["limits"], socket_options=KEEPALIVE)
        self._interceptor = Interceptor(prices, provider)
        self._sender = Sender(inner, is_async, deque())


class MeteredTransport(Metered[httpx2.BaseTransport], httpx2.BaseTransport):
    """Charges each request through `transport` to the budget that `charging` names.

    `prices` adds or overrides models. `provider` says whose prices apply, as behind a gateway.
    """

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return at_once(self._interceptor.handle(self._sender, request))

    def close(self) -> None:
        at_once(end_dropped_streams(self._sender))
        self._sender.transport.close()


class AsyncMeteredTransport(Metered[httpx2.AsyncBaseTransport], httpx2.AsyncBaseTransport):
    """`MeteredTransport`, for asyncio. A blocking budget is called in a thread."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await self._interceptor.handle(self._sender, request)

    async def aclose(self) -> None:
        await end_dropped_streams(self._sender)
        await self._sender.transport.aclose()


def http_client(
    *, prices: Prices | None = None, provider: str | None = None, **options: Any
) -> httpx2.Client:
    """A client to give an SDK, with a `MeteredTransport`. The options are httpx2.Client's."""
    wrap = partial(MeteredTransport, prices=prices, provider=provider)
    return http_internals.wrap_transports(_Client(**SDK_DEFAULTS | options), wrap, KEEPALIVE)


def async_http_client(
    *, prices: Prices | None = None, provider: str | None = None, **options: Any
) -> httpx2.AsyncClient:
    """`http_client`, for an async SDK."""
    wrap = partial(AsyncMeteredTransport, prices=prices, provider=provider)
    client = _AsyncClient(**SDK_DEFAULTS | options)
    return http_internals.wrap_transports(client, wrap, KEEPALIVE)
