"""Relaying a streamed reply to the caller. Its hold is settled when httpx2 closes the stream."""

import gc
import sys
import weakref
from collections import deque
from collections.abc import AsyncIterator, Iterator

import httpx2

from budgetstore.llm.attempt import Attempt, without
from budgetstore.llm.running import at_once, finish

Dropped = deque[tuple[Attempt, httpx2.Response]]


def is_stream(attempt: Attempt, response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "").lower()
    return "event-stream" in kind or (attempt.wire.streams and "json" not in kind)


class _Relay:
    def __init__(self, attempt: Attempt, upstream: httpx2.Response, dropped: Dropped) -> None:
        self._attempt, self._upstream = attempt, upstream
        # A finalizer can run in the middle of a call to the store, so it must not settle. It queues
        # the stream instead, for the transport to settle at its next request.
        self._drop = weakref.finalize(self, dropped.append, (attempt, upstream))
        self._encoded = "content-encoding" in upstream.headers  # if not, skip the decoder
        attempt.begin_stream()

    def response(self) -> httpx2.Response:
        upstream = self._upstream
        assert isinstance(self, Relay | AsyncRelay)
        return httpx2.Response(
            upstream.status_code,
            headers=without(upstream.headers, "content-encoding", "content-length"),
            stream=self,
            extensions=upstream.extensions,
        )


class Relay(_Relay, httpx2.SyncByteStream):
    def __iter__(self) -> Iterator[bytes]:
        attempt, watcher, upstream = self._attempt, self._attempt.watcher, self._upstream
        chunks = upstream.iter_bytes() if self._encoded else iter(upstream.stream)  # type: ignore[arg-type]
        while True:
            attempt.idle = False
            if watcher.needs_cover:
                at_once(attempt.cover())
            if (chunk := next(chunks, None)) is None:
                break
            if events := watcher.feed(chunk):
                attempt.idle = True
                yield events
        yield watcher.feed(b"", last=True)

    def close(self) -> None:
        if _collecting_garbage():  # an SDK's generator is being finalized, so settle later
            self._drop()
        elif self._drop.detach():
            end(self._attempt, self._upstream)


class AsyncRelay(_Relay, httpx2.AsyncByteStream):
    """Not an async generator, because asyncio logs errors when it finalizes nested generators."""

    def __aiter__(self) -> AsyncIterator[bytes]:
        upstream = self._upstream
        self._chunks = upstream.aiter_bytes() if self._encoded else aiter(upstream.stream)  # type: ignore[arg-type]
        return self

    async def __anext__(self) -> bytes:
        attempt, watcher = self._attempt, self._attempt.watcher
        attempt.idle = False
        while True:
            if watcher.needs_cover:
                await attempt.payer.run(attempt.cover())
            chunk = await anext(self._chunks, None)
            if events := watcher.feed(chunk or b"", chunk is None):
                attempt.idle = True
                return events
            if chunk is None:
                raise StopAsyncIteration

    async def aclose(self) -> None:
        if self._drop.detach():
            await aend(self._attempt, self._upstream)


def end(attempt: Attempt, upstream: httpx2.Response) -> None:
    try:
        upstream.close()  # close before settling, because closing stops the provider's spending
    finally:
        if not attempt.is_settled:
            at_once(attempt.settle())


async def aend(attempt: Attempt, upstream: httpx2.Response) -> None:
    # While a generator is being closed, do not wait for the charge: `charging` does as it ends.
    payer_will_wait = isinstance(sys.exception(), GeneratorExit) and not attempt.payer.has_ended
    try:
        await upstream.aclose()
    finally:
        if not attempt.is_settled:
            settling = attempt.payer.start(attempt.settle())
            if not payer_will_wait:
                await finish([settling])


def _collecting_garbage() -> bool:
    """Whether a garbage collection is running. If so, `gc.collect` leaves the stats unchanged."""
    before = gc.get_stats()
    gc.collect(0)
    return gc.get_stats() == before
