"""A database that older code filled goes on working once the store has migrated it."""

import asyncio
import threading
import time

import pytest
from sqlalchemy import event

from budgetstore import (
    AsyncBudgetStore,
    BudgetStore,
    DuplicateRequestError,
    Grant,
    Limit,
    SchemaError,
    migrations,
)
from budgetstore.values.instants import to_datetime
from tests.migrations.old_data import GRANT_HOLD, TREE_ADMITTED_AT, TREE_HOLD, populate

GRANT = Grant("search", max_total_cost=80)
REVISIONS = ["0001", "0002", "0003", "0004"]


@pytest.fixture
def store(engine, empty_url, revision):
    with engine.begin() as connection:
        migrations.upgrade(connection, revision)
        populate(connection, revision)
    with BudgetStore(empty_url, clock=lambda: to_datetime(TREE_ADMITTED_AT + 1)) as store:
        with pytest.raises(SchemaError, match="migrate"):
            store.authorize(GRANT, "early", exposure=1)
        store.migrate()
        assert store.verify().problems == []
        yield store
        assert store.verify().problems == []


@pytest.mark.parametrize("revision", REVISIONS)
def test_an_old_grant_replays_binds_and_settles(store):
    assert store.authorize(GRANT, "first", exposure=50).replayed
    assert not store.authorize(GRANT, "too much", exposure=31)
    assert store.attach(GRANT_HOLD).commit(20).usage.committed == 20
    assert store.follow().events == store.events()


@pytest.mark.parametrize("revision", REVISIONS[1:])
def test_an_old_tree_replays_counts_towards_a_new_window_and_settles(store):
    acme = store.create_budget("acme", limits={"tokens": 100})
    with pytest.raises(DuplicateRequestError):
        acme.reserve({"tokens": 7}, request_id="second")
    acme.set_limits({"tokens": Limit(10, per="day")})
    assert acme.remaining("tokens") == 3
    store.attach(TREE_HOLD).commit({"tokens": 2})
    assert acme.remaining("tokens") == 8


@pytest.mark.parametrize("revision", REVISIONS[2:])
def test_an_old_top_up_and_an_old_cursor_still_hold(store):
    daily = store.budget("daily")
    assert daily.top_up("tokens", 3, request_id="third").replayed
    assert daily.remaining("tokens") == 13
    assert store.follow(limit=4).cursor.startswith("v1.4.4.")


@pytest.mark.parametrize("revision", REVISIONS[3:])
def test_an_old_digest_still_bars_its_id(store):
    with pytest.raises(DuplicateRequestError):
        store.authorize(GRANT, "fourth", exposure=1)


@pytest.mark.anyio
async def test_an_async_migrator_leaves_the_loop_free_while_it_waits(
    engine, empty_url, monkeypatch
):
    slept, attempts = [], asyncio.Semaphore(0)
    really_sleep, really_pause, loop_thread = time.sleep, asyncio.sleep, threading.get_ident()

    def note_an_attempt(connection, cursor, statement, *_):
        if "pg_advisory_xact_lock" in statement:
            attempts.release()

    def note_a_pause(seconds):  # SQLite's attempts do not reach a listener
        attempts.release()
        return really_pause(seconds)

    def sleep(seconds):
        (slept.append if threading.get_ident() == loop_thread else really_sleep)(seconds)

    monkeypatch.setattr(time, "sleep", sleep)
    async with AsyncBudgetStore(empty_url) as store:
        await asyncio.gather(store.check(), return_exceptions=True)
        monkeypatch.setattr(asyncio, "sleep", note_a_pause)
        event.listen(store.engine.sync_engine, "before_cursor_execute", note_an_attempt)
        with engine.begin() as other_migrator:
            migrations.upgrade(other_migrator, "0001")
            migrating = asyncio.create_task(store.migrate())
            # Only this task can free the lock, so a migrator that blocked the loop would hang.
            for _ in range(3):
                await attempts.acquire()
            assert not migrating.done()
        await migrating
        await store.check()
    assert slept == []
