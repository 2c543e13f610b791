"""The whole API on each driver, leaving what it borrows as it was."""

from datetime import UTC, datetime
from itertools import count

import pytest
from sqlalchemy import text

from budgetstore import BudgetStore, NotFoundError
from tests.integration.drivers import POSTGRES, on, sync_engine
from tests.integration.workloads import GRANT, Order, create_orders, in_threads, make_every_call

SETTINGS = {
    "postgresql": "SELECT name, setting FROM pg_settings WHERE name !~ '^plpgsql'",
    "sqlite": "SELECT * FROM pragma_busy_timeout, pragma_foreign_keys, pragma_synchronous",
}
ATTRIBUTES = ("autocommit", "isolation_level", "prepare_threshold")


def settings_of(connection):
    rows = connection.execute(text(SETTINGS[connection.dialect.name])).all()
    pooled = getattr(connection, "sync_connection", connection).connection
    return {*rows, *((name, getattr(pooled.dbapi_connection, name, None)) for name in ATTRIBUTES)}


def test_every_call_works(app, whose, tmp_path):
    store = app.store_on(whose)
    make_every_call(store, tmp_path / "export")
    assert store.engine.dialect.driver == app.driver.removesuffix("_async")


def test_an_export_is_imported(app, whose, tmp_path):
    with BudgetStore("sqlite://") as source:
        source.migrate()
        source.authorize(GRANT, "a")
        source.export_to(tmp_path / "export")
    store = app.store_on(whose)
    assert store.import_from(tmp_path / "export") == 1
    assert store.authorize(GRANT, "b").usage.exposed == 20


@pytest.mark.parametrize(
    "isolation", [{}, {"isolation_level": "AUTOCOMMIT"}], ids=["default", "autocommit"]
)
def test_a_borrowed_engine_is_left_as_it_was(app, isolation):
    engine = app.engine(**isolation)
    with engine.connect() as connection:
        before = settings_of(connection)
    pool = sync_engine(engine).pool

    with app.store(engine) as store:
        store.authorize(GRANT, "a")
        store.authorize(GRANT, "b")
        store.verify()
        with pytest.raises(NotFoundError):
            store.budget("typo").consume({"cost": 1})

    assert sync_engine(engine).pool is pool
    with engine.connect() as connection:
        assert settings_of(connection) == before


def test_a_joined_connection_is_left_as_it_was(app, engine, store):
    connection = app.connection(engine)
    lasting = settings_of(connection)
    if app.driver in POSTGRES:
        connection.execute(text("SET LOCAL lock_timeout = '7min'"))
    before = settings_of(connection)

    store.using(connection).authorize(GRANT, "a")
    store.using(connection).events()
    with pytest.raises(NotFoundError):
        store.using(connection).budget("typo").consume({"cost": 1})

    assert settings_of(connection) == before
    connection.commit()
    assert settings_of(connection) == lasting


@pytest.mark.parametrize("joined", [False, True], ids=["unjoined", "joined"])
def test_racing_callers_on_a_default_engine_get_exactly_the_cap(app, engine, joined):
    def ask(worker):
        store, admitted = app.store(engine, lock_timeout=60), 0
        for call in range(5):
            with app.session(engine) as session:
                store.using(session).usage(GRANT)
                asked = store.using(session) if joined else store
                admitted += asked.authorize(GRANT, f"{worker}-{call}").allowed
                session.commit()
        return admitted

    assert sum(in_threads(4, ask)) == 10
    assert app.store().usage(GRANT).exposed == 100


def test_replicas_may_migrate_at_once(app, request):
    url = request.getfixturevalue("empty_url")
    stores = [app.store_on(whose, url=url) for whose in ["owned", "borrowed"] * 2]

    def start(index):
        stores[index].migrate()
        return stores[index].authorize(GRANT, f"r{index}").allowed

    assert in_threads(4, start) == [True] * 4


@on("psycopg", "psycopg2")
def test_an_engine_may_have_its_own_paramstyle(app):
    store = app.store(app.engine(paramstyle="format"))
    assert [store.authorize(GRANT, name).usage.exposed for name in "ab"] == [10, 20]


@on("psycopg", "psycopg2")
def test_an_engine_may_have_its_own_client_encoding(app):
    store = app.store(app.engine(client_encoding="latin1"), schema="büdget")
    store.migrate()
    assert store.hold(store.authorize(GRANT, "é").hold_id).request_id == "é"


@on("pysqlite", "psycopg", "psycopg2")
def test_an_interrupted_call_leaves_the_callers_transaction_usable(app, engine, session):
    readings = count()

    def clock():
        if next(readings) == 1:  # the second is taken under the lock
            raise KeyboardInterrupt
        return datetime.now(UTC)

    create_orders(engine)
    session.add(Order(id=1))
    session.flush()
    with pytest.raises(KeyboardInterrupt):
        app.store(engine, clock=clock).using(session).authorize(GRANT, "a")
    session.commit()
    assert session.scalars(text("SELECT id FROM orders")).all() == [1]
    assert app.store().usage(GRANT) is None
