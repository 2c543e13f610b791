"""A busy machine pauses a worker in the middle of a call, for longer than the store's timeouts."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from anyio.from_thread import start_blocking_portal
from sqlalchemy import create_engine, event

from budgetstore import BudgetStore, Grant
from budgetstore.storage import database
from budgetstore.work import unit
from tests.integration.drivers import POSTGRES, Application, sync_engine
from tests.support.processes import CONTEXT
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.budgetstore_db("postgresql")


def test_a_call_that_the_server_ended_for_idling_is_made_again(
    budget_url, budget_store, monkeypatch
):
    """Every case waits at once, since the server's five seconds cannot be shortened."""
    monkeypatch.setattr(unit, "GUARDED_TRIES", 0)  # so each call reads and writes under the lock

    def pause_before(step, driver):
        name, pauses = f"{step} {driver}", []
        with start_blocking_portal() as portal, Application(driver, budget_url, portal) as app:
            engine = app.engine()

            def pause(connection, cursor=None, statement="COMMIT", *_):
                if step in statement and not pauses:
                    pauses.append(step)
                    time.sleep(5.3)

            event.listen(sync_engine(engine), "before_cursor_execute", pause)
            event.listen(sync_engine(engine), "commit", pause)
            decision = app.store(engine).authorize(Grant(name), "r", exposure=1)
        return pauses == [step], decision.replayed, budget_store.usage(Grant(name)).exposed

    cases = [(step, driver) for step in ("budgetstore_write", "COMMIT") for driver in POSTGRES]
    with ThreadPoolExecutor(len(cases)) as pool:
        assert [*pool.map(pause_before, *zip(*cases, strict=True))] == [(True, False, 1)] * 8


def read_with_a_stop(url, stopping):
    database.SHORTEST_NETWORK_TIMEOUT = 0.5
    engine, connections = create_engine(url), []
    event.listen(engine, "connect", lambda each, _: connections.append(each))

    @event.listens_for(engine, "before_cursor_execute")
    def stop(connection, cursor, statement, *_):
        if "budgetstore_read" in statement and len(connections) == 1:
            stopping.set()
            os.kill(os.getpid(), signal.SIGSTOP)
            time.sleep(0.15)  # in which the watchdog wakes

    with BudgetStore(engine, lock_timeout=0) as store:
        store.usage(Grant("api"))
    assert len(connections) == 1


def test_time_in_which_the_whole_process_stood_still_is_not_taken_for_silence(budget_url):
    stopping = CONTEXT.Event()
    worker = CONTEXT.Process(target=read_with_a_stop, args=(budget_url, stopping))
    worker.start()
    try:
        assert stopping.wait(PATIENCE)
        time.sleep(1.2)
        os.kill(worker.pid, signal.SIGCONT)
        worker.join(PATIENCE)
        assert worker.exitcode == 0
    finally:
        worker.kill()
        worker.join()
