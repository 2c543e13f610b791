"""`budget.run`: cancellation wins over the deadline, which wins over the result."""

import asyncio
import inspect

import pytest

from budgetstore import (
    BudgetCancelledError,
    DeadlineExceededError,
    InvalidInputError,
    NotFoundError,
)
from tests.concurrency.racing import counters

pytestmark = pytest.mark.anyio
ENDINGS = [
    ({"cancel"}, BudgetCancelledError),
    ({"expire"}, DeadlineExceededError),
    ({"cancel", "expire"}, BudgetCancelledError),
]


@pytest.fixture
def job(async_store, org):
    return async_store.budget(org.child("agent", timeout=1_000).child("job").path)


@pytest.fixture
def end(org, budget_clock):
    """Ends `job` from above, and through another store."""

    def end(ways):
        if "cancel" in ways:
            org.cancel()
        if "expire" in ways:
            budget_clock.advance(1_000)

    return end


async def test_run_gives_the_works_result_or_its_error(job):
    async def fail():
        raise KeyError("mine")

    assert await job.run(asyncio.sleep(0, 7)) == 7
    with pytest.raises(KeyError, match="mine"):
        await job.run(fail())


@pytest.mark.parametrize(("ways", "error"), ENDINGS)
async def test_work_never_starts_on_a_finished_budget(job, end, ways, error):
    started = []

    async def work():
        started.append(True)

    end(ways)
    coroutine = work()
    with pytest.raises(error):
        await job.run(coroutine)
    assert not started
    assert inspect.getcoroutinestate(coroutine) == inspect.CORO_CLOSED


@pytest.mark.parametrize(("ways", "error"), ENDINGS)
async def test_an_ending_wins_over_a_result_that_is_ready_with_it(job, end, ways, error):
    async def work():
        end(ways)

    with pytest.raises(error):
        await job.run(work())


@pytest.mark.parametrize(("ways", "error"), ENDINGS)
async def test_an_ending_stops_the_work_and_its_holds_are_settled(job, org, end, ways, error):
    async def work():
        async with job.spend({"cost": 5}):
            end(ways)
            await asyncio.Future()

    with pytest.raises(error):
        await job.run(work(), poll_interval=0.01)
    assert counters(org) == (5, 0)


async def test_cancelling_run_cancels_the_work_and_waits_for_its_exit(job, org):
    async def work():
        async with job.spend({"cost": 5}):
            running.cancel()
            await asyncio.Future()

    running = asyncio.create_task(job.run(work()))
    with pytest.raises(asyncio.CancelledError):
        await running
    assert counters(org) == (5, 0)


async def test_cancelling_a_child_does_not_stop_its_parents_work(async_store, job):
    assert await async_store.budget("org").run(job.cancel())


async def test_run_needs_a_budget_that_exists_and_something_to_await(async_store, job):
    with pytest.raises(NotFoundError):
        await async_store.budget("misspelt").run(asyncio.sleep(0))
    with pytest.raises(InvalidInputError, match="awaitable"):
        await job.run(asyncio.sleep)
