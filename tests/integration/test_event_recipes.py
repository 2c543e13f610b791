"""The event listeners that SQLAlchemy's own documentation recommends work on the store's calls."""

import os
import time

import pytest
from sqlalchemy import Connection, event, exc, select
from sqlalchemy.pool import ConnectionPoolEntry, PoolProxiedConnection

from tests.integration.drivers import POSTGRES, SQLITE, on, sync_engine
from tests.integration.workloads import GRANT


def time_queries(engine, seen):
    """From the FAQ on performance."""

    @event.listens_for(engine, "before_cursor_execute")
    def start(connection, *_):
        connection.info.setdefault("query_start_time", []).append(time.time())

    @event.listens_for(engine, "after_cursor_execute")
    def stop(connection, *_):
        seen.append(time.time() - connection.info["query_start_time"].pop(-1))


def count_after_each_query(engine, seen):
    @event.listens_for(engine, "after_cursor_execute")
    def count(connection, *_):
        assert type(connection) is Connection
        assert isinstance(connection.connection, PoolProxiedConnection)
        assert not connection.connection.is_detached
        connection.info["queries"] = connection.info.get("queries", 0) + 1
        seen.append(connection.info["queries"])


def add_comments(engine, seen):
    """From the reference for `before_cursor_execute`."""

    @event.listens_for(engine, "before_cursor_execute", retval=True)
    def comment(connection, cursor, statement, parameters, context, executemany):
        seen.append(connection.get_execution_options())
        return statement + " -- some comment", parameters


def ping_on_connect(engine, seen):
    """From "Custom / Legacy Pessimistic Ping"."""

    @event.listens_for(engine, "engine_connect")
    def ping(connection):
        seen.append(connection.scalar(select(1)))
        connection.rollback()  # or on SQLAlchemy 2.0 a Session would not commit this connection


def check_the_process_id(engine, seen):
    """From "Using Connection Pools with Multiprocessing". The first checkout reconnects."""

    @event.listens_for(engine, "connect")
    def note(dbapi_connection, record):
        record.info["pid"] = os.getpid() if seen else 0

    @event.listens_for(engine, "checkout")
    def check(dbapi_connection, record, proxy):
        assert isinstance(record, ConnectionPoolEntry)
        seen.append(record.info["pid"])
        if record.info["pid"] != os.getpid():
            raise exc.DisconnectionError("the connection belongs to another process")


def reset_on_return(engine, seen):
    """From "Custom Reset-on-Return Schemes"."""

    @event.listens_for(engine, "reset")
    def reset(dbapi_connection, record, state):
        seen.append(state.terminate_only)
        if engine.name == "postgresql":
            for statement in ("CLOSE ALL", "RESET ALL", "DISCARD TEMP"):
                dbapi_connection.cursor().execute(statement)
        dbapi_connection.rollback()


def execute_it_ourselves(engine, seen):
    """From the reference for `do_execute`."""

    @event.listens_for(engine, "do_execute")
    def execute(cursor, statement, parameters, context):
        seen.append(statement)
        cursor.execute(statement, parameters)
        return True


def emit_our_own_begin(engine, seen):
    """From the SQLite dialect's notes on transactions."""

    @event.listens_for(engine, "connect")
    def disable_begin(dbapi_connection, record):
        dbapi_connection.isolation_level = None

    event.listen(engine, "begin", lambda each: seen.append(each.exec_driver_sql("BEGIN")))


def set_the_search_path(engine, seen):
    """From "Setting Alternate Search Paths on Connect"."""

    @event.listens_for(engine, "connect", insert=True)
    def set_path(dbapi_connection, record):
        seen.append(dbapi_connection.autocommit)
        dbapi_connection.autocommit = True
        dbapi_connection.cursor().execute("SET SESSION search_path = public")
        dbapi_connection.autocommit = seen[-1]


def assert_calls_work_under(recipe, app):
    engine, seen = app.engine(), []
    recipe(sync_engine(engine), seen)
    store = app.store(engine)
    budget = store.create_budget("org", limits={"cost": 100})
    budget.spend({"cost": 10}).commit({"cost": 7})
    assert budget.consume({"cost": 1})
    with app.session(engine) as session:
        store.using(session).authorize(GRANT, "joined")
        session.commit()
    assert (budget.remaining("cost"), len(store.holds())) == (92, 3)
    assert seen


@pytest.mark.parametrize(
    "recipe",
    [
        time_queries,
        count_after_each_query,
        add_comments,
        ping_on_connect,
        check_the_process_id,
        reset_on_return,
        execute_it_ourselves,
    ],
)
@on("pysqlite", "psycopg", "asyncpg")
def test_a_recipe_for_any_database(app, recipe):
    assert_calls_work_under(recipe, app)


@on(*SQLITE)
def test_the_recipe_for_transactions_on_sqlite(app):
    assert_calls_work_under(emit_our_own_begin, app)


@on(*POSTGRES)
def test_the_recipe_for_a_search_path(app):
    assert_calls_work_under(set_the_search_path, app)
