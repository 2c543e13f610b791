"""One HTTP attempt, from its hold to its charge."""

import json
import logging
import threading
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2

from budgetstore import AsyncHold, BudgetExceededError, BudgetStoreError, Hold
from budgetstore.llm import wires
from budgetstore.llm.bills import Bill, Figure
from budgetstore.llm.blocks import Block
from budgetstore.llm.events import Watcher, tokens_written
from budgetstore.llm.prices import PriceList
from budgetstore.llm.running import answer
from budgetstore.llm.wires.wire import UNREADABLE
from budgetstore.values.text.spelling import ExactNames

logger = logging.getLogger("budgetstore")

UNCAPPED_STEP = 16_384  # tokens held at a time, for a request with no cap on its output
MOST_SHRINKS = 8  # each limit that refuses takes one, and so does each race that is lost
ESTIMATED = {"estimated": "true"}
# After these, the provider cannot have had the whole request.
NEVER_ARRIVED = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.WriteTimeout,
    httpx2.ProxyError,
    httpx2.UnsupportedProtocol,
    httpx2.LocalProtocolError,
)


class Attempt:
    """Raises UnmeteredError if the request cannot be charged."""

    def __init__(self, block: Block, request: httpx2.Request, price_list: PriceList) -> None:
        self.block = block
        self.wire = wires.read(request)
        self.watcher = Watcher(self.wire)
        self.idle = False  # its stream is with the caller, who is not waiting on it
        self._request = request
        self._bill = Bill(request, self.wire, price_list)
        self._tags = block.tags | {
            "model": self.wire.model[:255],
            "provider": self._bill.model.provider,
        }
        self._cap = UNCAPPED_STEP if self.wire.cap is None else self.wire.cap  # that is held for
        self._open: Hold | AsyncHold | None = None
        self._held: set[str] = set()  # the resources that the open hold has
        self._charged: Figure = Counter()
        self._charged_up_to: int | None = None  # how much of a stream had arrived
        self._taking = threading.Lock()  # a stream's block and its reader may both settle it

    async def admit(self) -> None:
        """Hold the worst case. Raises what `spend` does."""
        for _ in range(MOST_SHRINKS if self.block.shrink else 0):
            try:
                self._open = await self._hold(self._bill.worst(self._cap))
                return
            except BudgetExceededError as refusal:
                cap = self._bill.cap_within(refusal.resource, refusal.remaining)
                if not self.wire.least_cap <= cap < self._cap:
                    raise
                self.wire.write_cap(cap, self._bill.model.provider)
                self._cap = self.wire.cap = cap
                self.wire.changed = True
        self._open = await self._hold(self._bill.worst(self._cap))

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
            async with _ending(hold):
                await answer(hold.release())

    async def fail(self, error: BaseException) -> None:
        """No reply came, or only part of a plain one."""
        if isinstance(error, NEVER_ARRIVED):
            await self.release()
        elif self.wire.streams and not isinstance(error, httpx2.TimeoutException):
            await self.settle()
        else:
            await self._charge(self._bill.worst(self._cap), estimated=True)

    async def settle_reply(self, content: bytes) -> None:
        try:
            reply = json.loads(content)
        except UNREADABLE:
            reply = {}
        if isinstance(reply, list) and reply:  # Gemini's stream, where events were not asked for
            reply = reply[-1]
        reported = self._bill.reported(reply)
        figure = reported or self._bill.estimated(reply, tokens_written(self.wire, content))
        await self._charge(figure, estimated=reported is None)

    def begin_stream(self) -> None:
        self.block.streams.add(self)
        self.idle = True
        self._watch_the_hold()

    async def settle(self) -> None:
        """Charge a stream for what has arrived, less what it was charged before."""
        self._charged_up_to = self.watcher.size
        reply, final = self.watcher.reported()
        reported = self._bill.reported(reply) if final else None
        figure = reported or self._bill.estimated(reply, self.watcher.output_tokens())
        await self._charge(figure, estimated=reported is None)

    @property
    def is_settled(self) -> bool:
        return self._open is None and self._charged_up_to == self.watcher.size

    async def cover(self) -> None:
        """Hold more for a stream that has passed its hold, or that its block has settled.

        Raises what `spend` does.
        """
        if self.watcher.reported()[1]:
            return self.watcher.allow(None)
        held, cap = self._bill.worst(self._cap), self._cap
        while self.wire.cap is None and self.watcher.output_tokens() > cap * self.wire.choices:
            cap += UNCAPPED_STEP
        if self._open is None:
            self._open = await self._hold(self._bill.worst(cap) - self._charged)
        elif cap > self._cap:
            more = ExactNames(self._bill.worst(cap) - held)
            await answer(self._open.grow(more))
            self._held.update(more)
        self._cap = cap
        return self._watch_the_hold()

    def _watch_the_hold(self) -> None:
        self.watcher.allow(self._cap * self.wire.choices if self.wire.cap is None else None)

    async def _hold(self, worst: Figure) -> Hold | AsyncHold:
        """A worst case of 0 is known, so it is left out: a free model needs no money left."""
        amounts = ExactNames(+worst)
        hold = self.block.budget.spend(amounts, also=self.block.also, tags=self._tags)
        self._held = set(amounts)
        return hold if isinstance(hold, Hold) else await hold

    async def _charge(self, figure: Figure, *, estimated: bool) -> None:
        self.block.streams.discard(self)
        with self._taking:
            hold, self._open = self._open, None
            due = figure - self._charged
            self._charged.update(due)
            self.watcher.over_allowance = True  # for a reader who comes back after this
        tags = ESTIMATED if estimated else {}
        held = {name: n for name, n in due.items() if hold is not None and name in self._held}
        if hold is not None:
            async with _ending(hold):
                hold.report(held, overage="charge", tags=tags)
        if unheld := due - Counter(held):
            await self._charge_unheld(unheld, tags)

    async def _charge_unheld(self, due: Figure, tags: dict[str, str]) -> None:
        """For the end of a stream that its block had settled, or a cost that was thought to be 0.

        The money is spent, so this takes a `reserve` of nothing, which no budget refuses.
        """
        budget, nothing = self.block.budget, dict.fromkeys(due, 0)
        try:
            asked = budget.reserve(nothing, also=self.block.also, tags=self._tags)
            hold = asked if isinstance(asked, Hold) else await asked
        except BudgetStoreError as error:
            logger.error("could not charge %r, which was not held: %s", dict(due), error)
            return
        async with _ending(hold):
            hold.report(dict(due), overage="charge", tags=tags)


@asynccontextmanager
async def _ending(hold: Hold | AsyncHold) -> AsyncIterator[None]:
    """Leave the hold's `with`, so that what cannot be written now is written later by the store.

    Raising would lose a reply that is paid for, and have some SDKs buy another.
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
