"""Relaying a streamed reply to the caller. Its hold is settled when the stream is closed."""

import _thread
import gc
import sys
import weakref
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import cache
from types import ModuleType

import httpx2

from budgetstore.llm.attempt import Attempt
from budgetstore.llm.running import at_once, finish
from budgetstore.llm.sender import library_of, without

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


class Relay(_Relay):
    def __iter__(self) -> Iterator[bytes]:
        attempt, watcher, upstream = self._attempt, self._attempt.watcher, self._upstream
        chunks = upstream.iter_bytes() if self._encoded else iter(upstream.stream)  # type: ignore[arg-type]
        while True:
            attempt.idle = False
            if attempt.needs_hold:
                at_once(attempt.hold_again())
            try:
                chunk = next(chunks, None)
            except BaseException:  # httpx leaves a stream that has failed open, unlike httpx2
                self.close()
                raise
            if chunk is None:
                break
            if events := watcher.feed(chunk):
                attempt.idle = True
                yield events
        yield watcher.feed(b"", last=True)

    def close(self) -> None:
        if _collecting_garbage():  # an SDK's generator is being finalized, so settle later
            # Another thread's collection also leads here. A block settles its idle streams as
            # it ends, so the charge need not wait for a next request.
            self._attempt.idle = True
            self._drop()
            # Hang up now, to stop the provider. Closing takes a lock that this thread may already
            # hold, so another thread does it. `threading` would take locks too.
            with suppress(RuntimeError):  # no thread can start while Python exits
                _thread.start_new_thread(self._upstream.close, ())
        elif self._drop.detach():
            end(self._attempt, self._upstream)


class AsyncRelay(_Relay):
    """Not an async generator, because asyncio logs errors when it finalizes nested generators."""

    def __aiter__(self) -> AsyncIterator[bytes]:
        upstream = self._upstream
        self._chunks = upstream.aiter_bytes() if self._encoded else aiter(upstream.stream)  # type: ignore[arg-type]
        return self

    async def __anext__(self) -> bytes:
        attempt, watcher = self._attempt, self._attempt.watcher
        attempt.idle = False
        while True:
            if attempt.needs_hold:
                await attempt.payer.run(attempt.hold_again())
            try:
                chunk = await anext(self._chunks, None)
            except BaseException:
                await self.aclose()
                raise
            if events := watcher.feed(chunk or b"", chunk is None):
                attempt.idle = True
                return events
            if chunk is None:
                raise StopAsyncIteration

    async def aclose(self) -> None:
        if self._drop.detach():
            await aend(self._attempt, self._upstream)


@cache
def _relay_class(http: ModuleType, is_async: bool) -> type[_Relay]:
    """A client takes only a stream that derives from its own library's class."""
    relay, base = (AsyncRelay, http.AsyncByteStream) if is_async else (Relay, http.SyncByteStream)
    return type(relay.__name__, (relay, base), {})


def relayed(attempt: Attempt, upstream: httpx2.Response) -> httpx2.Response:
    """The response to give the caller, whose stream is watched as the caller reads it."""
    http, sender = library_of(attempt.request), attempt.sender
    response: httpx2.Response = http.Response(
        upstream.status_code,
        headers=without(upstream.headers, "content-encoding", "content-length"),
        stream=_relay_class(http, sender.is_async)(attempt, upstream, sender.dropped),
        extensions=upstream.extensions,
    )
    return response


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
    """Whether any thread is collecting garbage. If so, `gc.collect` leaves the stats unchanged."""
    before = gc.get_stats()
    gc.collect(0)
    return gc.get_stats() == before
