"""What does not fit, or cannot be charged, is not sent."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from budgetstore import BudgetCancelledError, BudgetExceededError, InvalidInputError, NotFoundError
from budgetstore.llm import (
    AsyncMeteredTransport,
    MeteredTransport,
    UnmeteredError,
    charging,
    refusal_in,
)
from budgetstore.llm.loopback import Reply
from tests.llm.rig import both_modes, every_wire, on_sqlite
from tests.llm.sdks import MODEL, PRICES

pytestmark = on_sqlite


@every_wire
@both_modes
async def test_a_refusal_is_not_sent_or_retried_and_leaves_the_block_as_itself(rig, provider):
    rig.connect(retries=3)
    rig.budget.set_limits({"cost": 1_000})
    for stream in (False, True):
        with pytest.raises(BudgetExceededError) as refusal:
            await rig.ask(stream=stream)
        assert (refusal.value.scope, refusal.value.resource) == ("acme", "cost")
    assert provider.served == []
    assert len(rig.store.events(allowed=False)) == 2


@every_wire
async def test_inside_the_block_the_refusal_is_in_the_sdks_error(rig):
    rig.budget.set_limits({"requests": 0})
    async with rig.charging():
        with pytest.raises(
            rig.caller.status_error, match="'acme' has 0 of 'requests' left"
        ) as caught:
            await rig.send()
    assert refusal_in(caught.value).resource == "requests"
    assert refusal_in(ValueError()) is None


async def test_an_error_that_the_user_raises_instead_is_left_alone(rig):
    rig.budget.set_limits({"requests": 0})
    with pytest.raises(PermissionError):
        async with rig.charging():
            try:
                await rig.send()
            except rig.caller.status_error as error:
                raise PermissionError from error


@pytest.mark.parametrize("mode", ["async"])
async def test_tasks_share_their_block_and_their_refusals_leave_it_in_a_group(rig, provider):
    rig.budget.set_limits({"requests": 2})
    with pytest.raises(ExceptionGroup) as caught:
        async with rig.charging(), asyncio.TaskGroup() as group:
            await asyncio.gather(rig.send(), rig.send())
            group.create_task(rig.send())
    assert [type(error) for error in caught.value.exceptions] == [BudgetExceededError]
    assert len(provider.served) == 2


async def test_the_stores_other_errors_leave_the_block_too(rig, provider):
    with pytest.raises(NotFoundError), charging(rig.store.budget("nobody")):
        await rig.send()
    rig.budget.cancel()
    with pytest.raises(BudgetCancelledError):
        await rig.ask()
    assert provider.served == []


@every_wire
async def test_a_paid_call_outside_a_block_is_not_sent(rig, provider):
    await rig.ask()
    with pytest.raises(rig.caller.status_error, match=r"with charging\(budget\)"):
        await rig.send()
    assert len(provider.served) == 1


async def test_a_new_thread_is_outside_the_block(rig, provider):
    with pytest.raises(UnmeteredError, match="thread"), charging(rig.budget):  # noqa: SIM117
        with ThreadPoolExecutor() as pool:
            pool.submit(rig.caller.send).result()
    assert provider.served == []


async def test_a_blocking_client_cannot_use_an_async_budget(rig, async_budget_store):
    with pytest.raises(UnmeteredError, match="blocking"), charging(async_budget_store.budget("a")):
        await rig.send()


@every_wire
async def test_an_unpriced_model_is_not_sent(rig, provider):
    with pytest.raises(UnmeteredError, match=r"no price .* 'unheard-of'") as refusal:
        await rig.ask(model="unheard-of")
    assert provider.served == []
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


@pytest.mark.parametrize(
    ("path", "body", "reason"),
    [
        ("/v1/images/variations", {"model": MODEL}, "may cost money"),
        ("/v1/batches", {}, "may cost money"),
        ("/v1/messages/batches", {}, "may cost money"),
        ("/v1/videos", {"model": MODEL}, "may cost money"),
        ("/v1/vector_stores/1/files", {}, "may cost money"),
        ("/v1beta/models/m:predict?key=secret", {}, "may cost money"),
        ("/v1/responses", {"model": MODEL, "background": True}, "background"),
        ("/v1/responses", {"prompt": {"id": "secret"}}, "names no model"),
        ("/v1/chat/completions", {"model": MODEL, "n": "secret"}, "whole number"),
        ("/v1/chat/completions", ["secret"], "not the JSON"),
        ("/v1/chat/completions", None, "not the JSON"),
    ],
)
async def test_what_cannot_be_metered_is_not_sent(rig, provider, path, body, reason):
    with pytest.raises(UnmeteredError, match=reason) as refusal, charging(rig.budget):
        rig.http.post(provider.url + path, json=body).raise_for_status()
    assert provider.served == [] and "secret" not in str(refusal.value)


async def test_free_endpoints_need_no_block(rig, provider):
    rig.connect(strict=False)
    sdk = rig.caller.sdk
    sdk.models.list()
    sdk.moderations.create(input="text")
    sdk.files.create(file=b"text", purpose="user_data")
    sdk.files.delete("file-1")
    sdk.responses.input_tokens.count(model=MODEL, input="text")
    for path in ("/v1/messages/count_tokens", "/v1beta/models/m:countTokens"):
        rig.http.post(provider.url + path, json={}).raise_for_status()
    assert (len(provider.served + provider.counted), rig.store.holds()) == (7, [])


@both_modes
@pytest.mark.parametrize("route", ["proxy", "environment", "mounts"])
async def test_no_route_goes_around_the_meter(rig, provider, mode, route, monkeypatch):
    direct = httpx2.HTTPTransport() if mode == "blocking" else httpx2.AsyncHTTPTransport()
    options = {"proxy": {"proxy": provider.url}, "mounts": {"mounts": {"http://": direct}}}
    if route == "environment":
        monkeypatch.setenv("HTTP_PROXY", provider.url)
    rig.connect(**options.get(route, {}))
    await rig.ask()
    assert rig.charged()["requests"] == 1
    # A proxy is given the whole URL.
    assert provider.served[0].path.startswith("http://") == (route != "mounts")


async def test_the_transports_go_in_a_client_of_ones_own(rig, provider):
    request = {"url": f"{provider.url}/v1/chat/completions", "json": {"model": MODEL}}
    provider.default = Reply(output_tokens=5)
    async with charging(rig.budget):
        with httpx2.Client(transport=MeteredTransport(prices=PRICES)) as client:
            client.post(**request)
        async with httpx2.AsyncClient(transport=AsyncMeteredTransport(prices=PRICES)) as client:
            await client.post(**request)
    assert rig.charged()["output_tokens"] == 10


async def test_bad_arguments_are_named(rig):
    many = dict.fromkeys(map(str, range(30)), "tag")
    for argument, given in [("budget", "acme"), ("tags", "a"), ("tags", many), ("also", "acme")]:
        with pytest.raises(InvalidInputError, match=argument):
            charging(**{"budget": rig.budget, argument: given})
    with pytest.raises(InvalidInputError, match="tags"), charging(rig.budget, tags={"n": 1}):
        await rig.send()
    block = charging(rig.budget)
    with block, pytest.raises(InvalidInputError, match="already entered"), block:
        pass
