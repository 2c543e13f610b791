"""Leases raced to a cap by threads, tasks and processes, some of which are stopped."""

import asyncio
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import anyio
import pytest
from sqlalchemy import create_engine, event
from sqlalchemy.exc import OperationalError

from budgetstore import (
    BudgetExceededError,
    BudgetStore,
    BudgetStoreError,
    TransactionError,
)
from tests.support.processes import CONTEXT, run_in_processes
from tests.support.waiting import PATIENCE, wait_until

CAP, BLOCK = 3_001, 100


@pytest.fixture
def org(budget_store):
    yield budget_store.create_budget("org", limits={"cost": CAP})
    assert budget_store.verify().problems == []


def figures(budget):
    cost = budget.snapshot().resources["cost"]
    return cost.consumed, cost.reserved


def spend_until_refused(lease):
    spent = 0
    with suppress(BudgetExceededError):
        while True:
            with lease.spend({"cost": 5}) as hold:
                hold.commit({"cost": 2})
            spent += 2
    with suppress(BudgetExceededError):
        while True:
            lease.consume({"cost": 1})
            spent += 1
    return spent


def test_threads_share_a_lease_to_the_last_unit(org, request):
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-5)
    with org.lease({"cost": BLOCK}) as lease, ThreadPoolExecutor(8) as pool:
        spent = sum(pool.map(spend_until_refused, [lease] * 8))
    assert spent == CAP and figures(org) == (CAP, 0)
    assert "budgetstore-lease" not in {thread.name for thread in threading.enumerate()}


@pytest.mark.anyio
async def test_tasks_share_a_lease_while_some_are_cancelled(org, async_budget_store):
    spent = 0

    async def work(lease, rival):
        nonlocal spent
        with suppress(BudgetExceededError):
            while True:
                async with lease.spend({"cost": 1}):
                    spent += 1
                    if rival is not None and spent > 500:
                        rival.cancel()
                    await asyncio.sleep(0)

    async with async_budget_store.budget("org").lease({"cost": BLOCK}) as lease:
        victims = [asyncio.create_task(work(lease, None)) for _ in range(8)]
        await asyncio.gather(*(work(lease, victim) for victim in victims))
    assert all(victim.cancelled() for victim in victims)
    assert spent == CAP and figures(org) == (CAP, 0)
    assert "budgetstore-lease" not in {task.get_name() for task in asyncio.all_tasks()}


@pytest.mark.anyio
async def test_a_cancelled_scope_still_settles_the_block(org, async_budget_store):
    with anyio.CancelScope() as scope:
        async with async_budget_store.budget("org").lease({"cost": BLOCK}) as lease:
            await lease.consume({"cost": 3})
            scope.cancel()
            await asyncio.sleep(PATIENCE)
    assert figures(org) == (3, 0)


def race(_, url):
    with BudgetStore(url) as store, store.budget("org").lease({"cost": BLOCK}) as lease:
        return spend_until_refused(lease)


def die_after(units, url):
    with BudgetStore(url) as store, store.budget("org").lease({"cost": BLOCK}) as lease:
        for _ in range(units):
            lease.consume({"cost": 1})
        os.kill(os.getpid(), signal.SIGKILL)


def test_processes_never_pass_the_cap_and_a_crash_costs_only_its_block(org, budget_url):
    lifetimes = [1, BLOCK + 30]
    doomed = [CONTEXT.Process(target=die_after, args=(n, budget_url)) for n in lifetimes]
    for process in doomed:
        process.start()
    wait_until(lambda: sum(figures(org)) >= 3 * BLOCK)
    spent = sum(run_in_processes(race, 3, budget_url))
    for process in doomed:
        process.join(PATIENCE)
    assert [process.exitcode for process in doomed] == [-signal.SIGKILL] * 2
    assert figures(org) == (spent + BLOCK, 2 * BLOCK)
    later = datetime.now(UTC) + timedelta(seconds=60)
    with BudgetStore(budget_url, clock=lambda: later) as store:
        assert store.reap_expired() == 2
    assert spent + 3 * BLOCK == CAP and figures(org) == (CAP, 0)


def fork_and_spend(_, url):
    with BudgetStore(url) as store, store.budget("org").lease({"cost": BLOCK}) as lease:
        lease.consume({"cost": 1})
        inherited = lease.spend({"cost": 4})
        if (child := os.fork()) == 0:
            try:
                lease.consume({"cost": BLOCK - 10})
                inherited.release()
                lease.close()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        between = figures(store.budget("org"))
        inherited.commit_all()
        lease.consume({"cost": 20})
    return between


def test_a_forked_child_takes_its_own_block(org, budget_url):
    assert run_in_processes(fork_and_spend, 1, budget_url) == [(BLOCK - 10, BLOCK)]
    assert figures(org) == (BLOCK + 15, 0)


def test_a_settlement_that_fails_is_finished_by_the_timer(org, budget_url, budget_clock):
    engine, down = create_engine(budget_url), threading.Event()

    @event.listens_for(engine, "before_cursor_execute")
    def refuse(*_):
        if down.is_set():
            raise OperationalError("", {}, engine.dialect.dbapi.OperationalError("down"))

    with BudgetStore(engine, clock=budget_clock, lock_timeout=0.05) as store:
        lease = store.budget("org").lease({"cost": BLOCK}, ttl=0.04)
        lease.consume({"cost": 7})
        down.set()
        with pytest.raises(BudgetStoreError):
            lease.close()
        assert figures(org) == (0, BLOCK)
        down.clear()
        wait_until(lambda: figures(org) == (7, 0))
        lease.close()
    engine.dispose()


def test_a_lease_cannot_join_a_transaction(org, budget_store):
    with budget_store.engine.begin() as connection, pytest.raises(TransactionError):
        budget_store.using(connection).budget("org").lease({"cost": 1})
