"""One HTTP request to a model: hold its worst case, send it, and charge what it really cost."""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from time import monotonic

import httpx2

from budgetstore.llm import admission
from budgetstore.llm.admission import Admission, Caps
from budgetstore.llm.bills import Call
from budgetstore.llm.delivery import Delivery
from budgetstore.llm.holding import Holding
from budgetstore.llm.payers import Payer
from budgetstore.llm.pricing.prices import PriceList
from budgetstore.llm.pricing.quotes import Quote
from budgetstore.llm.sender import Sender, library_of, with_body
from budgetstore.llm.servers import NO_CHANGE, Tolerance
from budgetstore.llm.wires.events import Watcher
from budgetstore.llm.wires.wire import UNREADABLE, Wire

FASTEST_OUTPUT = 500  # tokens a second, which is above the rate of any costly model


class Attempt:
    """One request and its hold. Raises UnmeteredError if the request cannot be priced."""

    def __init__(
        self,
        payer: Payer,
        sender: Sender,
        request: httpx2.Request,
        wire: Wire,
        price_list: PriceList,
        tolerance: Tolerance,
    ) -> None:
        self.payer, self.sender, self.request, self.wire = payer, sender, request, wire
        self.tolerance = tolerance
        self._quote = Quote(request, wire, price_list)
        self.holding = Holding(payer, wire.model, self._quote.model.provider)
        if tolerance.takes_usage_option:
            wire.ask_for_usage()
        self.watcher = Watcher(wire)
        self.cap = 0  # the output tokens that are held for each choice
        self.idle = False  # true while the caller has the stream but is not reading from it
        self.needs_hold = False  # true once a stream is settled, in case it is read further
        self._asked_for_a_cap, self._has_our_cap = wire.cap is not None, False
        self._sent_at = 0.0
        self._delivery = Delivery(sender)
        self._charged_up_to: int | None = None  # bytes of the stream received at the last charge

    async def admit(self) -> None:
        """Hold the worst case, and write the cap that it is for. Raises what `spend` does."""
        wire, quote, caps = self.wire, self._quote, self._caps()
        count = None if self.tolerance is NO_CHANGE else self._count_prompt
        admitting = Admission(self.payer, self.sender, quote, self.holding, caps, count)
        self.cap = await admitting.admit()
        if self.cap < caps.whole:
            wire.write_cap(self.cap, quote.seller)
            wire.cap, self._has_our_cap = self.cap, True

    def _caps(self) -> Caps:
        wire, shrink = self.wire, self.payer.options.shrink
        whole = self._quote.most_output if wire.cap is None else wire.cap
        if not self.tolerance.takes_cap or not (wire.cap is None or shrink):
            return Caps(whole, whole, whole, admission.WHOLE_ROOM)
        least = wire.least_cap if shrink else max(wire.least_cap, admission.SHORTEST_ANSWER)
        share = admission.FIRST_SHARE if wire.cap is None else admission.WHOLE_ROOM
        return Caps(whole, min(least, whole), int(min(whole, self.tolerance.highest_cap)), share)

    async def _count_prompt(self) -> bool:
        """Have the provider count the prompt, which is free. False if it cannot, or fails to."""
        counting = self.wire.count_request(self.request)
        if counting is None:
            return False
        url, body = counting
        with suppress(library_of(self.request).HTTPError, *UNREADABLE):
            response = await self.sender.send(with_body(self.request, url, _encoded(body)))
            try:
                content = await self.sender.read(response)
            finally:
                await self.sender.close(response)
            if response.is_success:
                self._quote.use_count(json.loads(content))
                return True
        return False

    async def send(self) -> httpx2.Response:
        request, self._sent_at = self.request, monotonic()
        if self.wire.changed:
            request = with_body(request, request.url, _encoded(self.wire.body))
        response = await self._delivery.send(request)
        self._quote.use_headers(response.headers)
        return response

    async def read(self, response: httpx2.Response) -> bytes:
        content = await self.sender.read(response)
        # httpx times a response only if its client is the one to close it.
        response.elapsed = timedelta(seconds=monotonic() - self._sent_at)
        return content

    async def fail(self, error: BaseException) -> None:
        """Settle a request that failed before its reply began, or during an unstreamed reply."""
        timed_out = isinstance(error, library_of(self.request).TimeoutException)
        if self._delivery.never_arrived(error):
            await self.holding.release()
        elif self.wire.streams and not timed_out:
            await self.settle()
        else:
            worst = self._quote.worst(self._output_unseen())
            await self._charge(replace(worst, cached_tokens=0, reasoning_tokens=0, estimated=True))

    def _output_unseen(self) -> int:
        """The output to charge for a reply that never came: the request's own cap, if it has one.

        Any other hold may be half of the budget, which is too much for a call cancelled at once.
        """
        if self._asked_for_a_cap:
            return self.cap
        could_have_written = int((monotonic() - self._sent_at) * FASTEST_OUTPUT)
        return min(self.cap, max(admission.FIRST_SHARE.at_least, could_have_written))

    async def settle_reply(self, content: bytes) -> None:
        await self._charge(self._quote.of_reply(content))

    def begin_stream(self) -> None:
        self.payer.streams.add(self)
        self.idle = True

    async def settle(self) -> None:
        """Charge a stream for what has arrived, less what it was charged before."""
        self.payer.streams.discard(self)
        self._charged_up_to, self.needs_hold = self.watcher.size, True
        await self._charge(self._quote.of_stream(self.watcher))

    @property
    def is_settled(self) -> bool:
        return not self.holding.is_open and self._charged_up_to == self.watcher.size

    async def hold_again(self) -> None:
        """Hold the rest of a stream that is read after its block ended. Raises as `spend` does."""
        _, is_complete = self.watcher.reported()
        if not is_complete:
            await self.holding.hold(self.holding.figure(self._quote.worst(self.cap)))
        self.needs_hold = False

    async def _charge(self, call: Call | None) -> None:
        if call is None:
            await self.holding.release()
            return
        # llama.cpp reports a response that stopped at its cap as completed, so the count decides.
        is_at_cap = not call.estimated and call.output_tokens >= self.cap * self.wire.choices
        cut = self._has_our_cap and (call.cut or is_at_cap)
        await self.holding.charge(call if cut == call.cut else replace(call, cut=cut))


def _encoded(body: object) -> bytes:
    return json.dumps(body, separators=(",", ":")).encode()
