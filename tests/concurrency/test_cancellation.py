"""A task cancelled at every await in turn, in each way that tasks get cancelled."""

import asyncio
import gc
from collections.abc import Coroutine
from itertools import count

import anyio
import pytest

from budgetstore import AsyncBudgetStore, Grant
from tests.concurrency.observing import assert_no_open_transaction, connected
from tests.concurrency.racing import counters
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.anyio


class Watched(Coroutine):
    """A task's coroutine, which reports each time that it suspends."""

    def __init__(self, coroutine, suspended):
        self._coroutine, self._suspended = coroutine, suspended

    def send(self, value):
        return self._suspended(self._coroutine.send(value))

    def throw(self, *error):
        return self._suspended(self._coroutine.throw(*error))

    def __await__(self):
        raise NotImplementedError

    def __getattr__(self, name):
        return getattr(self._coroutine, name)


async def cancelled_at(point, way, work):
    """Run `work`, and cancel at the numbered suspension of it or of any task that it starts.

    Returns whether the work lasted that long.
    """
    loop, scope, tasks, suspensions = asyncio.get_running_loop(), anyio.CancelScope(), [], 0

    def cancel():
        if way == "anyio scope":
            scope.cancel()
        for task in {"all tasks": tasks, "anyio scope": []}.get(way, tasks[:1]):
            task.cancel()

    def suspended(future):
        nonlocal suspensions
        if suspensions == point or (way == "again and again" and point < suspensions < point + 20):
            loop.call_soon(cancel)
        suspensions += 1
        return future

    def make_task(loop, coroutine, **options):
        tasks.append(asyncio.Task(Watched(coroutine, suspended), loop=loop, **options))
        return tasks[-1]

    async def scoped():
        with scope:
            await work()

    loop.set_task_factory(make_task)
    try:
        caller = loop.create_task(scoped())
        await asyncio.wait([caller], timeout=PATIENCE)
    finally:
        loop.set_task_factory(None)
    assert caller.cancelled() or caller.result() is None
    _, left_running = await asyncio.wait(tasks, timeout=PATIENCE)
    assert not left_running
    return suspensions > point


async def spend_and_report(store, request_id, owed):
    async with store.spend(Grant("api"), request_id, exposure=5, budget="org") as hold:
        hold.report(2)
        owed.append(2)
        await asyncio.sleep(0)


async def reserve_and_commit(store, request_id, owed):
    async with store.budget("org").reserve({"cost": 5}, request_id=request_id) as hold:
        await store.budget("org").snapshot()
        owed.append(3)
        await hold.commit({"cost": 3})


@pytest.mark.parametrize("way", ["asyncio", "again and again", "anyio scope", "all tasks"])
@pytest.mark.parametrize("work", [spend_and_report, reserve_and_commit])
async def test_no_cancellation_leaves_a_hold_or_a_transaction_open(
    async_store, budget_store, budget_url, org, work, way
):
    owed = []
    with connected(budget_url) as connection:
        for point in count():
            await work(async_store, f"warm-{point}", owed)
            cut = await cancelled_at(point, way, lambda: work(async_store, str(point), owed))  # noqa: B023
            assert counters(org) == (sum(owed), 0), point
            assert_no_open_transaction(connection)
            if not cut:
                break
    assert point >= 4
    assert budget_store.verify().problems == []


@pytest.mark.parametrize("way", ["asyncio", "all tasks"])
async def test_a_cancelled_first_call_leaves_the_store_usable(budget_url, org, way):
    owed = []
    with connected(budget_url) as connection:
        for point in count():
            async with AsyncBudgetStore(budget_url, lock_timeout=PATIENCE) as store:
                cut = await cancelled_at(
                    point,
                    way,
                    lambda: spend_and_report(store, str(point), owed),  # noqa: B023
                )
                gc.collect()  # older SQLAlchemy leaves a half-opened connection to the collector
                assert_no_open_transaction(connection)
                assert await store.budget("org").remaining("cost") == 1_000 - sum(owed), point
            if not cut:
                break
    assert counters(org) == (sum(owed), 0)
