"""What happens to each HTTP request that is metered, including an SDK's own retries."""

import threading

import httpx2

from budgetstore import BudgetStoreError
from budgetstore.llm import delivery, payers, servers, streams, wires
from budgetstore.llm.attempt import Attempt
from budgetstore.llm.pricing.prices import PriceList, Prices
from budgetstore.llm.refusals import UnmeteredError, payment_required
from budgetstore.llm.running import answer
from budgetstore.llm.sender import Sender, library_of

in_use = threading.Event()  # set once this process has called `instrument` or made a metered client


class Interceptor:
    """The logic of every metered transport, as coroutines that suspend only in async code.

    With `only_model_calls`, a request that turns out not to be for a model is sent and not refused.
    """

    def __init__(
        self, prices: Prices | None, provider: str | None, *, only_model_calls: bool = False
    ) -> None:
        self._price_list = PriceList(prices, provider)
        self._only_model_calls = only_model_calls
        in_use.set()

    async def handle(self, sender: Sender, request: httpx2.Request) -> httpx2.Response:
        await end_dropped_streams(sender)
        if wires.is_free(request) or delivery.is_metered_already():
            return await sender.send(request)
        await sender.read(request)
        learned = None
        while True:  # this ends, as each rejection takes away a change that could be rejected
            try:
                attempt = await self._admit(sender, request, learned)
            except BudgetStoreError as refusal:
                if self._only_model_calls and isinstance(refusal, wires.NotAModelCall):
                    return await sender.send(request)
                return payment_required(refusal, library_of(request))
            response, wire = await _exchange(attempt), attempt.wire
            if learned and response.is_success:
                servers.remember(request, wire.model, learned)
            if not wire.changed or response.status_code not in servers.REJECTED:
                return response
            await attempt.read(response)
            learned = attempt.tolerance.after(response.text, wire.changed, attempt.cap)
            if learned is None:
                return response

    async def _admit(
        self, sender: Sender, request: httpx2.Request, learned: servers.Tolerance | None
    ) -> Attempt:
        wire = wires.read(request)
        payer = _payer(sender)
        tolerance = learned or servers.tolerance_of(request, wire.model)
        attempt = Attempt(payer, sender, request, wire, self._price_list, tolerance)
        try:
            await attempt.admit()
        except BaseException:  # a cancelled caller may have got a hold, which it will never use
            if attempt.holding.is_open:
                await sender.shielded(payer, attempt.holding.release())
            raise
        return attempt


def _payer(sender: Sender) -> payers.Payer:
    innermost = payers.current.get()
    payer = payers.paying_for_a_call(innermost)
    if innermost is None:
        raise UnmeteredError(
            "no budget is paying for it; make the call inside `with charging(budget)`, which "
            "a new thread does not inherit"
        )
    if payer is None:
        raise UnmeteredError(
            "the `charging` block that started this task has ended; give the task a block of its "
            "own, or give that block outlive=True"
        )
    payer = payer.or_resumed_generator()
    if payer.is_async and not sender.is_async:
        raise UnmeteredError("a blocking client needs a budget from a blocking BudgetStore")
    return payer


async def _exchange(attempt: Attempt) -> httpx2.Response:
    """Send an admitted request. Its hold is settled here, or else when its stream ends."""
    sender, payer = attempt.sender, attempt.payer
    try:
        response = await attempt.send()
        if not response.is_success:
            settling = attempt.holding.release()
        elif streams.is_stream(attempt, response):
            return streams.relayed(attempt, response)
        else:
            settling = attempt.settle_reply(await attempt.read(response))
    except BaseException as error:
        await sender.shielded(payer, attempt.fail(error))
        raise
    try:
        await sender.shielded(payer, settling)
    except BaseException:
        await sender.close(response)
        raise
    return response


async def end_dropped_streams(sender: Sender) -> None:
    """Close and settle the streams that were garbage-collected without being closed."""
    while sender.dropped:
        try:
            dropped = sender.dropped.popleft()
        except IndexError:  # another thread took the last one
            return
        await answer((streams.aend if sender.is_async else streams.end)(*dropped))
