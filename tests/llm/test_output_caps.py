"""The bill stays under the cap whether or not a request limits its output."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from budgetstore import BudgetExceededError, Concurrent, usd
from budgetstore.llm import attempt, charging
from budgetstore.llm.loopback import Reply
from tests.llm.asking import COST, consumed, refusals
from tests.llm.rig import every_mode
from tests.support.waiting import PATIENCE, until, wait_until

GPT5_INPUT, GPT5_OUTPUT = 1_250, 10_000  # nano-dollars a token
sqlite_only = pytest.mark.budgetstore_db("sqlite")
SIGNED = {"authorization": "AWS4-HMAC-SHA256 Credential=a, SignedHeaders=host, Signature=0f"}


def sent_caps(provider):
    bodies = (each.body for each in provider.served)
    return [body.get("max_completion_tokens", body.get("max_tokens")) for body in bodies]


def at_once(count, budget, call):
    """Each call's bill, or its refusal."""
    barrier = threading.Barrier(count)

    def one(_):
        barrier.wait()
        try:
            with charging(budget, wait=PATIENCE) as bill:
                call()
        except BudgetExceededError as refusal:
            return refusal
        return bill

    with ThreadPoolExecutor(count) as pool:
        return [*pool.map(one, range(count))]


def test_thirty_long_answers_at_once_bill_no_more_than_their_cap(budget_store, provider, ask):
    acme = budget_store.create_budget("acme", limits={"cost": usd(5)})
    provider.default = Reply(output_tokens=32_000)

    results = at_once(30, acme, lambda: ask(model="gpt-5"))

    served = provider.served
    billed = sum(s.input_tokens * GPT5_INPUT + s.output_tokens * GPT5_OUTPUT for s in served)
    bills = [each for each in results if not isinstance(each, BudgetExceededError)]
    assert usd("4.99") < billed <= usd(5)
    assert billed == consumed(acme) == sum(bill.cost for bill in bills)
    assert sum(bill.calls[0].cut for bill in bills) == sum(s.capped for s in served) > 0
    assert len(refusals(budget_store)) == 30 - len(bills)


@pytest.mark.parametrize(("tier", "together"), [("default", 3), (None, 2)])
def test_twenty_short_calls_at_once_all_fit_in_a_dollar(
    budget_store, provider, ask, tier, together
):
    """A call that names no tier is held at the priority price, which may be its project's."""
    acme = budget_store.create_budget("acme", limits={"cost": usd(1)})
    provider.default = Reply(stalls=True)

    with ThreadPoolExecutor(1) as pool:
        results = pool.submit(at_once, 20, acme, lambda: ask(model="gpt-5", service_tier=tier))
        try:
            wait_until(lambda: len(provider.served) >= together)  # they run beside each other
        finally:
            provider.resume()

    assert [len(bill.calls) for bill in results.result()] == [1] * 20
    assert refusals(budget_store) == []
    assert min(sent_caps(provider)) >= 16_384


@sqlite_only
def test_with_ample_room_a_request_goes_as_it_came(budget_store, provider, ask):
    provider.script(Reply(output_tokens=100_000))
    with charging(budget_store.create_budget("acme", limits={"cost": usd(1_000)})) as bill:
        ask(model="gpt-5")
    assert sent_caps(provider) == [None]
    assert (bill.calls[0].output_tokens, bill.calls[0].cut) == (100_000, False)


@sqlite_only
@pytest.mark.parametrize(
    ("room", "cap"), [(200_000, 100_000), (50_000, 32_768), (20_000, 20_000), (256, 256)]
)
def test_a_call_takes_half_the_room_or_enough_for_a_long_answer(
    budget_store, provider, ask, room, cap
):
    with charging(budget_store.create_budget("acme", limits={"output_tokens": room})):
        ask(model="gpt-5")
    assert sent_caps(provider) == [cap]


@sqlite_only
def test_a_call_with_no_room_for_a_short_answer_is_refused_once(budget_store, provider, ask):
    acme = budget_store.create_budget("acme", limits={"output_tokens": 255})
    with pytest.raises(BudgetExceededError), charging(acme):
        ask()
    assert [each.requested for each in refusals(budget_store)] == [256]
    assert provider.served == []


@pytest.mark.parametrize("wire", ["chat", "responses", "gemini"])
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@every_mode
@pytest.mark.anyio
@sqlite_only
async def test_an_answer_that_our_cap_cut_is_marked(rig, provider, stream):
    rig.budget.set_limits({"output_tokens": 400})
    provider.default = Reply(output_tokens=500)
    async with rig.charging() as bill:
        for cap in (100, None):
            reply = await rig.send(stream=stream, cap=cap)
            if stream:
                await rig.read(reply)
    assert [(call.output_tokens, call.cut) for call in bill.calls] == [(100, False), (300, True)]


@sqlite_only
def test_an_answer_as_long_as_our_cap_is_marked_though_the_server_calls_it_complete(
    budget_store, provider, ask
):
    provider.default = Reply(output_tokens=300)
    with charging(budget_store.create_budget("acme", limits={"output_tokens": 300})) as bill:
        ask()
    assert (sent_caps(provider), provider.served[0].capped) == ([300], False)
    assert bill.calls[0].cut


