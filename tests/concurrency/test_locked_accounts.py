"""On PostgreSQL a lock on one account is no concern of any other."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from budgetstore import Grant
from budgetstore.storage.engines import POOL_SIZE
from tests.concurrency.observing import in_line, locked
from tests.concurrency.racing import counters
from tests.support.waiting import until, wait_until

pytestmark = pytest.mark.budgetstore_db("postgresql")
COST = {"cost": 1}


@pytest.fixture
def stuck(budget_store):
    return [budget_store.create_budget(f"stuck-{n}").path for n in range(POOL_SIZE * 2)]


def test_more_locked_trees_than_connections_hold_up_no_other_thread(store, budget_url, org, stuck):
    with ThreadPoolExecutor(len(stuck)) as pool, locked(budget_url, *stuck):
        waiting = [pool.submit(store.budget(path).consume, COST) for path in stuck]
        wait_until(lambda: all(future.running() for future in waiting))
        for n in range(10):
            store.budget("org").consume(COST)
            assert store.authorize(Grant("api"), str(n))
        assert counters(store.budget("org")) == (10, 0)
        assert not any(future.done() for future in waiting)
    assert all(future.result() for future in waiting)


@pytest.mark.anyio
async def test_more_locked_trees_than_connections_hold_up_no_other_task(
    async_store, budget_url, org, stuck
):
    with locked(budget_url, *stuck):
        waiting = [asyncio.create_task(async_store.budget(path).consume(COST)) for path in stuck]
        await until(lambda: in_line(async_store) == 0)
        for _ in range(10):
            await async_store.budget("org").consume(COST)
        assert not any(task.done() for task in waiting)
    assert all(await asyncio.gather(*waiting))
    assert counters(org) == (10, 0)


def test_a_call_that_waits_for_one_of_its_trees_leaves_the_other_usable(store, budget_url):
    first, _, last = (store.create_budget(name) for name in "abc")
    with ThreadPoolExecutor(2) as pool, locked(budget_url, "b"):
        waiting = [pool.submit(free.consume, COST, also=["b"]) for free in (first, last)]
        wait_until(lambda: all(future.running() for future in waiting))
        for _ in range(3):
            assert first.consume(COST)
            assert last.consume(COST)
        assert not any(future.done() for future in waiting)
    assert all(future.result() for future in waiting)
    assert counters(first) == counters(last) == (4, 0)
