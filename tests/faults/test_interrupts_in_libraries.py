"""A signal handler's exception reaches the caller, even from inside SQLAlchemy or a driver."""

import inspect
import signal
import sys
import threading

import pytest
from sqlalchemy import create_engine, event, make_url

from budgetstore import BudgetStore, Grant, StorageError
from tests.concurrency.observing import connections_in_use
from tests.integration.drivers import on
from tests.support.ways import trace

GRANT = Grant("api")


class TimeLimit(Exception):
    """What a task queue raises from a signal handler."""


@pytest.fixture(params=[KeyboardInterrupt, TimeLimit, TimeoutError])
def interrupt(request):
    """The exception that SIGUSR1 raises."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("Signals reach only the main thread.")

    def handler(*_):
        raise request.param

    previous = signal.signal(signal.SIGUSR1, handler)
    yield request.param
    signal.signal(signal.SIGUSR1, previous)


@on("pysqlite", "psycopg", "psycopg2")
@pytest.mark.parametrize("step", ["connect", "before_cursor_execute", "commit"])
def test_a_cleanup_that_fails_does_not_hide_the_interrupt(app, step, interrupt):
    """As when SQLAlchemy rolls back a first connection whose query is still on its way."""
    engine, steps = app.engine(), []

    @event.listens_for(engine, step)
    def fail_to_clean_up(*_):
        if not steps:
            steps.append(step)
            try:
                signal.raise_signal(signal.SIGUSR1)
            finally:
                raise engine.dialect.loaded_dbapi.OperationalError("a command is in progress")

    store = app.store(engine)
    with pytest.raises(interrupt):
        store.authorize(GRANT, "interrupted")
    assert connections_in_use(store) == 0
    assert store.authorize(GRANT, "next")


@on("psycopg")
def test_an_interrupt_that_the_caller_has_already_caught_is_not_raised_again(app, interrupt):
    store = app.store(url=make_url(app.url).set(database="no such database"))
    try:
        signal.raise_signal(signal.SIGUSR1)
    except interrupt:
        with pytest.raises(StorageError, match="could not connect"):
            store.check()


def signal_on_entering(chosen, call):
    """Make the call, and send the signal as it enters the first function that is `chosen`."""

    def watch(frame, kind, _):
        if kind == "call" and chosen(frame):
            sys.setprofile(None)
            signal.raise_signal(signal.SIGUSR1)

    sys.setprofile(watch)
    try:
        call()
    finally:
        sys.setprofile(None)


@on("pysqlite", "psycopg")
@pytest.mark.parametrize("interrupt", [TimeLimit], indirect=True)
def test_no_function_of_the_pool_or_the_driver_swallows_a_time_limit(app, interrupt):
    """One new function is interrupted in each round, from connecting through to closing."""
    tried = []

    def is_new(frame):
        code = frame.f_code
        wanted = any(part in code.co_filename for part in PLUMBING)
        # Python itself discards an exception from a finalizer, or from closing a generator.
        discarded = code.co_name == "__del__" or code.co_flags & inspect.CO_GENERATOR
        if not wanted or discarded or code in tried or is_in_a_finalizer(frame):
            return False
        tried.append(code)
        return True

    while True:
        engine = create_engine(app.engine().url, pool_recycle=0)
        trace(engine)
        with BudgetStore(engine) as store:
            before = len(tried)
            try:
                signal_on_entering(is_new, lambda: (store.usage(GRANT), store.usage(GRANT)))
            except interrupt:
                assert connections_in_use(store) == 0
                continue
        assert len(tried) == before, f"swallowed in {tried[-1]}"
        break
    assert len(tried) > 50


PLUMBING = ("storage/connections/", "sqlalchemy/pool/", "sqlalchemy/engine/base", "psycopg/conn")


def is_in_a_finalizer(frame):
    while (
        frame
        and frame.f_code.co_name != "__del__"
        and not frame.f_code.co_filename.endswith("weakref.py")
    ):
        frame = frame.f_back
    return frame is not None


@on("pysqlite")
def test_ctrl_c_in_mid_statement_does_not_discard_a_database_in_memory(app):
    """SQLAlchemy would close the connection, which holds the only copy of the data."""
    store = app.store(app.engine("sqlite://"))
    store.migrate()

    def press_ctrl_c(frame, kind, function):
        if kind == "c_call" and function.__name__ == "executemany":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(press_ctrl_c)
        try:
            store.authorize(GRANT, "interrupted")
        finally:
            sys.setprofile(None)
    assert store.authorize(GRANT, "next").usage.invocation_count == 1