@sqlite_only
def test_a_call_that_waited_for_a_slot_keeps_its_whole_answer(budget_store, provider, ask):
    acme = budget_store.create_budget("acme", limits={"cost": usd(999), "requests": Concurrent(1)})
    threading.Timer(0.1, acme.spend({"requests": 1}).release).start()
    with charging(acme, wait=PATIENCE):
        ask(model="gpt-5")
    assert sent_caps(provider) == [None]


@sqlite_only
def test_when_the_wait_ends_a_call_takes_what_is_free_or_is_refused(budget_store, provider, ask):
    acme = budget_store.create_budget("acme", limits={"output_tokens": 50_000})
    acme.spend({"output_tokens": 49_000})
    with charging(acme, wait=0.05):
        ask()
    with pytest.raises(BudgetExceededError), charging(acme, wait=0.05):
        ask(max_tokens=2_000)
    assert sent_caps(provider) == [1_000]
    assert [each.reason for each in refusals(budget_store)] == ["in_flight"]


@sqlite_only
def test_a_signed_request_goes_as_it_came_or_not_at_all(budget_store, provider, ask):
    with charging(budget_store.create_budget("rich", limits={"cost": usd(5)})):
        ask(model="gpt-5", stream=True, headers=SIGNED)
    poor = budget_store.create_budget("poor", limits={"cost": usd(1)})
    with pytest.raises(BudgetExceededError), charging(poor, shrink=True):
        ask(model="gpt-5", headers=SIGNED)
    assert [each.body.keys() for each in provider.served] == [{"model", "messages", "stream"}]


@sqlite_only
def test_a_server_that_rejects_the_usage_option_is_asked_once(budget_store, provider, ask):
    provider.default = Reply(rejects=("stream_options",))
    with charging(budget_store.create_budget("acme")) as bill:
        texts = [ask(stream=True, max_tokens=100).text for _ in range(2)]
    assert [text.count('" tok"') for text in texts] == [20, 20]
    assert [each.rejected for each in provider.served] == [True, False, False]
    assert len(bill.calls) == 2


@sqlite_only
def test_a_server_that_rejects_a_cap_gets_the_request_only_if_all_of_it_fits(
    budget_store, provider, ask
):
    provider.default = Reply(rejects=("max_completion_tokens",))
    poor = budget_store.create_budget("poor", limits={"cost": usd(1)})
    with pytest.raises(BudgetExceededError), charging(poor):
        ask(model="gpt-5")
    provider.served.clear()
    with charging(budget_store.create_budget("rich", limits={"cost": usd("4.50")})):
        ask(model="gpt-5")
    assert [each.rejected for each in provider.served] == [True, False]
    assert sent_caps(provider)[-1] is None
    assert consumed(poor) == 0


@sqlite_only
def test_a_cap_above_the_models_maximum_is_lowered_to_it(budget_store, provider, ask):
    provider.default = Reply(input_tokens=30, most_output=12_000)
    acme = budget_store.create_budget("acme", limits={"output_tokens": 100_000})
    with charging(acme):
        ask()
        ask()
    assert sent_caps(provider) == [50_000, 12_000, 12_000]
    assert consumed(acme) == 2 * COST


@sqlite_only
def test_an_error_about_something_else_is_the_callers(budget_store, provider, ask):
    provider.script(Reply(status=400))
    acme = budget_store.create_budget("acme", limits={"output_tokens": 1_000})
    with pytest.raises(httpx2.HTTPStatusError) as error, charging(acme):
        ask(stream=True)
    assert "as scripted" in error.value.response.text
    assert len(provider.served) == 1


@pytest.mark.parametrize("wire", ["chat", "responses", "messages", "gemini"])
@every_mode
@pytest.mark.anyio
@sqlite_only
async def test_a_long_prompt_is_counted_before_it_is_refused(rig, provider, wire):
    model = {"messages": "claude-sonnet-4-5", "gemini": "gemini-2.5-pro"}.get(wire, "gpt-5")
    rig.budget.set_limits({"input_tokens": 150_000})
    await rig.ask(model=model, prompt="word " * 80_000)
    assert len(provider.counted) == len(provider.served) == 1
    assert refusals(rig.store) == []

    with pytest.raises(BudgetExceededError):
        await rig.ask(model=model, prompt="word " * 80_000)
    assert (len(provider.counted), len(provider.served)) == (2, 1)


@sqlite_only
def test_a_budget_with_nothing_left_sends_no_prompt_to_be_counted(budget_store, provider, ask):
    empty = budget_store.create_budget("empty", limits={"cost": 0})
    with pytest.raises(BudgetExceededError), charging(empty):
        ask("word " * 80_000, model="gpt-5")
    assert provider.counted == provider.served == []


@pytest.mark.parametrize(("seconds", "charged"), [(1, 32_768), (600, 300_000), (9_999, 500_000)])
@pytest.mark.parametrize("mode", ["async"])
@pytest.mark.anyio
@sqlite_only
async def test_a_call_with_no_cap_and_no_reply_is_charged_for_its_time(
    rig, provider, monkeypatch, seconds, charged
):
    monkeypatch.setattr(attempt, "monotonic", iter([0, seconds]).__next__)
    rig.budget.set_limits({"output_tokens": 1_000_000})
    provider.script(Reply(stalls=True))
    call = asyncio.create_task(rig.ask(cap=None))
    await until(lambda: provider.served)
    call.cancel()
    await asyncio.wait([call])
    assert (rig.charged()["output_tokens"], rig.estimated()) == (charged, [True])
