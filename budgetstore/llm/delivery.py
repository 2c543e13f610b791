"""Sending one paid request, and knowing afterwards whether the provider can have received it."""

from contextvars import ContextVar
from typing import Any

import httpx2

from budgetstore.llm import payers
from budgetstore.llm.sender import Sender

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


class Delivery:
    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        self._failed_to_send = False
        self._users_trace: Any = None
        self.payer: payers.Payer | None = None  # set while the request is being sent

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        extensions = request.extensions
        self._users_trace, self.payer = extensions.get("trace"), payers.current.get()
        trace = self._trace_async if self._sender.is_async else self._trace
        request.extensions = {**extensions, "trace": trace}
        outer = _under_way.set(self)
        try:
            return await self._sender.send(request)
        finally:
            request.extensions, self.payer = extensions, None
            _under_way.reset(outer)

    def never_arrived(self, error: BaseException) -> bool:
        kind = type(error)
        by_name = kind.__module__ in ("httpx", "httpx2") and kind.__name__ in NEVER_ARRIVED
        return by_name or self._failed_to_send

    def _trace(self, event: str, details: dict[str, Any]) -> Any:
        if event.endswith("request_headers.started"):  # a transport may try again by itself
            self._failed_to_send = False
        elif event.endswith(FAILED_BEFORE_THE_BODY):
            self._failed_to_send = True
        elif event.endswith("request_body.failed"):  # a cancellation may come after the last byte
            self._failed_to_send = isinstance(details["exception"], Exception)
        return self._users_trace and self._users_trace(event, details)

    async def _trace_async(self, event: str, details: dict[str, Any]) -> None:
        if users_trace := self._trace(event, details):
            await users_trace


_under_way: ContextVar[Delivery | None] = ContextVar("budgetstore.llm.delivery", default=None)


def is_metered_already() -> bool:
    """Whether the caller is a transport that is passing on a metered request, by another client."""
    delivery = _under_way.get()
    return delivery is not None and delivery.payer is payers.current.get() is not None
