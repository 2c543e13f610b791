"""A busy machine pauses a worker in the middle of a call, for longer than the store's timeouts."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from anyio.from_thread import start_blocking_portal
from sqlalchemy import create_engine, event

from budgetstore import BudgetStore, Grant
from budgetstore.operations.retention import pruning
from budgetstore.storage import database
from budgetstore.storage.connections import watchdog
from budgetstore.storage.postgres.transaction import PostgresTransaction
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.work import unit
from tests.integration.drivers import POSTGRES, Application, bare
from tests.support.processes import CONTEXT
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.budgetstore_db("postgresql")


def test_a_call_that_the_server_ended_for_idling_is_made_again(
    budget_url, budget_store, monkeypatch
):
    """Every case waits at once, since the server's five seconds cannot be shortened."""
    monkeypatch.setattr(unit, "GUARDED_TRIES", 0)  # so each call reads and writes under the lock
    # A real pause stops the watchdog too. Left running, it would race the server to end the call.
    monkeypatch.setattr(watchdog, "cut", lambda _: None)

    pauses = {}  # for each store's database, the step before which it has yet to pause

    def pausing(step):
        original = getattr(Transaction, step)

        def paused(tx, *arguments):
            if pauses.get(tx.database) == step:
                del pauses[tx.database]
                time.sleep(5.3)
            return original(tx, *arguments)

        return paused

    def pause_before(step, driver):
        grant = Grant(f"{step} {driver}")
        with start_blocking_portal() as portal, Application(driver, budget_url, portal) as app:
            store = app.store(app.engine())
            pauses[bare(store)._executor.context.database] = step
            decision = store.authorize(grant, "r", exposure=1)
        return decision.replayed, budget_store.usage(grant).exposed

    steps = ("fetch_write", "commit")
    for step in steps:
        monkeypatch.setattr(Transaction, step, pausing(step))
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(pause_before, step, driver) for step in steps for driver in POSTGRES]
    assert ([call.result() for call in calls], pauses) == ([(False, 1)] * 8, {})


@pytest.mark.parametrize("step", ["fetch", "commit"])
@pytest.mark.parametrize("operation", ["prune", "erase"])
def test_a_batch_that_the_server_ended_for_idling_is_made_again(
    budget_url, budget_store, budget_clock, monkeypatch, operation, step
):
    budget_store.create_budget("org").consume({"cost": 7})
    budget_clock.advance(1)
    monkeypatch.setattr(database, "SHORTEST_NETWORK_TIMEOUT", 1)  # an operation's idle timeout
    monkeypatch.setattr(watchdog, "cut", lambda _: None)
    pruning.start_checking_digests(budget_store._executor)  # so that the first write is a batch
    original, pauses = getattr(PostgresTransaction, step), [1.3]

    def paused(tx, *arguments):
        if pauses and tx.intent is Intent.WRITE:
            time.sleep(pauses.pop())
        return original(tx, *arguments)

    monkeypatch.setattr(PostgresTransaction, step, paused)
    with BudgetStore(budget_url, clock=budget_clock, lock_timeout=0) as store:
        if operation == "prune":
            assert store.prune(budget_clock()).holds == 1
        else:
            store.budget("org").erase(request_id="forget")
    assert pauses == []
    assert [hold for hold in budget_store.holds() if hold.budget == "org"] == []
    assert budget_store.verify().problems == []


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
