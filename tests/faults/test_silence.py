"""A peer that acknowledges and never answers, and a client that stops while it holds a lock."""

import asyncio
import os
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from anyio.from_thread import start_blocking_portal
from sqlalchemy import create_engine, event

from budgetstore import (
    AsyncBudgetStore,
    Authorize,
    BudgetStore,
    DeadlineExceededError,
    Grant,
    OutcomeUnknownError,
    StorageError,
)
from budgetstore.storage import database
from budgetstore.storage.connections import watchdog
from budgetstore.work import executor
from tests.faults.client import OUTAGES
from tests.integration.drivers import POSTGRES, Application
from tests.support.processes import CONTEXT
from tests.support.proxy import CommitProxy
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.budgetstore_db("postgresql")
GRANT = Grant("api", max_total_cost=100)
COST = {"cost": 1}
SLOW_WRITE = """
CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN PERFORM pg_sleep(1.3); RETURN NULL; END $$;
CREATE TRIGGER dawdle AFTER INSERT ON budgetstore_events EXECUTE FUNCTION dawdle()
"""


@pytest.fixture
def proxy(budget_url):
    with CommitProxy(budget_url) as proxy:
        yield proxy


def test_every_call_ends_though_the_server_never_answers(proxy, budget_url, budget_store):
    """All drivers wait at once, since nothing can make the wait itself short."""

    def failure_of(call):
        with pytest.raises(OUTAGES) as caught:
            call()
        return caught.value

    budget_store.create_budget("org")
    with start_blocking_portal() as portal, Application("psycopg", proxy.url, portal) as outer:
        calls, budgets = [], []
        for driver in POSTGRES:
            app = outer.enter_context(Application(driver, proxy.url, portal))
            writer, reader, cold = (app.store(app.engine(), lock_timeout=2) for _ in range(3))
            session = app.session(app.engine())
            joined = writer.using(session)
            budgets.append(budget := writer.budget("org"))
            budget.consume(COST), reader.check(), joined.check()
            calls += [lambda b=budget: b.consume(COST)] * 3
            calls += [
                reader.events,
                cold.check,
                lambda j=joined: j.authorize(GRANT, "r", exposure=1),
            ]
        outer.callback(proxy.restore)
        proxy.go_silent()
        started = time.monotonic()
        with ThreadPoolExecutor(len(calls)) as pool:
            failures = list(pool.map(failure_of, calls))
        assert time.monotonic() - started < 15  # 6 or so on an idle machine, and once for ever
        assert all("no answer" in str(each) for each in failures[3::6] + failures[5::6]), failures
        proxy.restore()
        assert all(budget.consume(COST) for budget in budgets)
    assert budget_store.budget("org").snapshot().resources["cost"].consumed == 8


@pytest.mark.anyio
async def test_a_deadline_stops_the_work_without_the_database(proxy, budget_store, budget_clock):
    budget_store.create_budget("job", timeout=1_000)

    async def work():
        proxy.go_silent()
        await asyncio.sleep(0.05)  # by when a poll is hanging
        budget_clock.advance(1_000)
        await asyncio.Future()

    async with AsyncBudgetStore(proxy.url, clock=budget_clock, lock_timeout=PATIENCE) as store:
        with pytest.raises(DeadlineExceededError):
            await asyncio.wait_for(store.budget("job").run(work(), poll_interval=0.01), 20)
        proxy.restore()


def stop_before_committing(url, call):
    engine = create_engine(url)
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("SELECT 1"))
    event.listen(engine, "commit", lambda _: os.kill(os.getpid(), signal.SIGSTOP))
    store = BudgetStore(engine, lock_timeout=1)
    store.claim("stopped") if call == "claim" else store.authorize(GRANT, "stopped", exposure=1)


@pytest.mark.parametrize("call", ["authorize", "claim"])
def test_the_server_frees_the_locks_of_a_stopped_worker(budget_url, call):
    stopped = CONTEXT.Process(target=stop_before_committing, args=(budget_url, call))
    stopped.start()
    try:
        holding = "SELECT count(*) FROM pg_locks WHERE relation = 'budgetstore_fence'::regclass"
        with BudgetStore(budget_url, lock_timeout=20) as store, store.engine.connect() as watcher:
            while not watcher.exec_driver_sql(holding).scalar():
                time.sleep(0.005)
            time.sleep(0.1)
            assert store.claim("rescuer", force=True).epoch == 2
            assert store.authorize(GRANT, "next", exposure=5).usage.exposed == 5
    finally:
        stopped.kill()
        stopped.join()


