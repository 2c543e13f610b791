"""Through PgBouncer in transaction mode, where clients take turns on the same backends."""

import pytest
from sqlalchemy import text

from budgetstore.testing.postgres import connect
from tests.integration.drivers import POSTGRES, on
from tests.integration.workloads import GRANT, in_threads, make_every_call

pytestmark = on(*POSTGRES)

# What docs/pgbouncer.md gives for an application's own engine.
CONNECT_ARGS = {
    "psycopg": {"prepare_threshold": None},
    "psycopg2": {},
    "asyncpg": {
        "statement_cache_size": 0,
        "prepared_statement_cache_size": 0,
        "prepared_statement_name_func": lambda: "",
    },
}


@pytest.fixture
def app(pgbouncer, app):
    """Set up after the pooler, so that its connections are closed while that still runs."""
    return app


def documented_engine(app, url):
    return app.engine(url, connect_args=CONNECT_ARGS[app.driver.removesuffix("_async")])


def store_through(app, whose, url):
    engine = documented_engine(app, url) if whose == "borrowed" else None
    return app.store(engine, url=url, lock_timeout=60)


def backend_state(url):
    """All that one client could leave behind for the next, on a pool of one backend."""
    with connect(url) as connection:
        return {
            *connection.execute("SELECT name, setting FROM pg_settings WHERE name !~ '^plpgsql'"),
            *connection.execute("SELECT name, statement FROM pg_prepared_statements"),
            *connection.execute("SELECT classid FROM pg_locks WHERE pid = pg_backend_pid()"),
        }


def test_every_call_works_and_leaves_nothing_on_the_backend(app, whose, pgbouncer, tmp_path):
    url = pgbouncer(app.url, pool_size=1)
    before = backend_state(url)
    store = store_through(app, whose, url)
    make_every_call(store, tmp_path / "export")
    with app.session(documented_engine(app, url)) as session:
        store.using(session).authorize(GRANT, "joined")
        session.commit()
    assert backend_state(url) == before


def test_replicas_that_share_two_backends_migrate_and_keep_the_cap(
    app, empty_postgres_url, pgbouncer
):
    url = pgbouncer(empty_postgres_url, pool_size=2)
    stores = [store_through(app, whose, url) for whose in ["owned", "borrowed"] * 2]

    def start(index):
        stores[index].migrate()
        return sum(stores[index].authorize(GRANT, f"{index}-{n}").allowed for n in range(8))

    assert sum(in_threads(4, start)) == 10
    assert stores[0].verify().ok


def test_our_statements_go_unnamed_even_on_an_engine_with_default_settings(app, pgbouncer):
    url = pgbouncer(app.url, pool_size=1)
    engine = app.engine(url)
    app.connection(engine).close()  # SQLAlchemy's own first queries are the application's affair
    store, session, before = app.store(engine), app.session(engine), backend_state(url)
    for number in range(8):
        store.authorize(GRANT, f"unjoined {number}", exposure=1)
        store.using(session).authorize(GRANT, f"joined {number}", exposure=1)
        session.commit()
    assert backend_state(url) == before


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pooled"])
def test_the_application_keeps_its_own_prepared_statements(app, pgbouncer, pooled):
    engine = app.engine(pgbouncer(app.url, pool_size=1) if pooled else None)
    session = app.session(engine)
    app.store(engine).using(session).authorize(GRANT, "a")
    for _ in range(8):
        session.execute(text("SELECT 42"))
    prepared = session.scalars(text("SELECT statement FROM pg_prepared_statements")).all()
    assert ("SELECT 42" in prepared) == (app.driver != "psycopg2")
