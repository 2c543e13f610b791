"""The locks and timers behave alike under threads and under asyncio."""

import asyncio
from contextvars import ContextVar, copy_context

import pytest
from sqlalchemy.util import greenlet_spawn

from budgetstore.work.waiting.tasks import Tasks
from budgetstore.work.waiting.threads import Threads
from tests.support.waiting import PATIENCE

tenant = ContextVar("tenant")


@pytest.fixture(params=[Threads, Tasks])
def runtime(request):
    return request.param()


def run(runtime, work):
    if runtime.is_async:
        return asyncio.run(greenlet_spawn(work))
    return copy_context().run(work)


def wait_until_ended(runtime, timer):
    for _ in range(int(PATIENCE * 100)):
        if not timer.is_alive():
            return
        runtime.sleep(0.01)
    pytest.fail("The timer never ended.")


def test_a_timer_ticks_in_its_starters_context_until_a_tick_returns_none(runtime):
    delays, seen = [None, 0.001, 0.001], []

    def tick():
        seen.append(tenant.get())
        return delays.pop()

    def work():
        tenant.set("acme")
        wait_until_ended(runtime, runtime.start_timer("test", 0, tick))

    run(runtime, work)
    assert seen == ["acme"] * 3


def test_stopping_a_timer_does_not_wait_out_its_delay(runtime):
    ticks = []

    def work():
        timer = runtime.start_timer("test", 10**6, lambda: ticks.append(None))
        timer.stop()
        return timer.is_alive()

    assert (run(runtime, work), ticks) == (False, [])


def test_a_caller_who_times_out_on_a_lock_cannot_release_it(runtime):
    seen = []

    def work():
        lock = runtime.new_lock()

        def rival():
            seen.append(lock.acquire(timeout=0.01))
            try:
                lock.release()
                seen.append("released")
            except RuntimeError:
                seen.append("refused")

        assert lock.acquire(timeout=-1)
        wait_until_ended(runtime, runtime.start_timer("test", 0, rival))
        lock.release()
        wait_until_ended(runtime, runtime.start_timer("test", 0, rival))

    run(runtime, work)
    assert seen == [False, "refused", True, "released"]


def test_a_timer_can_be_stopped_from_another_event_loop():
    runtime, first = Tasks(), asyncio.new_event_loop()
    try:
        timer = first.run_until_complete(greenlet_spawn(runtime.start_timer, "test", 10**6, print))
        [task] = asyncio.all_tasks(first)
        run(runtime, timer.stop)
        first.run_until_complete(asyncio.wait([task], timeout=PATIENCE))
        assert task.cancelled()
    finally:
        first.close()
