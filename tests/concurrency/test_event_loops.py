"""One async store under several event loops, and under a loop that shuts down."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from budgetstore import AsyncBudgetStore, Grant
from budgetstore.storage.connections.pool import POOL_SIZE
from tests.concurrency.racing import counters
from tests.support.waiting import PATIENCE

CROWD = POOL_SIZE + 4
ON_POSTGRES = pytest.mark.budgetstore_db("postgresql")


@pytest.fixture(
    params=["psycopg", pytest.param("asyncpg", marks=ON_POSTGRES)], ids=["default", "asyncpg"]
)
def shared(request, budget_url):
    store = AsyncBudgetStore(
        budget_url.replace("+psycopg", f"+{request.param}"), lock_timeout=PATIENCE
    )
    yield store
    asyncio.run(store.close())


async def crowd(store):
    """More calls at once than there are connections, so that some have to wait for one."""
    budget = store.budget("org")
    await asyncio.gather(
        *(budget.consume({"cost": 1}) for _ in range(CROWD)),
        *(store.usage(Grant("api")) for _ in range(CROWD)),
    )


def test_a_store_serves_one_loop_after_another(shared, org):
    for _ in range(3):
        asyncio.run(crowd(shared))
    assert counters(org) == (3 * CROWD, 0)


def test_a_store_serves_loops_in_two_threads_at_once(shared, org):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(asyncio.run, [crowd(shared), crowd(shared)]))
    assert counters(org) == (2 * CROWD, 0)


def test_holds_in_tasks_and_generators_are_settled_when_the_loop_shuts_down(
    async_budget_store, org
):
    budget, abandoned = async_budget_store.budget("org"), []

    async def stream():
        async with budget.spend({"cost": 50}) as hold:
            hold.report({"cost": 1})
            yield

    async def job(started):
        async with budget.spend({"cost": 10}):
            started.set()
            await asyncio.Future()

    async def main():
        started, body = asyncio.Event(), stream()
        abandoned.extend([body, asyncio.create_task(job(started))])
        await anext(body)
        await started.wait()

    asyncio.run(main())
    assert counters(org) == (11, 0)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="Eager tasks came with Python 3.12.")
def test_a_loop_may_start_its_tasks_eagerly(async_budget_store, org):
    async def main():
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
        await crowd(async_budget_store)

    asyncio.run(main())
    assert counters(org) == (CROWD, 0)
