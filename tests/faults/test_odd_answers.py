"""Servers, proxies and drivers that give up in ways of their own."""

import resource
import signal
from pathlib import Path

import pytest
from sqlalchemy import make_url

from budgetstore import BudgetStore, BusyError, Grant, StorageError
from budgetstore.testing.postgres import connect
from tests.concurrency.observing import locked
from tests.integration.drivers import POSTGRES, on
from tests.support.processes import run_in_processes
from tests.support.proxy import CommitProxy
from tests.support.waiting import wait_until

GRANT = Grant("api", max_total_cost=100)
COST = {"cost": 1}


@on(*POSTGRES)
def test_a_commit_whose_answer_is_an_unknown_resolution_is_looked_for(app):
    with CommitProxy(app.url) as proxy, app.store(app.engine(proxy.url)) as store:
        store.authorize(GRANT, "first", exposure=1)
        proxy.arm("unresolved")
        decision = store.authorize(GRANT, "second", exposure=10)
        assert (proxy.cuts, decision.replayed, store.usage(GRANT).exposed) == (1, False, 11)


@on(*POSTGRES)
@pytest.mark.parametrize("joined", [False, True], ids=["unjoined", "joined"])
def test_a_short_statement_timeout_makes_a_lock_wait_busy(app, joined):
    app.store().create_budget("org")
    if app.driver == "asyncpg":
        engine = app.engine(connect_args={"server_settings": {"statement_timeout": "90"}})
    else:
        engine = app.engine(connect_args={"options": "-c statement_timeout=90"})
    store, session = app.store(engine, lock_timeout=0.2), app.session(engine)
    budget = (store.using(session) if joined else store).budget("org")
    with locked(app.url, "org"), pytest.raises(BusyError, match=r"(statement|lock)_timeout"):
        budget.consume(COST)
    assert budget.consume(COST)


@on("asyncpg")
@pytest.mark.parametrize("joined", [False, True], ids=["unjoined", "joined"])
def test_a_short_command_timeout_makes_a_lock_wait_busy(app, joined):
    app.store().create_budget("org")
    engine = app.engine(connect_args={"command_timeout": 0.5})
    store, session = app.store(engine, lock_timeout=1.5), app.session(engine)
    budget = (store.using(session) if joined else store).budget("org")
    with locked(app.url, "org"), pytest.raises(BusyError):
        budget.consume(COST)
    assert budget.consume(COST)


@on("psycopg", "psycopg2")
def test_text_that_the_client_encoding_cannot_carry_is_a_typed_error(app):
    store = app.store(app.engine(client_encoding="latin1"))
    with pytest.raises(StorageError, match="client_encoding"):
        store.authorize(GRANT, "注文", exposure=1)
    assert store.authorize(GRANT, "order", exposure=1).usage.exposed == 1


@on("asyncpg", "psycopg")
@pytest.mark.parametrize("error", [OSError(), UnicodeEncodeError("ascii", "é", 0, 1, "no")])
def test_the_callers_own_error_is_not_blamed_on_the_connection(app, error):
    def fail(_):
        raise error

    store = app.store()
    store.authorize(GRANT, "r", exposure=1)
    with pytest.raises(type(error)):
        store.verify(progress=fail)


def fill_to_the_limit(_index, url):
    size = Path(make_url(url).database).stat().st_size
    with BudgetStore(url) as store:
        store.check()
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 100_000, resource.RLIM_INFINITY))
        for number in range(10_000):
            try:
                store.authorize(Grant("api"), str(number))
            except StorageError as error:
                return number, str(error)
    return None


@pytest.mark.budgetstore_db("sqlite")
def test_a_file_size_limit_is_named_and_nothing_is_written(budget_url, budget_store):
    [(admitted, message)] = run_in_processes(fill_to_the_limit, 1, budget_url)
    assert "file-size limit" in message
    assert budget_store.usage(Grant("api")).invocation_count == admitted


def turn_read_only(server):
    with connect(server.url) as admin:
        admin.execute("ALTER SYSTEM SET default_transaction_read_only = on")
        admin.execute("SELECT pg_reload_conf()")

    def is_read_only():  # a new backend is made only after every old one has been told
        with connect(server.url) as newcomer:
            return newcomer.execute("SHOW transaction_read_only").fetchone() == ("on",)

    wait_until(is_read_only)


@on("psycopg")
def test_the_store_finds_the_primary_when_its_host_turns_read_only(app, server):
    second = make_url(app.url)
    with connect(server.url) as admin:
        admin.execute(f'CREATE DATABASE "{second.database}"')
    first = make_url(server.url).set(database=second.database)
    app.store(url=first).migrate()
    hosts = [f"{each.host}:{each.port}" for each in (first, second)]
    both = second._replace(host=None, port=None).update_query_dict({"host": hosts})
    options = ({}, {"target_session_attrs": "read-write"})
    stores = [app.store(app.engine(both.update_query_dict(each))) for each in options]
    alone = app.store(url=first)
    for number, store in enumerate([*stores, alone]):
        store.authorize(GRANT, f"before {number}", exposure=1)

    turn_read_only(server)
    for number, store in enumerate(stores):
        assert store.authorize(GRANT, f"after {number}", exposure=10)
    assert app.store().usage(GRANT).exposed == 20
    with pytest.raises(StorageError, match="read-only"):
        alone.authorize(GRANT, "nowhere to go", exposure=1)
    assert alone.usage(GRANT).exposed == 3
