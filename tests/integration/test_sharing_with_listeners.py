"""Callers share a commit only if the application's listeners send them to the same tables."""

import asyncio
import threading
from contextvars import ContextVar
from functools import partial
from secrets import token_hex

import pytest
from sqlalchemy import event, make_url

from budgetstore import BudgetStore
from budgetstore.testing.postgres import connect
from tests.concurrency.observing import commits
from tests.integration.crowd import Gate
from tests.integration.drivers import bare, on, sync_engine
from tests.integration.workloads import GRANT

caller = threading.local()
TRACER = "opentelemetry.instrumentation.sqlalchemy.engine"


@on("pysqlite", "psycopg")
@pytest.mark.parametrize("module", [TRACER, "myapp.database"])
def test_a_listener_that_only_watches_leaves_commits_shared(app, engine, budget_clock, module):
    def watch(*_):
        pass

    watch.__module__ = module
    for name in ("checkout", "begin", "before_cursor_execute"):
        event.listen(engine, name, watch)
    gate = Gate(budget_clock)
    store = app.store(engine, clock=gate, lock_timeout=60)
    gate.let_in_together(store, [partial(store.authorize, GRANT, str(n)) for n in range(8)])
    assert commits(app.url) == 3  # the first caller, the first to find company, and the other six


def for_the_session(connection, sql):
    autocommit, connection.autocommit = connection.autocommit, True
    connection.cursor().execute(sql)
    connection.autocommit = autocommit


def only_on_a_change(connection, record, _):
    """It runs nothing for the usual tenant, and so looks harmless until another one calls."""
    if record.info.get("tenant", "red") != caller.tenant:
        for_the_session(connection, f"SET search_path = {caller.tenant}")
        record.info["tenant"] = caller.tenant


def only_for_blue(connection, cursor, *_):
    if caller.tenant == "blue":
        cursor.execute("SET LOCAL search_path = blue")


def through_the_connection(connection, cursor, statement, *_):
    if not statement.startswith("SET"):
        connection.exec_driver_sql(f"SET LOCAL search_path = {caller.tenant}")


def just_before_executing(cursor, *_):
    cursor.execute(f"SET LOCAL search_path = {caller.tenant}")


STEERING = {
    only_on_a_change: "checkout",
    only_for_blue: "before_cursor_execute",
    through_the_connection: "before_cursor_execute",
    just_before_executing: "do_execute",
}


def tenants_of(app):
    budgets = {}
    for name in ("red", "blue"):
        owner = app.store(schema=name)
        owner.migrate()
        budgets[name] = owner.create_budget("org", limits={"cost": 1_000})
    return budgets


def charge_together(store, gate):
    """Red is charged 1 four times, and blue 10 four times."""

    def charge(tenant):
        caller.tenant = tenant
        return store.budget("org").consume({"cost": 1 if tenant == "red" else 10})

    charge_as = ["red", "red", "blue", "red", "blue", "blue", "red", "blue"]
    assert all(gate.let_in_together(store, [partial(charge, each) for each in charge_as]))


@on("psycopg")
@pytest.mark.parametrize("listener", STEERING)
def test_a_listener_that_steers_is_obeyed_whatever_its_name(
    app, budget_clock, monkeypatch, listener
):
    budgets, gate = tenants_of(app), Gate(budget_clock)
    monkeypatch.setattr(listener, "__module__", TRACER)
    engine = app.engine(connect_args={"options": "-c search_path=red"})
    event.listen(engine, STEERING[listener], listener)
    caller.tenant = "red"
    engine.connect().close()
    charge_together(app.store(engine, clock=gate, lock_timeout=60), gate)
    assert [each.remaining("cost") for each in budgets.values()] == [996, 960]


def rewrite_the_schema(engine):
    @event.listens_for(engine, "before_cursor_execute", retval=True)
    def rewrite(connection, cursor, statement, parameters, *_):
        for name in ("red.", '"red".'):
            statement = statement.replace(name, f"{caller.tenant}.")
        return statement, parameters


@on("pysqlite")
def test_a_listener_that_rewrites_the_schema_is_obeyed(app, engine, budget_clock, tmp_path):
    budgets, gate = [], Gate(budget_clock)
    for name in ("red", "blue"):
        owner = app.store(url=f"sqlite:///{tmp_path / name}")
        owner.migrate()
        budgets.append(owner.create_budget("org", limits={"cost": 1_000}))
        attach = f"ATTACH '{tmp_path / name}' AS {name}"
        event.listen(engine, "connect", lambda each, _, sql=attach: each.execute(sql))
    rewrite_the_schema(engine)
    charge_together(app.store(engine, schema="red", clock=gate, lock_timeout=60), gate)
    assert [each.remaining("cost") for each in budgets] == [996, 960]


@on("psycopg")
def test_no_commit_is_shared_under_row_level_security(app, budget_clock):
    """A policy can read any setting of the session, and no query can list those."""
    role, gate = f"tenant_{token_hex(4)}", Gate(budget_clock)
    with connect(app.url) as admin:
        admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'x'")
        try:
            admin.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
            admin.execute(f"GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO {role}")
            admin.execute("ALTER TABLE budgetstore_holds ENABLE ROW LEVEL SECURITY")
            admin.execute(
                "CREATE POLICY own ON budgetstore_holds "
                "USING (request_id = current_setting('app.tenant'))"
            )
            engine = app.engine(make_url(app.url).set(username=role, password="x"))
            event.listen(
                engine,
                "checkout",
                lambda each, *_: for_the_session(each, f"SET app.tenant = '{caller.tenant}'"),
            )

            def authorize(tenant):
                caller.tenant = tenant
                return store.authorize(GRANT, tenant)

            with BudgetStore(engine, clock=gate, lock_timeout=60) as store:
                assert all(gate.let_in_together(store, [partial(authorize, t) for t in "abcde"]))
            assert commits(app.url) == 5
        finally:
            admin.execute(f"DROP OWNED BY {role}")
            admin.execute(f"DROP ROLE {role}")


@on("asyncpg")
def test_a_commit_never_runs_in_the_context_of_a_task_that_has_left(app, engine):
    """A request may change its own state after its call, while others still queue for theirs."""
    budgets, request = tenants_of(app), ContextVar("request")

    @event.listens_for(sync_engine(engine), "checkout")
    def choose(connection, *_):
        for_the_session(connection, f"SET search_path = {request.get()['tenant']}")

    store = bare(app.store(engine, lock_timeout=60))
    lines = store._executor.runtime._lines

    async def serve():
        request.set(state := {"tenant": "red"})
        try:
            await store.budget("org").spend({"cost": 1})
        finally:
            state["tenant"] = "blue"

    async def queue_three_and_cancel_the_second(blocker):
        tasks = []
        for sharing in range(3):  # the first has no company, and so a line of its own
            tasks.append(asyncio.create_task(serve()))
            await asyncio.sleep(0)
            while (
                sum(bool(j.destination) for each in lines.values() for j in each.callers) < sharing
            ):
                await asyncio.sleep(0.005)
        tasks[1].cancel()
        await asyncio.wait([tasks[1]])
        await asyncio.wait([tasks[2]], timeout=0.5)  # in which it checks out a connection again
        blocker.execute("ROLLBACK")
        await asyncio.gather(tasks[0], tasks[2])

    with connect(app.url) as blocker:
        blocker.execute("BEGIN; SELECT FROM red.budgetstore_accounts FOR UPDATE")
        app.portal.call(queue_three_and_cancel_the_second, blocker)
    assert [each.remaining("cost") for each in budgets.values()] == [998, 1_000]
