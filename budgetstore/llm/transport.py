"""The transports: the one place that sees every attempt, an SDK's retries included."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import httpx2

from budgetstore import BudgetStoreError
from budgetstore.llm import blocks, streams, wires
from budgetstore.llm.attempt import Attempt
from budgetstore.llm.prices import PriceList, Prices
from budgetstore.llm.refusals import UnmeteredError, payment_required
from budgetstore.llm.running import at_once

Client = TypeVar("Client", httpx2.Client, httpx2.AsyncClient)

# What the SDKs give their own clients. httpx2's five seconds would cut off most replies.
SDK_DEFAULTS: dict[str, Any] = {
    "timeout": httpx2.Timeout(600, connect=5),
    "limits": httpx2.Limits(max_connections=1_000, max_keepalive_connections=100),
    "follow_redirects": True,
}


class _Meter:
    def __init__(self, prices: Prices | None, provider: str | None) -> None:
        self._price_list = PriceList(prices, provider)
        self._dropped: streams.Dropped = deque()

    def _attempt(self, request: httpx2.Request) -> Attempt:
        block = blocks.current.get()
        if block is None:
            raise UnmeteredError(
                "no budget is paying for it; make the call inside `with charging(budget)`, which "
                "a new thread does not inherit"
            )
        if block.is_async and isinstance(self, httpx2.BaseTransport):
            raise UnmeteredError("a blocking client needs a budget from a blocking BudgetStore")
        return Attempt(block, request, self._price_list)

    def _take_dropped(self) -> Iterator[tuple[Attempt, httpx2.Response]]:
        """The streams that were thrown away unclosed."""
        with suppress(IndexError):
            while True:
                yield self._dropped.popleft()


class MeteredTransport(_Meter, httpx2.BaseTransport):
    """Charges each request through `transport` to the budget that `charging` names.

    `prices` adds or overrides models. `provider` says whose prices apply, as behind a gateway.
    """

    def __init__(
        self,
        transport: httpx2.BaseTransport | None = None,
        *,
        prices: Prices | None = None,
        provider: str | None = None,
    ) -> None:
        super().__init__(prices, provider)
        self._transport = transport or httpx2.HTTPTransport(limits=SDK_DEFAULTS["limits"])

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        self._end_dropped()
        if wires.is_free(request):
            return self._transport.handle_request(request)
        request.read()
        try:
            attempt = self._attempt(request)
            at_once(attempt.admit())
        except BudgetStoreError as refusal:
            return payment_required(refusal)
        try:
            response = self._transport.handle_request(attempt.outgoing())
            if not response.is_success:
                ending = attempt.release()
            elif streams.is_stream(attempt, response):
                return streams.Relay(attempt, response, self._dropped).response()
            else:
                ending = attempt.settle_reply(response.read())
        except BaseException as error:
            at_once(attempt.fail(error))
            raise
        at_once(ending)
        return response

    def close(self) -> None:
        self._end_dropped()
        self._transport.close()

    def _end_dropped(self) -> None:
        for dropped in self._take_dropped():
            streams.end(*dropped)


class AsyncMeteredTransport(_Meter, httpx2.AsyncBaseTransport):
    """`MeteredTransport`, for asyncio. A blocking budget is called in a thread."""

    def __init__(
        self,
        transport: httpx2.AsyncBaseTransport | None = None,
        *,
        prices: Prices | None = None,
        provider: str | None = None,
    ) -> None:
        super().__init__(prices, provider)
        self._transport = transport or httpx2.AsyncHTTPTransport(limits=SDK_DEFAULTS["limits"])

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        await self._end_dropped()
        if wires.is_free(request):
            return await self._transport.handle_async_request(request)
        await request.aread()
        try:
            attempt = self._attempt(request)
            await _admit(attempt)
        except BudgetStoreError as refusal:
            return payment_required(refusal)
        try:
            response = await self._transport.handle_async_request(attempt.outgoing())
            if not response.is_success:
                ending = attempt.release()
            elif streams.is_stream(attempt, response):
                return streams.AsyncRelay(attempt, response, self._dropped).response()
            else:
                ending = attempt.settle_reply(await response.aread())
        except BaseException as error:
            await attempt.block.run(attempt.fail(error))
            raise
        try:
            await attempt.block.run(ending)
        except BaseException:
            await response.aclose()
            raise
        return response

    async def aclose(self) -> None:
        await self._end_dropped()
        await self._transport.aclose()

    async def _end_dropped(self) -> None:
        for dropped in self._take_dropped():
            await streams.aend(*dropped)


async def _admit(attempt: Attempt) -> None:
    try:
        await attempt.block.run(attempt.admit())
    except BaseException:  # a cancellation waits for the hold, and then has no use for it
        await attempt.block.run(attempt.release())
        raise


def http_client(
    *, prices: Prices | None = None, provider: str | None = None, **options: Any
) -> httpx2.Client:
    """A client to give an SDK, with a `MeteredTransport`. The options are httpx2.Client's."""
    meter = partial(MeteredTransport, prices=prices, provider=provider)
    return _metered(httpx2.Client(**SDK_DEFAULTS | options), meter)


def async_http_client(
    *, prices: Prices | None = None, provider: str | None = None, **options: Any
) -> httpx2.AsyncClient:
    """`http_client`, for an async SDK."""
    meter = partial(AsyncMeteredTransport, prices=prices, provider=provider)
    return _metered(httpx2.AsyncClient(**SDK_DEFAULTS | options), meter)


def _metered(client: Client, meter: Callable[[Any], Any]) -> Client:
    # Passing `transport=` would turn off the environment's proxies, and `proxy=` or `mounts=`
    # would go around it. These attributes are private, but reading one that is gone fails loudly.
    client._transport = meter(client._transport)
    client._mounts = {pattern: each and meter(each) for pattern, each in client._mounts.items()}
    return client
