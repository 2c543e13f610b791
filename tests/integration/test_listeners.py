"""A call lands where its caller's own connection would put it, whatever listeners decide that."""

import asyncio
from contextvars import ContextVar

import pytest
from sqlalchemy import Engine, event

from budgetstore import BudgetStore
from tests.concurrency.observing import commits, locked
from tests.integration.drivers import POSTGRES, bare, on, sync_engine
from tests.integration.workloads import GRANT, in_threads, make_every_call
from tests.support.waiting import wait_until
from tests.support.ways import trace

TENANTS = ("red", "blue")
tenant = ContextVar("tenant")


def choose_schema(dbapi_connection, scope):
    cursor = dbapi_connection.cursor()
    cursor.execute(f"SET {scope} search_path = {tenant.get()}")
    cursor.close()


def at_checkout_for_the_session(connection, *_):
    """SQLAlchemy's own recipe, which keeps the setting out of any transaction."""
    autocommit, connection.autocommit = connection.autocommit, True
    choose_schema(connection, "SESSION")
    connection.autocommit = autocommit


LISTENERS = {
    "checkout": ("checkout", at_checkout_for_the_session),
    "checkout, local": ("checkout", lambda connection, *_: choose_schema(connection, "LOCAL")),
    "begin": ("begin", lambda c: c.exec_driver_sql(f"SET LOCAL search_path = {tenant.get()}")),
    "statement": ("before_cursor_execute", lambda c, *_: choose_schema(c.connection, "LOCAL")),
}


@on(*POSTGRES)
@pytest.mark.parametrize("listener", LISTENERS)
def test_each_tenants_charges_land_in_its_own_schema(app, engine, store, listener):
    budgets = {}
    for name in TENANTS:
        owner = app.store(schema=name)
        owner.migrate()
        budgets[name] = owner.create_budget("org", limits={"red": 100, "blue": 100})
    store.check()  # so the listener comes after the store has connected
    event.listen(sync_engine(engine), *LISTENERS[listener])
    budget = bare(store).budget("org")

    def in_a_thread(index):
        tenant.set(TENANTS[index % 2])
        for _ in range(5):
            budget.spend({tenant.get(): 2}).commit({tenant.get(): 1})

    async def in_a_task(index):
        tenant.set(TENANTS[index % 2])
        await (await budget.spend({tenant.get(): 2})).commit({tenant.get(): 1})

    async def in_tasks():
        await asyncio.gather(*map(in_a_task, range(20)))

    app.portal.call(in_tasks) if app.is_async else in_threads(4, in_a_thread)
    assert [[budgets[name].remaining(each) for each in TENANTS] for name in TENANTS] == [
        [90, 100],
        [100, 90],
    ]


@on(*POSTGRES)
@pytest.mark.parametrize("level", ["READ COMMITTED", "SERIALIZABLE"])
def test_every_call_works_when_a_begin_listener_runs_a_query(app, level, tmp_path):
    engine = app.engine(isolation_level=level)
    query = "SELECT set_config('app.tenant', 'red', true)"
    event.listen(sync_engine(engine), "begin", lambda each: each.exec_driver_sql(query))
    make_every_call(app.store(engine), tmp_path / "export")


@on("psycopg", "asyncpg")
def test_calls_keep_the_cap_where_the_servers_default_is_serializable(app):
    setting = {"default_transaction_isolation": "serializable"}
    arguments = {"options": "-c default_transaction_isolation=serializable"}
    engine = app.engine(
        connect_args={"server_settings": setting} if app.driver == "asyncpg" else arguments
    )

    def ask(worker):
        store = app.store(engine, lock_timeout=60)
        return sum(store.authorize(GRANT, f"{worker}-{call}").allowed for call in range(4))

    assert sum(in_threads(4, ask)) == 10


@on("aiosqlite", "asyncpg")
def test_callers_share_commits_under_a_tracer(app):
    store = app.store(lock_timeout=60)
    budget, lines = bare(store.create_budget("org")), bare(store)._executor.runtime._lines
    trace(sync_engine(store.engine))

    async def together():
        await asyncio.gather(*(budget.consume({"cost": 1}) for _ in range(10)))

    def in_a_shared_line():
        return sum(bool(job.destination) for line in [*lines.values()] for job in [*line.callers])

    with locked(app.url, "org"):
        calls = app.portal.start_task_soon(together)
        wait_until(lambda: in_a_shared_line() == 9)
    calls.result()
    # One commit made the budget. The first caller had no company, and the rest took two at most.
    assert commits(app.url) <= 4


@on("pysqlite")
def test_a_listener_on_every_engine_is_heard(app):
    seen = []

    def note(connection, cursor, statement, *_):
        seen.append(statement)

    with BudgetStore(app.url) as store:
        store.authorize(GRANT, "before")
        heard_before = Engine._has_events
        event.listen(Engine, "after_cursor_execute", note)
        try:
            store.authorize(GRANT, "after")
        finally:
            event.remove(Engine, "after_cursor_execute", note)
            Engine._has_events = heard_before  # or the rest of the suite would seem watched
    assert any("budgetstore_events" in statement for statement in seen)


def test_each_checkout_is_matched_by_a_checkin(app, engine, store):
    store.check()
    seen = []
    for name in ("checkout", "checkin"):
        event.listen(sync_engine(engine), name, lambda *_, name=name: seen.append(name))
    store.authorize(GRANT, "a")
    store.events()
    assert seen == ["checkout", "checkin"] * 2
