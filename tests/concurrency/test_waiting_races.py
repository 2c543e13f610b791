"""With `wait=`, a Concurrent limit is a semaphore across processes."""

import asyncio
import time

import pytest
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from budgetstore import BudgetStore, Concurrent, TransactionError
from tests.support.processes import CONTEXT, run_in_processes
from tests.support.waiting import PATIENCE

SLOTS, WORKERS, TURNS = 2, 6, 4


def take_turns(index, url, inside):
    most = 0
    with BudgetStore(create_engine(url), lock_timeout=PATIENCE) as store:
        for _ in range(TURNS):
            with store.budget("jobs").spend({"runs": 1}, wait=PATIENCE):
                with inside.get_lock():
                    inside.value += 1
                    most = max(most, inside.value)
                time.sleep(0.02)
                with inside.get_lock():
                    inside.value -= 1
    return most


def test_processes_take_turns_and_none_is_refused(budget_store, budget_url):
    budget_store.create_budget("jobs", limits={"runs": Concurrent(SLOTS)})

    most = run_in_processes(take_turns, WORKERS, budget_url, CONTEXT.Value("i", 0))

    assert max(most) <= SLOTS
    assert len(budget_store.holds(disposition="reconciled")) == WORKERS * TURNS
    assert all(event.allowed for event in budget_store.events())


@pytest.mark.anyio
async def test_a_cancelled_waiter_leaves_nothing(async_budget_store):
    jobs = await async_budget_store.create_budget("jobs", limits={"runs": Concurrent(1)})
    first = await jobs.spend({"runs": 1})
    before = await async_budget_store.events()

    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.1):
            await jobs.spend({"runs": 1}, wait=PATIENCE)

    assert await async_budget_store.events() == before
    await first.release()


def test_a_joined_call_cannot_wait(budget_store):
    budget_store.create_budget("jobs")
    with Session(budget_store.engine) as session:
        jobs = budget_store.using(session).budget("jobs")
        with pytest.raises(TransactionError, match="keep your locks while it waits"):
            jobs.reserve({"runs": 1}, wait=1)
