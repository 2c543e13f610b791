"""The store's connections: beside the application's, made the same way, and shared."""

import sqlite3
from contextlib import closing
from secrets import token_hex

import pytest
from sqlalchemy import AsyncAdaptedQueuePool, NullPool, QueuePool, event, make_url, text

from budgetstore import BudgetStore, BusyError, Grant, InvalidInputError
from budgetstore.testing.postgres import connect
from tests.integration.drivers import POSTGRES, SQLITE, on, sync_engine
from tests.integration.workloads import GRANT, in_threads, make_every_call
from tests.support.waiting import wait_until


def connections_of(engine):
    """A list of the connections that the engine's listeners have seen opened and not closed."""
    opened = []
    event.listen(sync_engine(engine), "connect", lambda each, _: opened.append(each))
    event.listen(sync_engine(engine), "close", lambda each, _: opened.remove(each))
    return opened


def test_a_call_never_waits_for_a_connection_that_the_application_holds(app):
    pool = AsyncAdaptedQueuePool if app.is_async else QueuePool
    engine = app.engine(poolclass=pool, pool_size=1, max_overflow=0)
    store = app.store(engine)
    app.session(engine).execute(text("SELECT 1"))
    assert store.spend(GRANT, "a").commit(4).usage.committed == 4


@on("pysqlite", "psycopg")
def test_requests_that_fill_a_default_pool_can_all_spend(app, engine):
    store, sessions = app.store(engine), [app.session(engine) for _ in range(15)]
    for session in sessions:
        session.execute(text("SELECT 1"))
    in_threads(15, lambda index: store.spend(Grant(f"g{index}"), "r", exposure=2).commit(1))
    assert len(store.usages()) == 15


@on("psycopg", "asyncpg")
def test_a_thousand_stores_on_one_engine_share_its_connections(app, engine):
    opened = connections_of(engine)
    app.store(engine, schema="tenant").migrate()
    for number in range(1_000):
        copy = engine.execution_options(tenant=number) if number % 100 == 1 else engine
        store = app.store(copy, schema="tenant")
        if number % 50 < 2:
            store.check()
    assert len(opened) == 1


@on("pysqlite", "psycopg", "asyncpg")
def test_pool_size_bounds_the_connections(app, engine):
    opened = connections_of(engine)
    store = app.store(engine, pool_size=2, lock_timeout=60)
    in_threads(8, lambda index: [store.usage(Grant(f"g{index}")) for _ in range(5)])
    assert 1 <= len(opened) <= 2


@pytest.mark.parametrize("size", [0, -1, 1_001, 2.0, True, "4"])
def test_a_bad_pool_size_is_refused(size):
    with pytest.raises(InvalidInputError, match="pool_size"):
        BudgetStore("sqlite://", pool_size=size)


@pytest.fixture
def limited_url(app):
    """For a role that may have four connections."""
    role = f"limited_{token_hex(4)}"
    with connect(app.url) as admin:
        admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'x' CONNECTION LIMIT 4")
        admin.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
        admin.execute(f"GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO {role}")
        yield make_url(app.url).set(username=role, password="x")
        admin.execute(f"DROP OWNED BY {role}")
        admin.execute(f"DROP ROLE {role}")


@on("psycopg", "psycopg2", "asyncpg")
def test_calls_make_do_with_the_connections_that_the_server_allows(app, limited_url):
    store = app.store(app.engine(limited_url))

    def work(index):
        for call in range(5):
            store.spend(Grant(f"g{index}"), str(call), exposure=2).commit(1)

    in_threads(12, work)
    assert [usage.committed for usage in store.usages()] == [5] * 12


def test_disposing_of_the_engine_closes_the_stores_connections_too(app):
    engine = app.engine(poolclass=AsyncAdaptedQueuePool if app.is_async else QueuePool)
    opened, store = connections_of(engine), app.store(engine)
    store.check()
    assert len(opened) == 1
    engine.dispose()
    assert opened == []
    assert store.authorize(GRANT, "a")


@on("pysqlite", "psycopg_async")
def test_the_last_store_to_close_closes_them(app, engine):
    opened, first, second = connections_of(engine), app.store(engine), app.store(engine)
    first.check()
    first.close()
    assert len(opened) == 1
    second.close()
    assert opened == []


@on("pysqlite", "psycopg", "asyncpg")
@pytest.mark.parametrize("options", [{"poolclass": NullPool}, {"pool_recycle": 0}])
def test_a_connection_is_kept_no_longer_than_the_engine_would_keep_it(app, options):
    engine, made = app.engine(**options), []
    event.listen(sync_engine(engine), "connect", lambda *_: made.append(1))
    store = app.store(engine)
    store.check()
    store.check()
    assert len(made) == 2


@on("psycopg", "psycopg2")
def test_a_connection_lent_by_an_outside_pool_goes_back_as_it_came(app, tmp_path):
    module = sync_engine(app.engine()).dialect.loaded_dbapi
    base = module.Connection if app.driver == "psycopg" else module.extensions.connection
    Lent = type("Lent", (base,), {"close": lambda self: None})
    dsn = make_url(app.url).set(drivername="postgresql").render_as_string(hide_password=False)
    lent = Lent.connect(dsn) if app.driver == "psycopg" else Lent(dsn)

    def settings():
        return [getattr(lent, n, 0) for n in ("autocommit", "isolation_level", "prepare_threshold")]

    before = settings()
    make_every_call(app.store(app.engine(creator=lambda: lent, poolclass=NullPool)), tmp_path / "x")
    assert settings() == before
    base.close(lent)


@on(*POSTGRES)
def test_a_do_connect_listener_is_obeyed(app, engine, store):
    @event.listens_for(sync_engine(engine), "do_connect")
    def name_it(dialect, record, arguments, options):
        named = {"application_name": "billing"}
        options.update({"server_settings": named} if app.driver == "asyncpg" else named)

    store.check()
    with connect(app.url) as admin:
        named = "application_name = 'billing' AND datname = current_database()"
        assert admin.execute(f"SELECT 1 FROM pg_stat_activity WHERE {named}").fetchall()


@on(*POSTGRES)
def test_idle_connections_that_the_server_ended_go_unnoticed(app, store):
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    in_threads(4, lambda index: store.authorize(GRANT, str(index)))
    with connect(app.url) as admin:
        admin.execute(f"SELECT pg_terminate_backend(pid) {others}")
        wait_until(lambda: not admin.execute(f"SELECT 1 {others}").fetchall())
    assert store.authorize(GRANT, "after").usage.exposed == 50


@on(*SQLITE)
def test_migrate_stops_a_query_from_blocking_a_call(app, tmp_path):
    path = tmp_path / "app.db"
    store = app.store(app.engine(f"sqlite:///{path}"), lock_timeout=0.05)

    def spend_while_reading(request_id):
        with closing(sqlite3.connect(path)) as theirs:
            rows = theirs.execute("SELECT * FROM sqlite_schema")
            next(rows)
            with closing(rows):
                return store.authorize(GRANT, request_id)

    store.migrate()
    assert spend_while_reading("a")
    store.close()
    with closing(sqlite3.connect(path)) as theirs:
        theirs.execute("PRAGMA journal_mode=DELETE")
    with pytest.raises(BusyError, match=r"WAL mode, which migrate\(\) turns on"):
        spend_while_reading("b")
    store.migrate()
    assert not spend_while_reading("b").replayed
