"""`instrument`, which meters the model calls of every httpx and httpx2 client in the process."""

import threading
from collections import deque
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from weakref import WeakKeyDictionary

import httpx2

from budgetstore.llm import frameworks, http_internals, payers, wires
from budgetstore.llm.interceptor import Interceptor
from budgetstore.llm.pricing.prices import Prices
from budgetstore.llm.running import at_once
from budgetstore.llm.sender import Sender
from budgetstore.llm.streams import Dropped
from budgetstore.llm.transport import Metered

_lock = threading.Lock()
_interceptors: list[Interceptor] = []  # one for each `instrument` in force; the last is used
_patches = ExitStack()
# Any blocking client can end another's stream. An async stream needs its own client's event loop.
_dropped_blocking: Dropped = deque()
_dropped_async: WeakKeyDictionary[Any, Dropped] = WeakKeyDictionary()


class Instrumentation:
    """Call this, or leave its `with`, to undo `instrument`. Doing so again changes nothing."""

    def __init__(self, interceptor: Interceptor) -> None:
        self._interceptor = interceptor

    def __call__(self) -> None:
        with _lock:
            if self._interceptor in _interceptors:
                _interceptors.remove(self._interceptor)
            if not _interceptors:
                _patches.close()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self()


def instrument(*, prices: Prices | None = None, provider: str | None = None) -> Instrumentation:
    """Meter every model call that is made inside a `charging` block, whichever client sends it.

    Other requests, and calls outside any block, pass untouched. The options are `http_client`'s.
    If this is called again, the latest options apply. Returns something that undoes it.
    """
    interceptor = Interceptor(prices, provider, only_model_calls=True)
    with _lock:
        if not _interceptors:
            for http in {import_module(name) for name in ("httpx", "httpx2") if find_spec(name)}:
                for kind in (http.Client, http.AsyncClient):
                    _patches.enter_context(http_internals.choosing_transports(kind, _choose))
            _patches.enter_context(frameworks.install())
        _interceptors.append(interceptor)
    return Instrumentation(interceptor)


def _choose(client: Any, transport: Any) -> Any:
    if payers.current.get() is None or isinstance(transport, Metered):
        return transport
    latest = _interceptors[-1:]  # empty if another thread has just undone `instrument`
    return _InsideABlock(latest[0], client, transport) if latest else transport


class _InsideABlock:
    """A client's transport, for one request that is made inside a block."""

    def __init__(self, interceptor: Interceptor, client: Any, transport: Any) -> None:
        self._interceptor, self._client, self._transport = interceptor, client, transport

    def handle_request(self, request: httpx2.Request) -> Any:
        if not wires.is_model_call(request):
            return self._transport.handle_request(request)
        return at_once(self._interceptor.handle(self._sender(is_async=False), request))

    async def handle_async_request(self, request: httpx2.Request) -> Any:
        if not wires.is_model_call(request):
            return await self._transport.handle_async_request(request)
        return await self._interceptor.handle(self._sender(is_async=True), request)

    def _sender(self, *, is_async: bool) -> Sender:
        if not is_async:
            return Sender(self._transport, False, _dropped_blocking)
        return Sender(self._transport, True, _dropped_async.setdefault(self._client, deque()))
