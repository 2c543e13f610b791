import pytest

from budgetstore import BudgetExceededError
from budgetstore.llm import async_http_client, charging, http_client, instrument
from budgetstore.llm.loopback import Loopback, Reply
from tests.llm.rig import INPUT, OUTPUT, both_modes, every_wire, on_sqlite, settled
from tests.llm.sdks import PRICES, SDKS

pytestmark = [*on_sqlite, every_wire, both_modes]


async def test_a_metered_client_is_rejected_with_the_remedy(wire, mode):
    http = async_http_client() if mode == "async" else http_client()
    with pytest.raises((TypeError, ValueError), match=r"upgrade this SDK, or .* llm\.instrument"):
        SDKS[wire]("http://127.0.0.1", http, mode == "async")


@pytest.mark.parametrize("stream", [False, True])
async def test_instrument_charges_and_refuses(wire, mode, stream, budget_store):
    budget = budget_store.create_budget("acme", limits={"requests": 1})

    async def ask():
        reply = await settled(caller.send(stream=stream))
        if stream:
            return [each async for each in reply] if mode == "async" else [*reply]
        return reply

    with Loopback(Reply(input_tokens=25, output_tokens=15)) as provider, instrument(prices=PRICES):
        caller = SDKS[wire](provider.url, None, mode == "async", strict=False)
        with pytest.raises(BudgetExceededError):
            async with charging(budget) as bill:
                await ask()
                await ask()
        is_async_gemini = (wire, mode) == ("gemini", "async")
        await settled(caller.sdk.aio.aclose() if is_async_gemini else caller.sdk.close())
    assert (len(provider.served), bill.cost) == (1, 25 * INPUT + 15 * OUTPUT)
