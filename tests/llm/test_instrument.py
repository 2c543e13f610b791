"""`instrument()`: every client's model calls are charged once, and nothing else is touched."""

import asyncio
import gc
import threading
from datetime import timedelta

import httpx
import httpx2
import pytest

from budgetstore import BudgetExceededError, llm
from budgetstore.llm.loopback import Reply
from tests.llm.asking import COST, PATH, chat, consumed
from tests.llm.rig import on_sqlite, settled
from tests.llm.sdks import MODEL, PRICES
from tests.support.waiting import until

pytestmark = on_sqlite
CHAT = chat(max_tokens=100)
every_client = pytest.mark.parametrize(
    "kind",
    [httpx.Client, httpx.AsyncClient, httpx2.Client, httpx2.AsyncClient],
    ids=lambda kind: f"{kind.__module__}.{kind.__name__}",
)


@pytest.fixture(autouse=True)
def undo(provider):
    provider.default = Reply(input_tokens=30)
    undo = llm.instrument(prices=PRICES)
    yield undo
    undo()


@pytest.fixture
def acme(budget_store):
    return budget_store.create_budget("acme", limits={"cost": 10 * COST})


async def post(client, url, **options):
    try:
        return await settled(client.post(url, **options))
    finally:
        await settled(client.aclose() if hasattr(client, "aclose") else client.close())


@every_client
async def test_a_reply_still_says_how_long_it_took(kind, provider, acme):
    with llm.charging(acme):
        response = await post(kind(), provider.url + PATH, json=CHAT)
    assert isinstance(response.elapsed, timedelta)


@pytest.fixture
def another_thread_collecting():
    collecting, resume = threading.Event(), threading.Event()

    class SlowToFinalize:
        def __del__(self):
            collecting.set()
            resume.wait()

    def collect():
        cycle = [SlowToFinalize()]
        cycle.append(cycle)
        del cycle
        gc.collect()

    collector = threading.Thread(target=collect)
    collector.start()
    collecting.wait()
    yield
    resume.set()
    collector.join()


@pytest.mark.usefixtures("another_thread_collecting")
def test_a_stream_that_ends_while_another_thread_collects_garbage_is_charged(acme, provider):
    with httpx2.Client() as client, llm.charging(acme) as bill:
        client.post(provider.url + PATH, json=CHAT | {"stream": True})
    assert bill.cost == consumed(acme) == COST


@pytest.mark.usefixtures("another_thread_collecting")
async def test_a_stream_closed_while_another_thread_collects_garbage_hangs_up(acme, provider):
    provider.script(Reply(pauses_after=0))
    with httpx2.Client() as client, llm.charging(acme):
        with client.stream("POST", provider.url + PATH, json=CHAT | {"stream": True}):
            pass
        await until(lambda: provider.served[0].hung_up)


@every_client
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
async def test_any_clients_call_is_charged(acme, provider, kind, stream):
    async with llm.charging(acme) as bill:
        response = await post(kind(), provider.url + PATH, json=CHAT | {"stream": stream})
    assert " tok" in response.text
    assert bill.cost == consumed(acme) == COST


@every_client
async def test_a_stream_that_fails_is_charged_though_nobody_closes_it(acme, provider, kind):
    provider.script(Reply(cut_after=5))
    client = kind()
    request = client.build_request("POST", provider.url + PATH, json=CHAT | {"stream": True})
    async with llm.charging(acme) as bill:
        response = await settled(client.send(request, stream=True))
        with pytest.raises((httpx.HTTPError, httpx2.HTTPError)):
            await settled(response.aread() if hasattr(client, "aclose") else response.read())
    await settled(client.aclose() if hasattr(client, "aclose") else client.close())
    assert [call.output_tokens for call in bill.calls] == [5]
    assert acme.snapshot().resources["cost"].reserved == 0


def test_a_stream_thrown_away_with_its_client_is_ended_by_another_clients_call(acme, provider):
    provider.script(Reply(pauses_after=0))
    client, url = httpx.Client(), provider.url + PATH
    with llm.charging(acme) as bill:
        client.send(client.build_request("POST", url, json=CHAT | {"stream": True}), stream=True)
        del client
        gc.collect()
        httpx.post(url, json=CHAT)
        assert [call.estimated for call in bill.calls] == [True, False]


@every_client
async def test_any_clients_refusal_sends_nothing(acme, provider, kind):
    with pytest.raises(BudgetExceededError):
        async with llm.charging(acme):
            url = provider.url + PATH
            (await post(kind(), url, json=CHAT | {"max_tokens": 10**6})).raise_for_status()
    assert provider.served == []


@every_client
async def test_a_call_outside_any_block_goes_as_it_came(acme, provider, kind):
    body = {"model": "has-no-price", "stream": True, "messages": []}
    await post(kind(), provider.url + PATH, json=body)
    assert [served.body for served in provider.served] == [body]
    assert consumed(acme) == 0


@pytest.mark.parametrize(
    ("path", "body"),
    [("/orders", CHAT), ("/surveys/7/responses", {"answer": "yes"}), ("/v1/messages", {"to": "a"})],
)
async def test_an_applications_own_requests_pass_untouched(acme, budget_store, path, body):
    echo = httpx.MockTransport(lambda request: httpx.Response(201, content=request.content))
    with llm.charging(acme), httpx.Client(transport=echo) as client:
        response = client.post(f"http://127.0.0.1{path}", json=body)
    assert (response.status_code, response.json()) == (201, body)
    assert budget_store.holds() == []


async def test_a_metered_client_keeps_its_own_prices(acme, provider):
    client = llm.http_client(prices={MODEL: llm.Price(input=1, output=1)})
    with llm.charging(acme):
        await post(client, provider.url + PATH, json=CHAT)
    assert consumed(acme) == 50_000


@pytest.mark.parametrize("inner", [httpx.Client, lambda: llm.http_client(prices=PRICES)])
async def test_a_transport_that_sends_by_another_client_is_charged_once(acme, provider, inner):
    with inner() as second:

        def relay(request):
            reply = second.post(
                str(request.url), content=request.content, headers=request.headers.raw
            )
            return httpx2.Response(200, json=reply.json())

        with llm.charging(acme):
            client = httpx2.Client(transport=httpx2.MockTransport(relay))
            await post(client, provider.url + PATH, json=CHAT)
    assert consumed(acme) == COST


async def test_a_task_that_outlives_its_block_is_refused_and_not_sent_for_free(acme, provider):
    async with llm.charging(acme):
        url = provider.url + PATH
        late = asyncio.create_task(post(httpx2.AsyncClient(), url, json=CHAT))
    response = await late
    assert response.status_code == 402
    assert "outlive=True" in response.text
    assert provider.served == []


async def test_the_latest_options_apply_until_each_is_undone(acme, provider, undo):
    async def cost_of_a_call():
        with llm.charging(acme) as bill:
            await post(httpx2.Client(), provider.url + PATH, json=CHAT)
        return bill.cost

    with llm.instrument(prices={MODEL: llm.Price(input=1, output=1)}):
        assert await cost_of_a_call() == 50_000
    assert await cost_of_a_call() == COST
    undo()
    assert await cost_of_a_call() == 0
    assert len(provider.served) == 3
