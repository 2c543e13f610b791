"""On PostgreSQL a lock on one account is no concern of any other."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from budgetstore import BudgetStore, BusyError, Grant
from budgetstore.storage.connections.pool import POOL_SIZE
from tests.concurrency.observing import connected, in_line, locked
from tests.concurrency.racing import admitted, counters, warm_tree
from tests.support.waiting import PATIENCE, until, wait_until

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


def test_a_step_on_a_hold_waits_for_the_tree_that_its_id_does_not_name(store, budget_url, org):
    on_grant = store.spend(Grant("api"), "call", exposure=3, budget=org)
    on_budget = store.create_budget("ann").spend({"cost": 4}, also=[org])
    with BudgetStore(budget_url, lock_timeout=0.05) as hasty, locked(budget_url, "org"):
        for hold, actual in [(on_grant, 2), (on_budget, COST)]:
            with pytest.raises(BusyError):
                hasty.reconcile(hold.id, actual)
    assert counters(org) == (0, 7)


def test_of_two_guarded_writes_that_queue_for_one_account_only_the_first_lands(
    store, budget_url, org
):
    """Both pass the guard as of their own start, as the lock's holder changes nothing."""
    queued = text(
        "SELECT count(*) FROM pg_stat_activity "
        "WHERE datname = current_database() AND wait_event_type = 'Lock'"
    )
    with (
        BudgetStore(budget_url, lock_timeout=PATIENCE) as other,
        connected(budget_url) as watcher,
        ThreadPoolExecutor(2) as pool,
    ):
        watcher.execution_options(isolation_level="AUTOCOMMIT")
        for each in (store, other):
            warm_tree(each, "org", 0)
        with locked(budget_url, "org"):
            calls = [
                pool.submit(admitted, each.budget("org").consume, {"cost": 600})
                for each in (store, other)
            ]
            wait_until(lambda: watcher.scalar(queued) == 2)
    assert sum(bool(call.result()) for call in calls) == 1
    assert counters(org) == (600, 0)
