"""The httpx2 transports that meter every model request, including an SDK's own retries."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar, cast

import httpx2

from budgetstore import BudgetStoreError
from budgetstore.llm import payers, streams, wires
from budgetstore.llm.attempt import Attempt
from budgetstore.llm.prices import PriceList, Prices
from budgetstore.llm.refusals import UnmeteredError, payment_required
from budgetstore.llm.running import Work, answer, at_once

Inner = TypeVar("Inner", httpx2.BaseTransport, httpx2.AsyncBaseTransport)
Client = TypeVar("Client", httpx2.Client, httpx2.AsyncClient)

# The SDKs' own defaults. The timeout of five seconds in httpx2 would cut off most replies.
SDK_DEFAULTS: dict[str, Any] = {
    "timeout": httpx2.Timeout(600, connect=5),
    "limits": httpx2.Limits(max_connections=1_000, max_keepalive_connections=100),
    "follow_redirects": True,
}


class _Meter(Generic[Inner]):
    """The logic of both transports, written as coroutines that suspend only in async code."""

    def __init__(
        self,
        transport: Inner | None = None,
        *,
        prices: Prices | None = None,
        provider: str | None = None,
    ) -> None:
        self._price_list = PriceList(prices, provider)
        self._dropped: streams.Dropped = deque()
        self._is_async = isinstance(self, httpx2.AsyncBaseTransport)
        default = httpx2.AsyncHTTPTransport if self._is_async else httpx2.HTTPTransport
        self._transport: Any = transport or default(limits=SDK_DEFAULTS["limits"])

    async def _handle(self, request: httpx2.Request) -> httpx2.Response:
        await self._end_dropped()
        if wires.is_free(request):
            return await self._send(request)
        await self._read(request)
        try:
            attempt = await self._admit(request)
        except BudgetStoreError as refusal:
            return payment_required(refusal)
        try:
            response = await self._send(attempt.outgoing())
            if not response.is_success:
                settling = attempt.release()
            elif streams.is_stream(attempt, response):
                relay = streams.AsyncRelay if self._is_async else streams.Relay
                return relay(attempt, response, self._dropped).response()
            else:
                settling = attempt.settle_reply(await self._read(response))
        except BaseException as error:
            await self._shielded(attempt, attempt.fail(error))
            raise
        try:
            await self._shielded(attempt, settling)
        except BaseException:
            await answer((response.aclose if self._is_async else response.close)())
            raise
        return response

    async def _admit(self, request: httpx2.Request) -> Attempt:
        payer = payers.current.get()
        if payer is None:
            raise UnmeteredError(
                "no budget is paying for it; make the call inside `with charging(budget)`, which "
                "a new thread does not inherit"
            )
        if payer.is_async and not self._is_async:
            raise UnmeteredError("a blocking client needs a budget from a blocking BudgetStore")
        attempt = Attempt(payer, request, self._price_list)
        try:
            await self._shielded(attempt, attempt.admit())
        except BaseException:  # a cancelled caller may have got a hold, which it will never use
            await self._shielded(attempt, attempt.release())
            raise
        return attempt

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        inner = self._transport
        send = inner.handle_async_request if self._is_async else inner.handle_request
        return cast(httpx2.Response, await answer(send(request)))

    async def _read(self, message: httpx2.Request | httpx2.Response) -> bytes:
        return await message.aread() if self._is_async else message.read()

    async def _shielded(self, attempt: Attempt, work: Work[None]) -> None:
        await (attempt.payer.run(work) if self._is_async else work)

    async def _end_dropped(self) -> None:
        """Close and settle the streams that were garbage-collected without being closed."""
        while self._dropped:
            try:
                dropped = self._dropped.popleft()
            except IndexError:  # another thread took the last one
                return
            await answer((streams.aend if self._is_async else streams.end)(*dropped))


class MeteredTransport(_Meter[httpx2.BaseTransport], httpx2.BaseTransport):
    """Charges each request through `transport` to the budget that `charging` names.

    `prices` adds or overrides models. `provider` says whose prices apply, as behind a gateway.
    """

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return at_once(self._handle(request))

    def close(self) -> None:
        at_once(self._end_dropped())
        self._transport.close()


class AsyncMeteredTransport(_Meter[httpx2.AsyncBaseTransport], httpx2.AsyncBaseTransport):
    """`MeteredTransport`, for asyncio. A blocking budget is called in a thread."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await self._handle(request)

    async def aclose(self) -> None:
        await self._end_dropped()
        await self._transport.aclose()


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
    # Wrap the client's own transports: passing `transport=` would disable proxies set in the
    # environment, and `proxy=` or `mounts=` would bypass metering. These attributes are private,
    # but if httpx2 renames one, reading it here raises.
    client._transport = meter(client._transport)
    client._mounts = {pattern: each and meter(each) for pattern, each in client._mounts.items()}
    return client
