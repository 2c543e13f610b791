"""One HTTP request to a model: hold its worst case, then charge what it really cost."""

import json
import logging
import threading
from bisect import bisect_right
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx2

from budgetstore import AsyncHold, BudgetExceededError, BudgetStoreError, Hold
from budgetstore.llm import wires
from budgetstore.llm.bills import Call
from budgetstore.llm.events import Watcher
from budgetstore.llm.payers import Payer
from budgetstore.llm.prices import PriceList
from budgetstore.llm.quotes import Quote
from budgetstore.llm.running import answer
from budgetstore.values.text.spelling import ExactNames

logger = logging.getLogger("budgetstore")

UNCAPPED_STEP = 16_384  # tokens held at a time, for a request with no cap on its output
MOST_SHRINKS = 8  # times to lower the output cap: several limits may refuse, or others may spend
ESTIMATED = {"estimated": "true"}
# After these errors, the provider cannot have received the whole request, so nothing is charged.
NEVER_ARRIVED = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.WriteTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
    httpx2.LocalProtocolError,
)


Figure = Counter[str]  # by resource


def _figure(call: Call) -> Figure:
    return Counter(
        cost=call.cost,
        input_tokens=call.input_tokens,
        output_tokens=call.output_tokens,
        tokens=call.input_tokens + call.output_tokens,
        requests=1,
    )


class Attempt:
    """One request and its hold. Raises UnmeteredError if the request cannot be charged."""

    def __init__(self, payer: Payer, request: httpx2.Request, price_list: PriceList) -> None:
        self.payer = payer
        self.wire = wires.read(request)
        self.wire.ask_for_usage()
        self.watcher = Watcher(self.wire)
        self.idle = False  # True while the caller has the stream but is not reading from it
        self._request = request
        self._quote = Quote(request, self.wire, price_list)
        self._tags = payer.tags | {
            "model": self.wire.model[:255],
            "provider": self._quote.model.provider,
        }
        self._cap = UNCAPPED_STEP if self.wire.cap is None else self.wire.cap  # output tokens held
        self._open: Hold | AsyncHold | None = None
        self._held: set[str] = set()  # the resources that the open hold has
        self._charged: Figure = Counter()
        self._charged_up_to: int | None = None  # bytes of the stream received at the last charge
        self._taking = threading.Lock()  # the reader and the end of `charging` may race to settle

    async def admit(self) -> None:
        """Hold the worst case. Raises what `spend` does."""
        for _ in range(MOST_SHRINKS if self.payer.shrink else 0):
            try:
                await self._hold(_figure(self._quote.worst(self._cap)))
                return
            except BudgetExceededError as refusal:
                cap = (
                    bisect_right(
                        range(self._cap),
                        refusal.remaining,
                        key=lambda cap, name=refusal.resource: _figure(self._quote.worst(cap))[
                            name
                        ],  # type: ignore[misc]
                    )
                    - 1
                )
                if not self.wire.least_cap <= cap < self._cap:
                    raise
                self.wire.write_cap(cap, self._quote.model.provider)
                self._cap = self.wire.cap = cap
        await self._hold(_figure(self._quote.worst(self._cap)))

    def outgoing(self) -> httpx2.Request:
        request = self._request
        if not self.wire.changed:
            return request
        return httpx2.Request(
            request.method,
            request.url,
            headers=without(request.headers, "content-length", "transfer-encoding"),
            content=json.dumps(self.wire.body, separators=(",", ":")).encode(),
            extensions=request.extensions,
        )

    async def release(self) -> None:
        hold, self._open = self._open, None
        if hold is not None:
            async with _settling(hold):
                await answer(hold.release())

    async def fail(self, error: BaseException) -> None:
        """Settle a request that failed before its reply began, or during an unstreamed reply."""
        if isinstance(error, NEVER_ARRIVED):
            await self.release()
        elif self.wire.streams and not isinstance(error, httpx2.TimeoutException):
            await self.settle()
        else:
            await self._charge(replace(self._quote.worst(self._cap), estimated=True))

    async def settle_reply(self, content: bytes) -> None:
        await self._charge(self._quote.of_reply(content))

    def begin_stream(self) -> None:
        self.payer.streams.add(self)
        self.idle = True
        self._limit_output_to_hold()

    async def settle(self) -> None:
        """Charge a stream for what has arrived, less what it was charged before."""
        self._charged_up_to = self.watcher.size
        await self._charge(self._quote.of_stream(self.watcher))

    @property
    def is_settled(self) -> bool:
        return self._open is None and self._charged_up_to == self.watcher.size

    async def cover(self) -> None:
        """Hold more for a stream that outgrew its hold, or that outlasts its `with charging(...)`.

        Raises the same errors as `Budget.spend`.
        """
        if self.watcher.reported()[1]:
            return self.watcher.limit_output(None)
        held, cap = _figure(self._quote.worst(self._cap)), self._cap
        while self.wire.cap is None and self.watcher.output_tokens() > cap * self.wire.choices:
            cap += UNCAPPED_STEP
        if self._open is None:
            await self._hold(_figure(self._quote.worst(cap)) - self._charged)
        elif cap > self._cap:
            more = ExactNames(_figure(self._quote.worst(cap)) - held)
            await answer(self._open.grow(more))
            self._held.update(more)
        self._cap = cap
        return self._limit_output_to_hold()

    def _limit_output_to_hold(self) -> None:
        self.watcher.limit_output(self._cap * self.wire.choices if self.wire.cap is None else None)

    async def _hold(self, worst: Figure) -> None:
        """Leave out amounts of 0, so that a free model still runs when the money has run out."""
        amounts = ExactNames(+worst)
        self._held = set(amounts)
        spend = self.payer.budget.spend
        self._open = await answer(spend(amounts, also=self.payer.also, tags=self._tags))

    async def _charge(self, call: Call | None) -> None:
        self.payer.streams.discard(self)
        if call is None:
            await self.release()
            return
        with self._taking:
            hold, self._open = self._open, None
            due = _figure(call) - self._charged
            self._charged.update(due)
            self.watcher.needs_cover = True  # if the stream is read further, it needs a new hold
        tags = ESTIMATED if call.estimated else {}
        held = {name: n for name, n in due.items() if hold is not None and name in self._held}
        if hold is not None:
            async with _settling(hold):
                hold.report(held, overage="charge", tags=tags)
        if unheld := due - Counter(held):
            await self._charge_unheld(unheld, tags)

    async def _charge_unheld(self, due: Figure, tags: dict[str, str]) -> None:
        """Charge what no hold covers: the rest of a settled stream, or a cost expected to be 0.

        The money is already spent, so it is committed on a `reserve` of 0, which always fits.
        """
        budget, nothing = self.payer.budget, dict.fromkeys(due, 0)
        try:
            hold = await answer(budget.reserve(nothing, also=self.payer.also, tags=self._tags))
        except BudgetStoreError as error:
            logger.error("could not charge %r, which was not held: %s", dict(due), error)
            return
        async with _settling(hold):
            hold.report(dict(due), overage="charge", tags=tags)


@asynccontextmanager
async def _settling(hold: Hold | AsyncHold) -> AsyncIterator[None]:
    """Settle a hold through its `with`, so that the store retries a failed write by itself.

    A failure is only logged. Raising would lose a paid reply, and some SDKs would then buy another.
    """
    try:
        if isinstance(hold, AsyncHold):
            async with hold:
                yield
        else:
            with hold:
                yield
    except BudgetStoreError as error:
        logger.error("could not settle hold %r: %s", hold.id, error)


def without(headers: httpx2.Headers, *names: str) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers.raw if name.lower().decode() not in names]
