"""One SDK, one budget and the loopback server, so that a test is written once for every mode."""

from contextlib import asynccontextmanager
from inspect import isawaitable
from weakref import WeakSet

import pytest

from budgetstore.llm import async_http_client, charging, http_client
from tests.llm.sdks import PRICES, SDKS

INPUT, CACHED, CACHE_WRITE, OUTPUT = 2_000, 200, 2_500, 8_000  # nano-dollars a token, at PRICES

PARTS = ("cached_tokens", "reasoning_tokens")  # of the totals that `figure` has

on_sqlite = [pytest.mark.anyio, pytest.mark.budgetstore_db("sqlite")]
every_wire = pytest.mark.parametrize("wire", SDKS)
both_modes = pytest.mark.parametrize("mode", ["blocking", "async"])
# A "mixed" program has an async client and a blocking store.
every_mode = pytest.mark.parametrize("mode", ["blocking", "async", "mixed"])


async def settled(result):
    return await result if isawaitable(result) else result


def figure(input_tokens, output_tokens, cost=None, requests=1):
    amounts = {
        "cost": input_tokens * INPUT + output_tokens * OUTPUT if cost is None else cost,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "tokens": input_tokens + output_tokens,
        "requests": requests,
    }
    return {name: amount for name, amount in amounts.items() if amount}


class Rig:
    def __init__(self, wire, mode, provider, store, async_store):
        self.provider, self.store = provider, store
        self._wire, self._is_async = wire, mode != "blocking"
        self.budget = store.create_budget("acme")
        self._payer = async_store.budget("acme") if mode == "async" else self.budget
        self._clients, self._streams, self._responses = [], [], WeakSet()
        self.connect()

    def connect(self, url=None, *, retries=0, strict=True, **options):
        make = async_http_client if self._is_async else http_client
        self.http = make(**{"prices": PRICES} | options)
        self._clients.append(self.http)
        if self._is_async:
            self.http.event_hooks["response"].append(self._note)
        kind = SDKS[self._wire]
        self.caller = kind(url or self.provider.url, self.http, self._is_async, retries, strict)

    def limit_reads(self, *seconds):
        """Give each attempt in turn a timeout for reading only, since connecting can be slow."""
        timeouts = iter(seconds)

        def limit(request):
            request.extensions["timeout"] = {"read": next(timeouts)}

        async def limit_async(request):
            limit(request)

        self.http.event_hooks["request"].append(limit_async if self._is_async else limit)

    async def _note(self, response):
        self._responses.add(response)

    async def close(self):
        for response in [*self._responses]:  # asyncio may log errors if it finalizes an open one
            await response.aclose()
        for client in self._clients:
            await settled(client.aclose() if self._is_async else client.close())

    @asynccontextmanager
    async def charging(self, **options):
        if self._is_async:
            async with charging(self._payer, **options) as bill:
                yield bill
        else:
            with charging(self._payer, **options) as bill:
                yield bill

    async def send(self, **options):
        return await settled(self.caller.send(**options))

    async def read(self, stream, pieces=None):
        """The text of a stream, to its end or for that many pieces."""
        self._streams.append(stream)
        text = []
        while len(text) != pieces:
            chunk = await anext(stream, None) if self._is_async else next(stream, None)
            if chunk is None:
                break
            text += filter(None, [self.caller.piece(chunk)])
        return "".join(text)

    async def ask(self, *, stream=False, shrink=False, **options):
        """One whole call, in a block of its own."""
        async with self.charging(shrink=shrink):
            if stream:
                return await self.read(await self.send(stream=True, **options))
            reply = await self.send(**options)
            return reply if options.get("tools") else self.caller.text(reply)

    def _amounts(self, field):
        resources = self.budget.snapshot().resources.items()
        amounts = {name: getattr(each, field) for name, each in resources if name not in PARTS}
        return {name: amount for name, amount in amounts.items() if amount}

    def held(self):
        return self._amounts("reserved")

    def charged(self):
        assert self.held() == {}
        return self._amounts("consumed")

    def estimated(self):
        return ["estimated" in hold.tags for hold in self.store.holds()]
