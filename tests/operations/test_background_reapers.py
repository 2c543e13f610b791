import asyncio
import threading
from contextlib import ExitStack
from time import monotonic, sleep

import pytest

from budgetstore import Authorize, BudgetStore, Grant, InvalidInputError, TransactionError
from tests.operations.history import DAY, GRANT


def eventually(condition):
    deadline = monotonic() + 60
    while not condition():
        assert monotonic() < deadline
        sleep(0.005)


def reaper_threads():
    return [thread for thread in threading.enumerate() if thread.name == "budgetstore-reaper"]


def test_a_reaper_closes_each_hold_once_it_expires(store, budget_clock):
    first, second = (store.spend(GRANT, str(ttl), ttl=ttl).id for ttl in (10, 20))
    with store.reaper(every=0.01):
        budget_clock.advance(10)
        eventually(lambda: store.hold(first).reaped)
        assert not store.hold(second).reaped
        budget_clock.advance(10)
        eventually(lambda: store.hold(second).reaped)
    assert (store.usage(GRANT).realized, reaper_threads()) == (20, [])


def test_a_reaper_sweeps_at_once_and_stops_without_waiting_out_its_interval(store):
    hold = store.spend(GRANT, "r", ttl=0)
    with store.reaper(DAY):
        eventually(lambda: store.hold(hold.id).reaped)
        assert len(reaper_threads()) == 1
    assert reaper_threads() == []


def test_start_and_stop_may_be_repeated(store):
    reaper = store.reaper()
    for _ in range(2):
        reaper.start()
        reaper.start()
        assert len(reaper_threads()) == 1
        reaper.stop()
        reaper.stop()
        assert reaper_threads() == []


def test_several_reapers_charge_each_hold_once(store, budget_url):
    store.apply([Authorize(Grant(f"g{n % 3}"), str(n), exposure=1, ttl=1) for n in range(250)])
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(stack.enter_context(BudgetStore(budget_url)).reaper(0.01))
        eventually(lambda: not store.holds(disposition="open", limit=1))
    assert sum(usage.realized for usage in store.usages()) == 250
    assert len(store.events(kind="reconcile")) == 250
    assert store.verify().ok


def test_a_reaper_logs_a_failure_and_carries_on(empty_url, caplog):
    with BudgetStore(empty_url) as store, store.reaper(0.01):
        eventually(lambda: "reaping failed" in caplog.text)
        store.migrate()
        hold = store.spend(GRANT, "r", ttl=0)
        eventually(lambda: store.hold(hold.id).reaped)


@pytest.mark.parametrize("every", [0, -1, None, "5", float("nan"), 10**11])
def test_a_bad_interval_is_named(store, every):
    with pytest.raises(InvalidInputError) as raised:
        store.reaper(every)
    assert raised.value.argument == "every"


def test_a_reaper_cannot_join_a_transaction(store):
    with store.engine.connect() as connection, pytest.raises(TransactionError):
        store.using(connection).reaper()


@pytest.mark.anyio
async def test_an_async_reaper_reaps_and_leaves_no_task(store, async_budget_store, budget_clock):
    before = asyncio.all_tasks()
    async with async_budget_store.reaper(0.01):
        for request_id in "ab":
            hold = await async_budget_store.spend(GRANT, request_id, ttl=10)
            budget_clock.advance(10)
            await asyncio.to_thread(eventually, lambda hold=hold: store.hold(hold.id).reaped)
    assert asyncio.all_tasks() <= before


@pytest.mark.anyio
async def test_an_async_reaper_stopped_at_any_moment_leaves_sound_books(store, async_budget_store):
    for turns in range(0, 40, 4):
        store.authorize(GRANT, str(turns), ttl=0)
        async with async_budget_store.reaper():
            for _ in range(turns):
                await asyncio.sleep(0)
    await async_budget_store.reap_expired()
    assert store.usage(GRANT).realized == 100
    assert store.verify().ok
