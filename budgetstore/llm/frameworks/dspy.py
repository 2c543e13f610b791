"""Metering DSPy's own HTTP client, lm15, by making it the transport of an httpx2 client.

`instrument` meters that client like any other. The call still uses lm15's connections and settings.
"""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import httpx2

from budgetstore.llm import wires
from budgetstore.llm.frameworks.patches import Function, Patch
from budgetstore.llm.sender import without

TRANSPORTS = "dspy._vendor.lm15.transports"
SENDER = "budgetstore.lm15"  # the extension of a request that holds the function to send it with


class _Body(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, reply: Any) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[bytes]:
        yield from self._reply

    def __aiter__(self) -> AsyncIterator[bytes]:
        chunks: AsyncIterator[bytes] = aiter(self._reply)
        return chunks

    def close(self) -> None:
        self._reply.close()

    async def aclose(self) -> None:
        await self._reply.aclose()


class _Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        with _raising_httpx_errors():
            return _to_httpx(request.extensions[SENDER](request))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with _raising_httpx_errors():
            return _to_httpx(await request.extensions[SENDER](request))


@cache
def _client(kind: type[httpx2.Client | httpx2.AsyncClient]) -> Any:
    return kind(transport=_Transport(), trust_env=False)


def _stream(send: Function, transport: Any, request: Any) -> Any:
    outgoing = _httpx_request(partial(send, transport), request)
    if not wires.is_model_call(outgoing):
        return send(transport, request)
    with _raising_lm15_errors():
        response = _client(httpx2.Client).send(outgoing, stream=True)
    return _to_lm15("TransportResponse", response, response.iter_bytes(), response.close)


async def _stream_async(send: Function, transport: Any, request: Any) -> Any:
    outgoing = _httpx_request(partial(send, transport), request)
    if not wires.is_model_call(outgoing):
        return await send(transport, request)
    with _raising_lm15_errors():
        response = await _client(httpx2.AsyncClient).send(outgoing, stream=True)
    return _to_lm15("AsyncTransportResponse", response, response.aiter_bytes(), response.aclose)


def _httpx_request(send: Function, request: Any) -> httpx2.Request:
    def send_as_metered(metered: httpx2.Request) -> Any:
        headers = metered.headers.multi_items()
        return send(replace(request, url=str(metered.url), headers=headers, body=metered.content))

    headers = httpx2.Headers(request.headers, encoding="latin-1")
    extensions = {SENDER: send_as_metered}
    return httpx2.Request(
        request.method, request.url, headers=headers, content=request.body, extensions=extensions
    )


def _to_httpx(reply: Any) -> httpx2.Response:
    headers = httpx2.Headers(reply.headers, encoding="latin-1")
    decoded = without(headers, "content-encoding")  # lm15 has already undone any compression
    return httpx2.Response(reply.status, headers=decoded, stream=_Body(reply))


def _to_lm15(kind: str, response: httpx2.Response, chunks: object, close: Function) -> Any:
    return getattr(sys.modules[TRANSPORTS], kind)(
        status=response.status_code,
        reason=response.reason_phrase,
        headers=response.headers.multi_items(),
        http_version=response.http_version,
        chunks=chunks,
        release=lambda _was_read: close(),
    )


@contextmanager
def _raising_httpx_errors() -> Iterator[None]:
    """Metering tells by an error's kind whether a request arrived. lm15 uses httpx's names."""
    try:
        yield
    except sys.modules[TRANSPORTS].TransportError as error:
        name = type(error).__name__
        # lm15 raises its base class only when it has no connection to give the request.
        kind = (
            httpx2.PoolTimeout
            if name == "TransportError"
            else getattr(httpx2, name, httpx2.ReadError)
        )
        raise kind(str(error)) from error


@contextmanager
def _raising_lm15_errors() -> Iterator[None]:
    try:
        yield
    except httpx2.TransportError as error:
        original = error.__cause__ or error
        raise original from original.__cause__


PATCHES = (
    Patch(TRANSPORTS, "StdlibTransport.stream", _stream),
    Patch(TRANSPORTS, "StdlibAsyncTransport._do_stream", _stream_async),
)