@pytest.mark.parametrize("listing", ["events", "holds", "spending"])
def test_a_listing_gets_past_a_connection_that_falls_silent_under_it(
    proxy, budget_store, monkeypatch, listing
):
    monkeypatch.setattr(database, "SHORTEST_NETWORK_TIMEOUT", 1)
    monkeypatch.setattr(executor, "_TIMES_ALLOWED", {})  # or a report would be given longer
    budget_store.authorize(GRANT, "r", exposure=1)
    with BudgetStore(silent_at("budgetstore_(holds|events)", proxy), lock_timeout=0) as store:
        assert getattr(store, listing)() == getattr(budget_store, listing)()
    assert proxy.silences == 1


@pytest.fixture
def one_cut_a_silence(proxy, monkeypatch):
    """With a very short timeout, a busy machine's healthy statements would be cut too."""
    cut, cuts = watchdog.cut, []

    def cut_if_silent(driver):
        if len(cuts) < proxy.silences:
            cuts.append(cut(driver))

    monkeypatch.setattr(watchdog, "cut", cut_if_silent)


@pytest.mark.usefixtures("one_cut_a_silence")
def test_a_listing_that_is_never_answered_ends(proxy, monkeypatch):
    monkeypatch.setattr(database, "SHORTEST_NETWORK_TIMEOUT", 0.3)
    monkeypatch.setattr(executor, "_TIMES_FOR_A_PAGE", (1, 2))
    engine = silent_at("budgetstore_holds", proxy, times=3)
    with (
        BudgetStore(engine, lock_timeout=0) as store,
        pytest.raises(StorageError, match="no answer"),
    ):
        store.holds()
    assert proxy.silences == 2


@pytest.mark.usefixtures("one_cut_a_silence")
def test_the_lookup_of_a_lost_commit_ends_too(proxy, monkeypatch):
    monkeypatch.setattr(database, "SHORTEST_NETWORK_TIMEOUT", 1)  # the server's idle timeout too
    with BudgetStore(silent_at(r"\.token =", proxy), lock_timeout=0) as store:
        proxy.arm("after")
        with pytest.raises(OutcomeUnknownError):
            store.authorize(GRANT, "r", exposure=1)
    assert proxy.silences == 1


def silent_at(pattern, proxy, times=1):
    engine = create_engine(proxy.url)

    @event.listens_for(engine, "before_cursor_execute")
    def fall_silent(connection, cursor, statement, *_):
        if re.search(pattern, statement) and proxy.silences < times:
            proxy.lose_answers()

    return engine


def test_a_slow_listing_is_not_taken_for_silence(budget_url, monkeypatch):
    monkeypatch.setattr(database, "SHORTEST_NETWORK_TIMEOUT", 0.75)
    engine = create_engine(budget_url)

    @event.listens_for(engine, "before_cursor_execute", retval=True)
    def slow_down(connection, cursor, statement, parameters, *_):
        if "FROM budgetstore_holds" in statement:
            statement = f"SELECT slow.* FROM pg_sleep(3) LEFT JOIN ({statement}) slow ON true"
        return statement, parameters

    with BudgetStore(budget_url) as store:
        store.authorize(GRANT, "r", exposure=1)
    with BudgetStore(engine, lock_timeout=0.75) as store:
        assert len(store.holds()) == 1


def test_a_large_batch_is_given_longer(budget_url, monkeypatch):
    monkeypatch.setattr(database, "SHORTEST_NETWORK_TIMEOUT", 1)
    with BudgetStore(budget_url, lock_timeout=PATIENCE) as patient:
        with patient.engine.begin() as connection:
            connection.exec_driver_sql(SLOW_WRITE)
        store = BudgetStore(patient.engine, lock_timeout=0)
        patient.check()
        assert all(store.apply(Authorize(Grant("big"), f"{n:>200}") for n in range(1_500)))


def test_a_call_does_not_wait_to_reconnect_each_idle_connection_in_turn(proxy):
    engine, together, tries = create_engine(proxy.url), threading.Barrier(3), []
    with BudgetStore(engine, lock_timeout=0) as store:
        store.check()
        event.listen(engine, "commit", meet := lambda _: together.wait(PATIENCE))
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda _: store.holds(), range(3)))
        event.remove(engine, "commit", meet)
        event.listen(engine, "do_connect", lambda *_: tries.append(None))
        proxy.go_away()
        for _ in range(2):  # the first finds that its connection has gone
            with pytest.raises(StorageError):
                store.check()
    assert len(tries) == 1


def test_a_silent_server_is_named_as_the_cause(proxy, monkeypatch):
    with BudgetStore(proxy.url, lock_timeout=0) as store:
        store.check()
        monkeypatch.setattr(store._executor.context.database, "network_timeout", 0.2)
        proxy.go_silent()
        with pytest.raises(StorageError, match="sent no answer"):
            store.usage(GRANT)
