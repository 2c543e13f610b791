"""A call's statement is prepared by name on the store's direct connections, and nowhere else."""

import pytest
from sqlalchemy import NullPool, event
from sqlalchemy.util import greenlet_spawn

from budgetstore import BusyError
from budgetstore.storage.connections import drivers
from budgetstore.storage.transaction import Intent
from budgetstore.testing.postgres import connect
from tests.concurrency.observing import locked
from tests.integration.drivers import bare, on, sync_engine

pytestmark = on("psycopg", "psycopg_async", "asyncpg")
COST = {"cost": 1}
USES = """
    SELECT coalesce(sum(generic_plans + custom_plans), 0) FROM pg_prepared_statements
    WHERE strpos(statement, 'budgetstore_' || 'write') > 0"""


@pytest.fixture
def app(pgbouncer, app):
    """Set up after the pooler, so that its connections are closed while that still runs."""
    app.store().create_budget("org", limits={"cost": 100})
    return app


def on_its_connection(app, store, sql):
    """Run SQL on the one connection that the store has."""
    executor = bare(store)._executor

    def run():
        return executor.transact_unfenced(Intent.VIEW, lambda tx: tx.run(sql))

    if not app.is_async:
        return run()
    return app.portal.call(greenlet_spawn, run)


def named_writes(app, store):
    return on_its_connection(app, store, USES)[0][0]


def consume(store, times=3):
    assert all(store.budget("org").consume(COST) for _ in range(times))


def test_a_direct_connection_prepares_the_write_once(app, whose):
    store = app.store_on(whose)
    consume(store, 8)
    assert named_writes(app, store) == 8


def test_nothing_is_prepared_behind_a_pooler(app, pgbouncer):
    store = app.store(app.engine(pgbouncer(app.url, pool_size=1)))
    consume(store)
    assert named_writes(app, store) == 0


def test_nothing_is_prepared_while_something_listens(app, engine, store):
    event.listen(sync_engine(engine), "after_cursor_execute", lambda *_: None)
    consume(store)
    assert named_writes(app, store) == 0


def test_a_joined_call_prepares_nothing(app, store, engine):
    connection = app.connection(engine)
    consume(store.using(connection), 8)
    assert connection.exec_driver_sql(USES).scalar() == 0


def test_a_connection_for_a_single_call_prepares_nothing(app):
    engine, prepared = app.engine(poolclass=NullPool), []

    @event.listens_for(sync_engine(engine), "close")
    def look(connection, _):
        cursor = connection.cursor()
        cursor.execute(USES)
        prepared.append(cursor.fetchone()[0])

    consume(app.store(engine), 1)
    assert prepared == [0]


def test_a_call_gets_past_discard_all(app, store):
    consume(store)
    on_its_connection(app, store, "DISCARD ALL")
    consume(store)
    assert store.budget("org").remaining("cost") == 94


def test_a_pooler_that_goes_unnoticed_costs_no_call(app, pgbouncer, monkeypatch):
    """Clients then find names missing, or already taken, as they move between two backends."""

    class AnyPid:
        def __eq__(self, other):
            return True

    for kind in (drivers.Driver, drivers.Asyncpg):
        monkeypatch.setattr(kind, "server_pid", lambda _: AnyPid())
    url = pgbouncer(app.url, pool_size=2)
    with connect(url) as first, connect(url) as second, first.transaction(), second.transaction():
        first.execute("SELECT 1"), second.execute("SELECT 1")  # so that both backends exist
    stores = [app.store(app.engine(url)) for _ in range(3)]
    for store in stores * 3:
        consume(store, 2)
    assert stores[0].budget("org").remaining("cost") == 82


def test_a_call_uses_a_function_that_was_replaced_since_it_was_prepared(app, store):
    consume(store)
    with connect(app.url) as admin:
        functions = admin.execute(
            "SELECT oid::regprocedure::text, pg_get_functiondef(oid) FROM pg_proc "
            "WHERE proname = 'budgetstore_write'"
        ).fetchall()
        for signature, definition in functions:
            admin.execute(f"DROP FUNCTION {signature}")
            admin.execute(definition)
    consume(store)
    assert (named_writes(app, store), store.budget("org").remaining("cost")) == (6, 94)


def test_a_new_connection_prepares_again(app, store):
    consume(store)
    [(pid,)] = on_its_connection(app, store, "SELECT pg_backend_pid()")
    with connect(app.url) as admin:
        admin.execute("SELECT pg_terminate_backend(%s)", [pid])
    consume(store)
    assert named_writes(app, store) > 0
    assert store.budget("org").remaining("cost") == 94


def test_an_error_from_a_prepared_statement_keeps_its_meaning(app):
    store = app.store(lock_timeout=0.05)
    consume(store)
    with locked(app.url, "org"), pytest.raises(BusyError):
        consume(store)
    consume(store)


def test_a_percent_sign_in_the_schema_survives(app):
    store = app.store(schema="100%s")
    store.migrate()
    store.create_budget("org", limits={"cost": 5})
    consume(store)
    assert store.budget("org").remaining("cost") == 2
