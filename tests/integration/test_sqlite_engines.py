"""The many ways in which applications set up SQLite."""

import sqlite3
import sys
from contextlib import closing

import pytest
from sqlalchemy import StaticPool, make_url, text

from budgetstore import BusyError, TransactionError
from tests.integration.drivers import SQLITE, begin_by_event, on
from tests.integration.workloads import (
    GRANT,
    ONE_CALL,
    create_orders,
    in_threads,
    make_every_call,
    run,
)

pytestmark = on(*SQLITE)
needs_312 = pytest.mark.skipif(sys.version_info < (3, 12), reason="sqlite3 has no autocommit yet.")

SET_UPS = {
    "default": lambda app, *url, **options: app.engine(*url, **options),
    "begin": lambda app, *url, **options: begin_by_event(app.engine(*url, **options)),
    "immediate": lambda app, *url, **options: begin_by_event(
        app.engine(*url, **options), "BEGIN IMMEDIATE"
    ),
    "autocommit=False": lambda app, *url, **options: app.engine(
        *url, connect_args={"autocommit": False}, **options
    ),
}


@pytest.fixture(
    params=["default", "begin", "immediate", pytest.param("autocommit=False", marks=needs_312)]
)
def set_up(request):
    return SET_UPS[request.param]


@pytest.fixture(params=["wal", "delete"])
def journal_mode(request, app):
    assert pragma(app, f"journal_mode={request.param}") == request.param
    return request.param


def pragma(app, name):
    with closing(sqlite3.connect(make_url(app.url).database)) as connection:
        return connection.execute(f"PRAGMA {name}").fetchone()[0]


def test_every_call_works_and_migrate_turns_wal_on(app, set_up, journal_mode, tmp_path):
    make_every_call(app.store(set_up(app)), tmp_path / "export")
    assert pragma(app, "journal_mode") == "wal"


@pytest.mark.parametrize("written_before", [False, True])
def test_a_joined_write_in_a_nested_transaction_follows_the_outer_one(app, set_up, written_before):
    engine = set_up(app)
    create_orders(engine)
    store, session = app.store(engine), app.session(engine)
    nest = session.run_sync if app.is_async else lambda work: work(session)
    for end, kept in [(session.rollback, 0), (session.commit, 2)]:
        if written_before:
            session.execute(text("INSERT INTO orders (id) VALUES (1)"))
        for request_id, keep in [("a", True), ("dropped", False), ("b", True)]:
            outer, inner = (nest(lambda each: each.begin_nested()) for _ in range(2))
            store.using(session).authorize(GRANT, request_id)
            nest(lambda _: (inner.commit(), outer.commit() if keep else outer.rollback()))  # noqa: B023
        end()
        assert len(store.holds()) == kept


def test_a_joined_first_write_rolls_back(app, set_up):
    engine = set_up(app)
    store, session = app.store(engine), app.session(engine)
    for end, kept in [(session.rollback, 0), (session.commit, 1)]:
        store.using(session).authorize(GRANT, "a")
        end()
        assert len(store.holds()) == kept


def test_contention_is_busy_and_never_a_refusal(app, set_up, journal_mode):
    engine = set_up(app)

    def ask(worker):
        store, admitted, calls = app.store(engine, lock_timeout=60), 0, 0
        for _ in range(10_000):
            with app.session(engine) as session:
                try:
                    if worker % 2:
                        store.using(session).usage(GRANT)
                    asked = store.using(session) if worker % 2 else store
                    admitted += asked.authorize(GRANT, f"{worker}-{calls}").allowed
                except BusyError:
                    continue
                session.commit()
            if (calls := calls + 1) == 4:
                break
        return admitted

    assert sum(in_threads(4, ask)) == 10
    assert app.store(engine).usage(GRANT).exposed == 100


def test_a_transaction_that_read_before_anothers_write_must_be_retried(app):
    store, session = app.store(), app.session(begin_by_event(app.engine()))
    assert store.using(session).usage(ONE_CALL) is None
    assert store.authorize(ONE_CALL, "a")
    with pytest.raises(BusyError, match="roll it back and retry"):
        store.using(session).authorize(ONE_CALL, "b")
    session.rollback()
    assert not store.using(session).authorize(ONE_CALL, "b")


@pytest.mark.parametrize("set_up", ["default", "begin", "immediate"], indirect=True)
@pytest.mark.parametrize("pool", [{}, {"poolclass": StaticPool}], ids=["default", "static"])
def test_an_engine_in_memory_shares_its_one_connection_safely(app, set_up, pool, tmp_path):
    engine = set_up(app, "sqlite://", **pool)
    make_every_call(app.store(engine), tmp_path / "export")
    create_orders(engine)
    store, session = app.store(engine, lock_timeout=0), app.session(engine)
    count = text("SELECT count(*) FROM orders")

    session.execute(text("INSERT INTO orders (id) VALUES (1)"))
    with pytest.raises(BusyError, match="your own open transaction"):
        store.authorize(GRANT, "unjoined")
    assert store.using(session).authorize(GRANT, "joined")
    assert session.scalar(count) == 1
    session.rollback()

    assert not store.authorize(GRANT, "joined").replayed
    assert session.scalar(count) == 0


@needs_312
def test_a_shared_connection_that_is_always_in_a_transaction_can_only_be_joined(app):
    engine = SET_UPS["autocommit=False"](app, poolclass=StaticPool)
    store, session = app.store(engine, lock_timeout=0), app.session(engine)
    assert store.using(session).authorize(GRANT, "joined")
    with pytest.raises(BusyError):
        store.authorize(GRANT, "unjoined")


@needs_312
def test_under_pythons_autocommit_only_unjoined_calls_write(app, tmp_path):
    engine = app.engine(connect_args={"autocommit": True})
    store = app.store(engine)
    make_every_call(store, tmp_path / "export")
    assert app.store().usage(GRANT) == store.usage(GRANT)
    with pytest.raises(TransactionError, match="AUTOCOMMIT"):
        store.using(app.session(engine)).authorize(GRANT, "a")


def test_an_applications_write_to_its_own_table_makes_an_unjoined_call_busy(app, engine, session):
    run(engine, "CREATE TABLE notes (body text)")
    session.execute(text("INSERT INTO notes VALUES ('hello')"))
    with pytest.raises(BusyError, match="your own open transaction"):
        app.store(engine, lock_timeout=0).authorize(GRANT, "a")
