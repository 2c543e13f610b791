"""A transport of httpx or httpx2, blocking or async, behind one set of coroutines."""

import asyncio
import sys
import time
from collections import deque
from types import ModuleType
from typing import Any, TypeVar, cast

import httpx2

from budgetstore.llm.payers import Payer
from budgetstore.llm.running import Work, answer

T = TypeVar("T")


def library_of(request: object) -> ModuleType:
    """httpx2 or httpx. Their interfaces are the same, but each takes only its own classes."""
    return httpx2 if isinstance(request, httpx2.Request) else sys.modules["httpx"]


def without(headers: httpx2.Headers, *names: str) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers.raw if name.lower().decode() not in names]


def with_body(request: httpx2.Request, url: object, content: bytes) -> httpx2.Request:
    headers = without(request.headers, "content-length", "transfer-encoding")
    changed: httpx2.Request = library_of(request).Request(
        request.method, url, headers=headers, content=content, extensions=request.extensions
    )
    return changed


class Sender:
    """The coroutines suspend only if the transport is async."""

    def __init__(self, transport: Any, is_async: bool, dropped: deque[Any]) -> None:
        self.transport, self.is_async = transport, is_async
        self.dropped = dropped  # the client's streams that were garbage-collected while open

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        transport = self.transport
        send = transport.handle_async_request if self.is_async else transport.handle_request
        return cast(httpx2.Response, await send(request) if self.is_async else send(request))

    async def read(self, message: httpx2.Request | httpx2.Response) -> bytes:
        return await message.aread() if self.is_async else message.read()

    async def close(self, response: httpx2.Response) -> None:
        await answer((response.aclose if self.is_async else response.close)())

    async def sleep(self, seconds: float) -> None:
        await answer((asyncio.sleep if self.is_async else time.sleep)(seconds))

    async def shielded(self, payer: Payer, work: Work[T]) -> T:
        """Run calls to the store. A cancellation is raised only after they have ended."""
        return await (payer.run(work) if self.is_async else work)
