"""Who pays: inner blocks, blocks that have ended, generators, and FastAPI's dependencies."""

import asyncio
import threading
from contextlib import contextmanager
from contextvars import Context, copy_context
from itertools import zip_longest

import pytest
from fastapi import Depends, FastAPI
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient

from budgetstore import BudgetExceededError, InvalidInputError
from budgetstore.llm import UnmeteredError, blocks, charging, http_client, interceptor, refusal_in
from tests.llm.asking import COST, consumed

pytestmark = pytest.mark.budgetstore_db("sqlite")


@pytest.fixture
def ann(budget_store):
    return budget_store.create_budget("ann")


@pytest.fixture
def bob(budget_store):
    return budget_store.create_budget("bob")


def nobody_pays(ask):
    try:
        ask()
    except Exception as error:
        return isinstance(refusal_in(error), UnmeteredError)
    return False


def test_a_sub_agent_keeps_its_users_limit(budget_store, ann, provider, ask):
    person = budget_store.create_budget("person", limits={"cost": 0})
    run, sub_agent = charging(ann, also=[person]), charging(ann.child("sub"))
    with pytest.raises(BudgetExceededError) as refusal, run, sub_agent:
        ask()
    assert (refusal.value.scope, provider.served) == ("person", [])


def test_an_inner_block_adds_to_the_outer_ones_options_and_bill(budget_store, ann, bob, ask):
    team = budget_store.create_budget("team")
    outer = {"tags": {"run": "7", "agent": "main"}, "amounts": lambda call: {"credits": 2}}
    inner = {"tags": {"agent": "sub"}, "amounts": lambda call: {"steps": 1}}
    with charging(ann, also=[bob], **outer) as whole:
        with charging(ann.child("sub"), also=[team], **inner) as part:
            ask()
        ask()

    first, second = budget_store.holds()
    assert (first.also, second.also) == (("bob", "team"), ("bob",))
    assert (first.tags["run"], first.tags["agent"], second.tags["agent"]) == ("7", "sub", "main")
    assert (first.realized["credits"], first.realized["steps"]) == (2, 1)
    assert (part.cost, whole.cost) == (COST, 2 * COST)


def test_an_inner_block_may_override_an_option(budget_store, ask):
    acme = budget_store.create_budget("acme", limits={"cents": 5})
    with charging(acme, track_only=True):
        with charging(acme):
            ask()
        with pytest.raises(UnmeteredError), charging(acme, track_only=False):
            ask()


def test_a_block_for_another_budget_inherits_nothing(budget_store, ann, bob, ask):
    anna = budget_store.create_budget("anna")
    with charging(ann, also=[bob], tags={"run": "7"}) as outer, charging(anna):
        ask()
    [hold] = budget_store.holds()
    assert (hold.also, "run" in hold.tags, outer.calls) == ((), False, [])


def test_a_worker_started_in_a_block_is_not_paid_for_once_that_ends(ann, bob, ask):
    with charging(ann):
        worker = copy_context()

    def serve_bob():
        with charging(bob):
            ask()

    assert worker.run(nobody_pays, ask)
    worker.run(serve_bob)
    assert worker.run(nobody_pays, ask)
    assert (consumed(ann), consumed(bob)) == (0, COST)


def test_a_task_that_outlasts_an_inner_block_is_not_passed_to_the_outer_one(ann, bob, ask):
    with charging(ann):
        with charging(bob):
            task = copy_context()
        assert task.run(nobody_pays, ask)
    assert (consumed(ann), consumed(bob)) == (0, 0)


def test_the_outer_block_pays_once_a_generator_is_closed_in_another_context(ann, bob, ask):
    def steps():
        with charging(bob):
            yield

    with charging(ann):
        next(abandoned := steps())
        copy_context().run(abandoned.close)  # as asyncio finalizes an async generator
        ask()
    assert (consumed(ann), consumed(bob)) == (COST, 0)
    assert nobody_pays(ask)


def test_outlive_pays_for_the_tasks_that_the_block_started(ann, ask):
    with charging(ann, outlive=True) as bill:
        task = copy_context()
    task.run(ask)
    assert nobody_pays(ask)
    assert consumed(ann) == bill.cost == COST


def test_blocks_that_end_out_of_order_are_never_restored(ann, bob, ask):
    def steps(budget):
        with charging(budget):
            yield

    first, second = steps(ann), steps(bob)
    next(first), next(second), next(first, None)
    ask()
    next(second, None)
    assert nobody_pays(ask)
    assert (consumed(ann), consumed(bob)) == (0, COST)


