"""Callers that wait on one handle go into one commit, and stay separate decisions."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from budgetstore import (
    BudgetExceededError,
    BudgetStore,
    BusyError,
    Decision,
    NotFoundError,
    StorageError,
)
from tests.concurrency.observing import commits, connected, in_line, locked
from tests.concurrency.racing import counters
from tests.support.waiting import PATIENCE, until, wait_until

REJECT_POISON = {
    "sqlite": "CREATE TRIGGER poison BEFORE INSERT ON budgetstore_holds "
    "WHEN instr(NEW.hold_id, 'poison') BEGIN SELECT RAISE(ABORT, 'poison'); END",
    "postgresql": "ALTER TABLE budgetstore_holds ADD CHECK (strpos(hold_id, 'poison') = 0)",
}


@pytest.fixture(params=["threads", "tasks"])
def together(request, budget_url, org, store_with_one_line, async_budget_store):
    """Consume (path, amount, request id) in this order, behind one call that has gone ahead."""
    store = store_with_one_line

    def consume(on, path, amount, request_id):
        return on.budget(path).consume({"cost": amount}, request_id=request_id)

    def in_threads(*calls):
        with ThreadPoolExecutor(len(calls)) as pool, locked(budget_url, "org"):
            futures = []
            for call in calls:
                futures.append(pool.submit(consume, store, *call))
                wait_until(lambda: in_line(store) == len(futures) - 1)
        return [future.exception() or future.result() for future in futures]

    async def in_tasks(*calls):
        work = (consume(async_budget_store, *call) for call in calls)
        return await asyncio.gather(*work, return_exceptions=True)

    if request.param == "threads":
        return lambda *calls: in_threads(("org", 0, "ahead"), *calls)[1:]
    return lambda *calls: asyncio.run(in_tasks(*calls))


def test_twenty_waiting_callers_make_one_commit(together, budget_url, org):
    before = commits(budget_url)
    decisions = together(*[("org", 1, str(n)) for n in range(20)])
    assert len({decision.commit_index for decision in decisions}) == 20
    assert commits(budget_url) == before + 1
    assert counters(org) == (20, 0)


def test_each_call_in_a_shared_commit_is_its_own_decision(together, org):
    first, refused, lost, repeated, last = together(
        ("org", 600, "a"),
        ("org", 600, "b"),
        ("org/misspelt", 1, "c"),
        ("org", 600, "a"),
        ("org", 400, "d"),
    )
    assert (first.replayed, repeated.replayed, last.replayed) == (False, True, False)
    assert repeated.commit_index == first.commit_index > 0
    assert (type(refused), refused.remaining) == (BudgetExceededError, 400)
    assert type(lost) is NotFoundError
    assert counters(org) == (1_000, 0)


def test_a_row_that_the_database_rejects_fails_only_its_caller(
    together, budget_url, budgetstore_db, org
):
    with connected(budget_url) as connection:
        connection.exec_driver_sql(REJECT_POISON[budgetstore_db])
        connection.commit()
    results = together(("org", 1, "a"), ("org", 10, "poison"), ("org", 100, "b"))
    assert [*map(type, results)] == [Decision, StorageError, Decision]
    assert counters(org) == (101, 0)


def test_every_caller_behind_a_lock_gets_a_busy_error_of_its_own(budget_url, org):
    with BudgetStore(budget_url, lock_timeout=0.2) as store, ThreadPoolExecutor(20) as pool:
        with locked(budget_url, "org"):
            futures = [pool.submit(store.budget("org").consume, {"cost": 1}) for _ in range(20)]
            errors = [future.exception() for future in futures]
        assert {*map(type, errors)} == {BusyError}
        assert len({*map(id, errors)}) == 20
    assert counters(org) == (0, 0)


@pytest.mark.anyio
async def test_one_callers_timeout_does_not_end_anothers_wait(async_store, budget_url, org):
    database = async_store._executor.context.database

    async def consume(time_left):
        database.lock_timeout = time_left  # stands for the time already spent in line
        return await async_store.budget("org").consume({"cost": 1})

    with locked(budget_url, "org"):
        early, late = asyncio.create_task(consume(0.2)), asyncio.create_task(consume(PATIENCE))
        with pytest.raises(BusyError):
            await early
    assert await late
    assert counters(org) == (1, 0)


@pytest.mark.anyio
async def test_cancelling_some_tasks_in_a_shared_commit_leaves_the_rest(
    async_store, budget_url, org
):
    with locked(budget_url, "org"):
        spend = async_store.budget("org").spend
        tasks = [asyncio.create_task(spend({"cost": 2**n})) for n in range(4)]
        await until(lambda: in_line(async_store) == 0)
        tasks[0].cancel()
        tasks[2].cancel()
        await asyncio.wait([tasks[0], tasks[2]])
    holds = await asyncio.gather(tasks[1], tasks[3])
    assert {hold.hold_id for hold in await async_store.holds()} == {hold.id for hold in holds}
    assert counters(org) == (0, 10)


@pytest.mark.anyio
async def test_callers_in_a_shared_commit_keep_their_own_actors(
    async_budget_store, budget_url, org
):
    store = async_budget_store
    actors, before = [None, "ann", None, "bob", "ann", None], commits(budget_url)
    handles = (store.acting(each, f"for {each}") if each else store for each in actors)
    calls = (handle.budget("org").consume({"cost": 1}) for handle in handles)
    indexes = [decision.commit_index for decision in await asyncio.gather(*calls)]
    assert commits(budget_url) == before + 1
    events = {event.commit_index: event for event in await store.events(among=indexes)}
    found = [(events[index].actor, events[index].reason) for index in indexes]
    assert found == [(each, each and f"for {each}") for each in actors]
