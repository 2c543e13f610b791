"""The bill of a block, and the further resources that `amounts` charges."""

from math import ceil

import pytest

from budgetstore import Allowance, BudgetExceededError, Concurrent, InvalidInputError, Limit, usd
from budgetstore.llm import Call, Price, UnmeteredError, charging, http_client
from budgetstore.llm.loopback import Reply
from tests.llm.asking import COST, PATH, chat, consumed
from tests.llm.rig import CACHED, INPUT, OUTPUT, every_wire
from tests.llm.sdks import MODEL

pytestmark = pytest.mark.budgetstore_db("sqlite")


def credits(call):
    return {"credits": ceil(call.cost * 1.3 / 10**6)}


@every_wire
@pytest.mark.anyio
async def test_a_call_has_its_figures_and_reports_have_them_too(rig, provider):
    provider.script(Reply(input_tokens=50, cached_tokens=40, output_tokens=9, reasoning_tokens=4))
    async with rig.charging() as bill:
        await rig.send()

    [hold], cost = rig.store.holds(), 10 * INPUT + 40 * CACHED + 9 * OUTPUT
    counts = {"input_tokens": 50, "output_tokens": 9, "cached_tokens": 40, "reasoning_tokens": 4}
    names = {"model": MODEL, "provider": hold.tags["provider"], "hold_id": hold.hold_id}
    assert (bill.cost, bill.calls) == (cost, [Call(cost=cost, **counts, **names)])
    assert {name: hold.realized[name] for name in counts} == counts


@pytest.mark.anyio
async def test_a_stream_that_is_charged_twice_is_one_call(rig, provider):
    provider.script(Reply(input_tokens=30, pauses_after=2))
    async with rig.charging() as bill:
        stream = await rig.send(stream=True)
        await rig.read(stream, 2)
    assert [call.estimated for call in bill.calls] == [True]
    provider.resume()
    await rig.read(stream)
    assert [(call.cost, call.estimated) for call in bill.calls] == [(COST, False)]
    assert bill.cost == rig.charged()["cost"] == COST


def test_credits_with_a_markup_are_held_and_settled_with_the_cost(budget_store, provider, ask):
    ann = budget_store.create_budget("ann", limits={"credits": Allowance(100, per="month")})
    provider.default = Reply(input_tokens=30, output_tokens=5_000)
    with charging(ann, amounts=credits) as bill:
        ask()
        ask()
    with pytest.raises(BudgetExceededError, match="credits"), charging(ann, amounts=credits):
        ask()

    assert [call.cut for call in bill.calls] == [False, True]
    assert [hold.realized["credits"] for hold in budget_store.holds()] == [53, 47]
    assert ann.balance("credits").debt == 0


def test_one_model_can_have_a_cap_of_its_own(budget_store, provider, ask):
    acme = budget_store.create_budget("acme", limits={"cost": usd(5), "cost:gpt-5": 0})

    def per_model(call):
        return {f"cost:{call.model}": call.cost}

    with pytest.raises(BudgetExceededError, match="cost:gpt-5"), charging(acme, amounts=per_model):
        ask(model="gpt-5")
    with charging(acme, amounts=per_model) as bill:
        ask(model="gpt-5-mini")
    assert consumed(acme, "cost:gpt-5-mini") == consumed(acme) == bill.cost > 0


@pytest.mark.parametrize(
    ("amounts", "cause"),
    [
        (lambda call: 1 / 0, "raised ZeroDivisionError"),
        (lambda call: {"credits": call.cost / 7}, "credits"),
        (lambda call: {"credits": -1}, "credits"),
        (lambda call: None, "amounts"),
        (lambda call: {"cost": call.cost * 2}, "metering charges itself"),
        (lambda call: {"credit": 1}, "spell it that way"),
    ],
)
def test_bad_amounts_send_nothing(budget_store, provider, ask, amounts, cause):
    acme = budget_store.create_budget("acme", limits={"cost": usd(5), "credits": 100})
    with pytest.raises(InvalidInputError, match=cause), charging(acme, amounts=amounts):
        ask(max_tokens=100)
    assert provider.served == budget_store.holds() == []


def test_amounts_that_fail_after_the_call_are_charged_as_held(budget_store, ask, caplog):
    def fails_on_the_real_call(call):
        return {"credits": 7 + 0 // (call.output_tokens - 20)}

    acme = budget_store.create_budget("acme")
    with charging(acme, amounts=fails_on_the_real_call):
        assert ask(max_tokens=100).is_success
    assert (consumed(acme), consumed(acme, "credits")) == (COST, 7)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("limits", [{"cents": 500}, {"credits": Allowance(9, per="month")}])
def test_limits_that_would_cap_no_model_call_are_not_passed_in_silence(
    budget_store, provider, ask, limits
):
    acme = budget_store.create_budget("acme", limits=limits | {"requests": Concurrent(5)})
    ann = acme.child("ann")
    cause = f"limited only in .'{next(iter(limits))}'"
    with pytest.raises(UnmeteredError, match=cause), charging(ann):
        ask()
    assert provider.served == []

    with charging(ann, track_only=True):
        ask()
    assert consumed(ann) == COST


@pytest.mark.parametrize(
    "limits",
    [{}, {"runs": Concurrent(1)}, {"cents": 5, "tokens": 10**6}, {"cost": Limit(1, enforce=False)}],
)
def test_one_limit_that_applies_or_none_at_all_is_enough(budget_store, ask, limits):
    acme = budget_store.create_budget("acme", limits=limits)
    with charging(acme):
        ask()
    assert consumed(acme) == COST


def test_a_free_model_counts_as_drawing_cost(budget_store, provider):
    acme = budget_store.create_budget("acme", limits={"cost": 0})
    with http_client(prices={MODEL: Price(input=0, output=0)}) as client, charging(acme):
        assert client.post(provider.url + PATH, json=chat()).is_success
