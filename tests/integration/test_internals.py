"""What the store assumes of the private parts of SQLAlchemy and the drivers."""

import socket
import subprocess
import sys

import pytest
from sqlalchemy import Connection, Pool, create_engine, event, exc

from budgetstore import BudgetStore
from budgetstore.storage.connections import internals
from budgetstore.storage.connections.drivers import driver_for, sqlite3_connection
from budgetstore.storage.connections.watchdog import watchdog
from tests.integration.drivers import POSTGRES, SQLITE, on, sync_engine


@pytest.fixture
def plain(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path / 'plain.db'}", pool_recycle=70)
    yield engine
    engine.dispose()


def test_a_store_does_not_make_its_engine_seem_watched(plain):
    BudgetStore(plain)
    assert not internals.is_observed(plain)
    event.listen(plain, "commit", lambda _: None)
    assert internals.is_observed(plain)


@pytest.mark.parametrize("name", ["checkin", "reset", "handle_error", "do_executemany"])
def test_a_listener_that_comes_too_late_to_redirect_is_still_noticed(plain, name):
    event.listen(plain, name, lambda *_: None)
    assert (internals.is_observed(plain), internals.could_redirect(plain)) == (True, False)


def test_a_listener_on_every_pool_is_noticed(plain):
    event.listen(Pool, "checkout", listener := lambda *_: None)
    try:
        assert internals.could_redirect(plain)
    finally:
        event.remove(Pool, "checkout", listener)


def test_a_listener_on_every_connection_sees_a_charge(plain, monkeypatch):
    store, seen = BudgetStore(plain), []
    store.migrate()
    budget = store.create_budget("acme")
    monkeypatch.setattr(Connection, "_has_events", False, raising=False)  # `remove` leaves it set
    event.listen(Connection, "before_cursor_execute", listener := lambda *given: seen.append(given))
    try:
        with plain.connect() as own:
            own.exec_driver_sql("SELECT 1")
        if not seen:
            pytest.skip("this SQLAlchemy itself ignores a listener on the class")
        seen.clear()
        budget.consume({"cost": 1})
        assert seen
        assert internals.could_redirect(plain)
    finally:
        event.remove(Connection, "before_cursor_execute", listener)


@on(*POSTGRES)
@pytest.mark.parametrize("how", ["softly", "at_checkout"])
def test_a_connection_that_a_listener_discards_is_closed_and_forgotten(engine, store, how):
    opened, closed, plain = [], [], sync_engine(engine)
    event.listen(plain, "connect", lambda each, _: opened.append(each))
    event.listen(plain, "close", lambda each, _: closed.append(each))

    def refuse_the_first(*_):
        if len(opened) == 1:
            raise exc.DisconnectionError

    if how == "softly":
        event.listen(plain, "checkin", lambda _, record: record.invalidate(soft=True))
    else:
        event.listen(plain, "checkout", refuse_the_first)
    store.check()
    store.check()
    store.close()
    assert len(opened) > 1
    assert closed == opened
    assert not [driver for driver in list(watchdog.watched) if driver.dbapi in opened]


def test_an_engines_pool_and_its_options_can_be_read(plain):
    assert internals.root_of(plain.execution_options(a=1).execution_options(b=2)) is plain
    assert internals.PoolOfOne(plain, None, None).lifetime == 70


@on("psycopg")
def test_defaults_are_added_to_the_stores_connect_arguments_alone(app, engine):
    timeouts, calls = [], []

    @event.listens_for(engine, "connect")
    def note(connection, _):
        timeouts.append(connection.info.get_parameters().get("connect_timeout"))

    store = app.store(engine, lock_timeout=9)
    store.check()
    event.listen(engine, "do_connect", lambda *_: calls.append(1))
    engine.dispose()
    store.check()
    engine.connect().close()
    assert (timeouts, len(calls)) == (["9", "9", None], 2)


@pytest.mark.parametrize(
    "name", ["checkout", "engine_connect", "begin", "before_cursor_execute", "do_execute"]
)
def test_any_listener_that_runs_before_a_statement_could_redirect_it(plain, name):
    engine = plain.execution_options(tenant="red")
    assert not internals.could_redirect(engine)
    event.listen(plain, name, lambda *_: None)
    assert internals.could_redirect(engine)


def driver_in(app, work):
    """Run `work(driver)` on one of an engine's connections."""
    connection = app.connection(app.engine())

    def run(plain):
        return work(driver_for(plain.engine, plain.connection.dbapi_connection))

    return connection.run_sync(run) if app.is_async else run(connection)


@on(*POSTGRES)
def test_each_driver_opens_the_transaction_that_it_is_asked_for_and_is_restored(app):
    def work(driver):
        found = []
        for level in [driver.levels[1], None, driver.levels[0]]:
            driver.set_mode(level)
            [(isolation,)] = driver.run("SHOW transaction_isolation", ())
            found.append((isolation, driver.in_transaction()))
            driver.dbapi.rollback()
        driver.set_mode(None)
        driver.restore()
        return found, driver.autocommits()

    assert driver_in(app, work) == (
        [("repeatable read", True), ("read committed", False), ("read committed", True)],
        False,
    )


@on(*POSTGRES)
def test_the_stores_sockets_are_kept_alive(app, engine, store):
    opened = []
    event.listen(sync_engine(engine), "connect", lambda each, _: opened.append(each))
    store.check()
    with socket.fromfd(
        driver_for(sync_engine(engine), opened[0]).fileno(), socket.AF_INET, socket.SOCK_STREAM
    ) as copy:
        assert copy.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


@on(*SQLITE)
def test_the_file_behind_each_sqlite_driver_can_be_reached(app):
    def work(driver):
        return type(sqlite3_connection(driver)).__module__, driver.autocommits()

    assert driver_in(app, work) == ("sqlite3", False)


@on(*SQLITE)
def test_the_stores_sqlite_connections_flush_the_disks_cache(app, whose):
    store, found = app.store_on(whose), []

    @event.listens_for(sync_engine(store.engine), "commit")
    def look(connection):
        found.append(connection.exec_driver_sql("PRAGMA fullfsync").scalar())

    store.create_budget("org")
    assert found == [1]


@on("aiosqlite", "psycopg_async", "asyncpg")
def test_a_program_that_only_disposes_of_its_engine_ends_quietly(app):
    script = """
import asyncio, sys
from sqlalchemy.ext.asyncio import create_async_engine
from budgetstore import AsyncBudgetStore

async def main():
    engine = create_async_engine(sys.argv[1])
    await AsyncBudgetStore(engine).create_budget("org")
    await engine.dispose()

asyncio.run(main())
"""
    url = sync_engine(app.engine()).url.render_as_string(hide_password=False)
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", script, url]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
