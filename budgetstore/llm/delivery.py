"""Sending one paid request, and knowing afterwards whether the provider can have received it."""

from asyncio import CancelledError
from contextvars import ContextVar
from typing import Any

import httpx2

from budgetstore.llm import payers
from budgetstore.llm.sender import Sender

HTTPX = ("httpx", "httpx2")
# After these errors of httpx or httpx2, the provider cannot have received the whole request.
NEVER_ARRIVED = frozenset(
    {
        *("ConnectError", "ConnectTimeout", "PoolTimeout", "WriteError", "WriteTimeout"),
        *("ProxyError", "UnsupportedProtocol", "LocalProtocolError"),
    }
)
# The same is true after these events of httpcore's trace. They are needed because httpcore hides a
# failed write behind the failed read that follows, and because a cancellation names no stage.
FAILED_BEFORE_THE_BODY = ("connect_tcp.failed", "start_tls.failed", "request_headers.failed")
# The same is true after these errors of aiohttp. The SDKs' transports for it report any lost
# connection as a failure to connect, even after the request was sent, so only the cause can tell.
NEVER_ARRIVED_BY_AIOHTTP = frozenset(
    {
        *("ClientConnectorError", "ConnectionTimeoutError", "ClientHttpProxyError"),
        *("InvalidURL", "NonHttpUrlClientError"),
    }
)


class Delivery:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._arrived: bool | None = None  # if None, only the kind of error can tell
        self._has_begun = False  # httpcore has started to write the request
        self._users_trace: Any = None
        self.payer: payers.Payer | None = None  # set while the request is being sent

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        extensions = request.extensions
        self._users_trace, self.payer = extensions.get("trace"), payers.current.get()
        trace = self._trace_async if self._sender.is_async else self._trace
        request.extensions = {**extensions, "trace": trace}
        outer = _under_way.set(self)
        try:
            response = await self._sender.send(request)
        finally:
            request.extensions, self.payer = extensions, None
            _under_way.reset(outer)
        self._arrived = True
        return response

    def never_arrived(self, error: BaseException) -> bool:
        if self._arrived is not None:
            return not self._arrived
        if isinstance(error, CancelledError):  # it may have been waiting for a connection
            return self._is_traced() and not self._has_begun
        kind, cause = type(error), type(error.__cause__)
        if cause.__module__.startswith("aiohttp."):
            return any(each.__name__ in NEVER_ARRIVED_BY_AIOHTTP for each in cause.__mro__)
        return kind.__module__ in HTTPX and kind.__name__ in NEVER_ARRIVED

    def _is_traced(self) -> bool:
        """Whether the async transport is httpx's own. Another may send without tracing anything."""
        kind = type(self._sender.transport)
        return kind.__module__ in HTTPX and kind.__name__ == "AsyncHTTPTransport"

    def _trace(self, event: str, details: dict[str, Any]) -> Any:
        if event.endswith("request_headers.started"):  # a transport may try again by itself
            self._arrived, self._has_begun = None, True
        elif event.endswith(FAILED_BEFORE_THE_BODY):
            self._arrived = False
        elif event.endswith("request_body.failed"):  # a cancellation may come after the last byte
            self._arrived = False if isinstance(details["exception"], Exception) else None
        elif event == "http2.send_request_body.complete":  # HTTP/2 also writes while it reads
            self._arrived = True
        return self._users_trace and self._users_trace(event, details)

    async def _trace_async(self, event: str, details: dict[str, Any]) -> None:
        if users_trace := self._trace(event, details):
            await users_trace


_under_way: ContextVar[Delivery | None] = ContextVar("budgetstore.llm.delivery", default=None)


def is_metered_already() -> bool:
    """Whether the caller is a transport that is passing on a metered request, by another client."""
    delivery = _under_way.get()
    return delivery is not None and delivery.payer is payers.current.get() is not None
