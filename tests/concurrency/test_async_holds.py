"""Streams, failed settlements and handles that outlive the task that was admitted."""

import asyncio
from contextlib import aclosing

import anyio
import pytest

from budgetstore import AsyncBudgetStore, BusyError, InvalidInputError
from tests.concurrency.observing import in_line, locked
from tests.concurrency.racing import counters
from tests.support.waiting import until

pytestmark = pytest.mark.anyio
FIFTY = {"cost": 50}


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.mark.parametrize(("committed", "charged"), [(None, 50), (12, 12), (0, 0)])
async def test_a_cancelled_stream_is_not_free(async_store, org, committed, charged):
    streaming = asyncio.Event()

    async def stream():
        async with async_store.budget("org").spend(FIFTY) as hold:
            if committed is not None:
                await hold.commit({"cost": committed})
            streaming.set()
            await asyncio.Future()

    task = asyncio.create_task(stream())
    await streaming.wait()
    await cancel(task)
    assert counters(org) == (charged, 0)


async def test_an_unusable_actual_charges_a_reservation_in_full(async_store, org):
    with pytest.raises(InvalidInputError):
        async with async_store.budget("org").reserve(FIFTY) as hold:
            await hold.commit(None)
    assert counters(org) == (50, 0)


async def test_exit_repeats_a_commit_that_met_a_lock(budget_url, org):
    async with AsyncBudgetStore(budget_url, lock_timeout=0.2) as store:
        with pytest.raises(BusyError):
            async with store.budget("org").reserve(FIFTY) as hold:
                with locked(budget_url, "org"):
                    await hold.commit({"cost": 12})
    assert counters(org) == (12, 0)


async def test_a_settlement_that_cannot_be_written_says_what_is_owed(budget_url, org):
    async with AsyncBudgetStore(budget_url, lock_timeout=0.2) as store:
        hold = await store.budget("org").reserve(FIFTY)
        with locked(budget_url, "org"), pytest.raises(BusyError) as caught:
            async with hold:
                hold.report({"cost": 12})
    assert (caught.value.hold_id, caught.value.actual) == (hold.id, {"cost": 12})
    assert counters(org) == (12, 0)  # closing the store wrote it


async def test_the_loop_runs_on_while_a_call_waits_for_a_lock(async_store, budget_url, org):
    with locked(budget_url, "org"):
        waiting = asyncio.create_task(async_store.budget("org").consume(FIFTY))
        await until(lambda: in_line(async_store) == 0)
        for _ in range(20):
            assert await async_store.budget("org").remaining("cost") == 1_000
        assert not waiting.done()
    assert await waiting


async def test_a_timeout_ends_an_admissions_wait_for_a_lock(async_store, budget_url, org):
    with locked(budget_url, "org"), pytest.raises(TimeoutError):
        async with asyncio.timeout(0.05), async_store.budget("org").spend(FIFTY):
            pytest.fail("The body ran without a hold.")
    assert await async_store.holds() == []


async def test_a_cancelled_exit_outwaits_a_lock(async_store, budget_url, org):
    hold, scope = await async_store.budget("org").spend(FIFTY), anyio.CancelScope()

    async def leave():
        with scope:
            async with hold:
                hold.report({"cost": 12})

    with locked(budget_url, "org"):
        task = asyncio.create_task(leave())
        await until(lambda: in_line(async_store) == 0)
        scope.cancel()
        await async_store.budget("org").snapshot()
        assert not task.done()
    await task
    assert counters(org) == (12, 0)


async def chunks(hold):
    async with hold:
        for sent in (1, 2, 3):
            hold.report({"cost": sent})
            yield sent


@pytest.mark.parametrize("read", [1, 3])
async def test_a_generator_in_another_task_settles_what_it_sent(async_store, org, read):
    async def respond(hold):
        async with aclosing(chunks(hold)) as body:
            async for sent in body:
                if sent == read < 3:
                    break

    hold = await asyncio.create_task(async_store.budget("org").spend(FIFTY))
    assert counters(org) == (0, 50)
    await asyncio.create_task(respond(hold))
    assert counters(org) == (read, 0)


async def test_cancelling_the_stores_own_task_first_still_cancels_the_caller(async_store, org):
    for turns in range(5):
        others = asyncio.all_tasks()
        caller = asyncio.create_task(async_store.budget("org").spend(FIFTY))
        await asyncio.sleep(0)
        for task in asyncio.all_tasks() - others - {caller}:
            task.cancel()
        for _ in range(turns):
            await asyncio.sleep(0)
        await cancel(caller)
    assert counters(org) == (0, 0)