def test_generators_that_are_advanced_in_turn_each_pay_for_their_own_calls(ann, bob, ask):
    def answers(budget, count):
        with charging(budget):
            for _ in range(count):
                yield ask()

    [*zip_longest(answers(ann, 3), answers(bob, 2), answers(ann.child("third"), 1))]
    assert (consumed(ann), consumed(bob)) == (4 * COST, 2 * COST)


def test_a_context_manager_of_the_users_own_pays_inside_a_generator(ann, bob, ask):
    @contextmanager
    def paid_by_bob():
        with charging(bob):
            yield

    def answers():
        with charging(ann), paid_by_bob():
            yield ask()
            yield ask()

    [*answers()]
    assert (consumed(ann), consumed(bob)) == (0, 2 * COST)


def test_a_decorated_generator_pays_for_its_own_steps_only(ann, bob, ask):
    def answers(count):
        for _ in range(count):
            yield ask()

    for_ann, for_bob = charging(ann)(answers)(2), charging(bob)(answers)(3)
    for _ in range(3):
        next(for_ann, None)
        assert nobody_pays(ask)
        Context().run(next, for_bob)
    for_bob.close()
    assert (consumed(ann), consumed(bob)) == (2 * COST, 3 * COST)


@pytest.mark.anyio
async def test_a_decorated_async_generator_pays_for_its_own_steps_only(ann, bob, ask):
    async def answers(count):
        for _ in range(count):
            yield await asyncio.to_thread(ask)

    for_ann, for_bob = charging(ann)(answers)(2), charging(bob)(answers)(3)
    for _ in range(3):
        await anext(for_ann, None)
        assert nobody_pays(ask)
        await asyncio.ensure_future(anext(for_bob))
    await for_bob.aclose()
    assert (consumed(ann), consumed(bob)) == (2 * COST, 3 * COST)


def test_a_decorated_generator_is_still_a_whole_generator(ann, ask):
    @charging(ann)
    def echo():
        try:
            yield (yield "first")
        except KeyError:
            ask()
        return "last"

    steps = echo()
    assert (next(steps), steps.send("sent")) == ("first", "sent")
    with pytest.raises(StopIteration, match="last"):
        steps.throw(KeyError())
    assert consumed(ann) == COST
    assert nobody_pays(ask)


@pytest.mark.anyio
async def test_a_decorated_function_has_a_block_for_each_call(budget_store, ask):
    paying = charging(budget_store.create_budget("acme", limits={"requests": 2}))

    async def later():
        await asyncio.to_thread(ask)

    paying(ask)()
    await paying(later)()
    for function in (paying(ask), lambda: next(paying(lambda: (yield ask()))())):
        with pytest.raises(BudgetExceededError):
            function()


def test_fastapi_pays_from_an_async_dependency_and_explains_a_blocking_one(ann, ask):
    app = FastAPI()

    async def paying():
        async with charging(ann):
            yield

    def paying_in_a_thread():
        with charging(ann):
            yield

    @app.get("/async", dependencies=[Depends(paying)])
    @app.get("/blocking", dependencies=[Depends(paying_in_a_thread)])
    def answer():
        return ask().status_code

    @app.get("/stream")
    def stream():
        def pieces():
            with charging(ann):
                yield ask().text

        return StreamingResponse(pieces())

    with TestClient(app) as client:
        assert client.get("/async").json() == client.get("/stream").status_code == 200
        with pytest.raises(InvalidInputError, match="make the dependency `async def`"):
            client.get("/blocking")
    assert consumed(ann) == 2 * COST


@pytest.mark.parametrize("option", [{"amounts": {"credits": 1}}, {"wait": -1}, {"wait": "30"}])
def test_a_bad_option_is_named(ann, option):
    with pytest.raises(InvalidInputError, match=next(iter(option))):
        charging(ann, **option)


def test_a_block_warns_once_if_nothing_meters_its_calls(budget_store, monkeypatch, caplog):
    monkeypatch.setattr(interceptor, "in_use", threading.Event())
    blocks._warn_that_nothing_is_metered.cache_clear()
    acme = budget_store.create_budget("acme")
    for _ in range(2):
        with charging(acme):
            pass
    blocks._warn_that_nothing_is_metered.cache_clear()
    with charging(acme), http_client():
        pass
    assert caplog.text.count("llm.instrument()") == 1
