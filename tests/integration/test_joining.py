"""`store.using(...)`: our writes live and die with the caller's transaction."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session

from budgetstore import (
    AsyncBudgetStore,
    BudgetExceededError,
    BudgetStore,
    BusyError,
    ConflictError,
    InvalidInputError,
    InvariantError,
    NotFoundError,
    ReservationExceededError,
    StorageError,
    TransactionError,
)
from tests.integration.drivers import POSTGRES, SQLITE, bare, on
from tests.integration.workloads import (
    GRANT,
    ONE_CALL,
    Order,
    create_orders,
    make_every_joinable_call,
    run,
)


def test_our_rows_roll_back_and_commit_with_theirs(app, engine, store):
    create_orders(engine)
    for number, borrow in enumerate([app.session, app.scoped_session, app.connection]):
        theirs = borrow(engine)
        joined = store.using(theirs)
        for end, kept in [(theirs.rollback, number), (theirs.commit, number + 1)]:
            assert not joined.authorize(GRANT, f"r{number}").replayed
            theirs.execute(Order.__table__.insert().values(id=number))
            assert len(store.events()) == number
            end()
            with engine.connect() as other:
                assert len(other.scalars(select(Order.id)).all()) == len(store.holds()) == kept


def test_joining_neither_flushes_nor_ends_the_session(engine, store, session):
    create_orders(engine)
    session.add(order := Order(id=1))
    assert store.using(session).authorize(ONE_CALL, "a")
    assert not store.using(session).authorize(ONE_CALL, "b")
    store.using(session).close()
    assert list(session.new) == [order]

    session.flush()
    session.rollback()
    assert session.get(Order, 1) is None
    assert store.events() == []


def test_every_joinable_call_sees_the_ones_before_and_commits_nothing(store, session):
    make_every_joinable_call(store.using(session))
    session.rollback()
    assert store.events() == store.usages() == store.budgets() == []


def test_errors_leave_the_transaction_usable(store, session):
    joined = store.using(session)
    budget = joined.create_budget("org", limits={"cost": 5})
    hold_id = joined.authorize(GRANT, "a").hold_id
    for error, call in [
        (BudgetExceededError, lambda: budget.consume({"cost": 6})),
        (ConflictError, lambda: joined.authorize(GRANT, "a", exposure=1)),
        (ConflictError, lambda: joined.authorize(GRANT, "b", event_id=f"{hold_id}:authorize")),
        (InvariantError, lambda: joined.reconcile(hold_id, 1)),
        (NotFoundError, lambda: joined.budget("typo").consume({"cost": 1})),
        (ReservationExceededError, lambda: budget.reserve({"cost": 2}).commit({"cost": 3})),
    ]:
        with pytest.raises(error):
            call()
        assert session.scalar(select(1)) == 1
    session.commit()
    assert store.budget("org").remaining("cost") == 2  # the overage of 1 is owed
    assert len(store.events(allowed=False)) == 1
    assert store.verify().ok


def test_a_write_that_the_database_rejects_is_undone_whole(app, engine, store, session):
    run(
        engine,
        "CREATE TRIGGER picky BEFORE INSERT ON budgetstore_events WHEN NEW.hold_id LIKE '%seven%' "
        "BEGIN SELECT RAISE(FAIL, 'no sevens'); END"
        if app.driver in SQLITE
        else "ALTER TABLE budgetstore_events ADD CHECK (strpos(hold_id, 'seven') = 0)",
    )
    store.using(session).authorize(GRANT, "a", exposure=1)
    with pytest.raises(StorageError):
        store.using(session).authorize(GRANT, "seven", exposure=7)
    session.commit()
    assert store.usage(GRANT).exposed == 1
    assert store.verify().ok


def test_the_callers_savepoint_takes_back_only_what_followed_it(store, session):
    store.using(session).authorize(GRANT, "kept")
    session.execute(text("SAVEPOINT theirs"))
    store.using(session).authorize(GRANT, "undone")
    session.execute(text("ROLLBACK TO SAVEPOINT theirs"))
    assert store.using(session).authorize(GRANT, "later").usage.exposed == 20
    session.commit()
    assert [hold.request_id for hold in store.holds()] == ["kept", "later"]


def test_a_write_that_was_rolled_back_is_forgotten(store, session):
    hold_id = store.authorize(ONE_CALL, "a").hold_id
    store.using(session).reverse(hold_id)
    session.rollback()
    assert not store.authorize(ONE_CALL, "b")

    budget = store.create_budget("org", limits={"cost": 1})
    store.using(session).budget("org").set_limits({"cost": 9})
    store.using(session).budget("org").consume({"cost": 1})
    session.rollback()
    with pytest.raises(BudgetExceededError):
        budget.consume({"cost": 2})

    store.using(session).create_budget("ghost").consume({"cost": 1})
    session.rollback()
    with pytest.raises(NotFoundError):
        store.budget("ghost").consume({"cost": 1})


def test_what_a_rollback_must_not_erase_is_refused(store, session, tmp_path):
    joined = store.using(session)
    budget = joined.create_budget("org")
    hold = budget.reserve({"cost": 1})
    before = joined.events()
    for call in [
        lambda: joined.spend(GRANT, "a"),
        lambda: budget.spend({"cost": 1}),
        hold.__enter__,
        hold.capture,
        lambda: joined.claim("owner"),
        joined.unclaim,
        joined.reap_expired,
        lambda: joined.reap_orphaned({}, older_than=0),
        joined.reaper,
        joined.migrate,
        joined.verify,
        lambda: joined.prune(datetime.now(UTC)),
        lambda: joined.export_to(tmp_path / "export"),
        lambda: joined.import_from(tmp_path / "export"),
    ]:
        with pytest.raises(TransactionError, match=r"without using\(\)"):
            call()
    assert joined.events() == before


def test_an_unjoined_hold_survives_a_rollback_and_keeps_no_lock(app, store, session):
    session.execute(select(1))
    with store.spend(GRANT, "a"):
        assert app.store(lock_timeout=0).authorize(GRANT, "b")
    session.rollback()
    assert store.usage(GRANT).committed == 20


def test_an_unjoined_call_behind_the_callers_own_write_names_that_cause(
    app, engine, session, whose
):
    store = app.store(engine if whose == "borrowed" else None, lock_timeout=0.05)
    store.using(session).authorize(GRANT, "joined")
    with pytest.raises(BusyError, match="your own open transaction"):
        store.authorize(GRANT, "unjoined")
    session.commit()
    assert store.authorize(GRANT, "unjoined").usage.exposed == 20


def test_a_joined_call_that_waits_too_long_is_busy_and_can_be_repeated(app, engine, session):
    store, other = app.store(engine, lock_timeout=0.05), app.session(engine)
    store.using(other).authorize(GRANT, "first")
    with pytest.raises(BusyError):
        store.using(session).authorize(GRANT, "second")
    other.commit()
    assert store.using(session).authorize(GRANT, "second").usage.exposed == 20


@on("pysqlite", "aiosqlite")
def test_only_a_session_or_connection_of_the_stores_own_kind_can_be_joined(app, engine, store):
    for wrong in [None, engine, Session() if app.is_async else AsyncSession()]:
        with pytest.raises(InvalidInputError, match="using takes"):
            store.using(wrong)


@on("aiosqlite")
def test_an_async_connection_must_have_been_started(engine, store):
    with pytest.raises(TransactionError, match="not been started"):
        store.using(bare(engine).connect())


@on("psycopg")
def test_a_session_on_another_kind_of_database_is_refused(session):
    with BudgetStore("sqlite://") as store, pytest.raises(InvalidInputError, match="postgresql"):
        store.using(session).authorize(GRANT, "a")


def test_a_closed_connection_or_unbound_session_has_no_transaction(app, engine, store):
    closed = app.connection(engine)
    closed.close()
    for theirs in [closed, app.session(None)]:
        with pytest.raises(TransactionError, match="no usable transaction"):
            store.using(theirs).authorize(GRANT, "a")


@on(*POSTGRES)
def test_a_transaction_that_has_already_failed_must_be_rolled_back_first(store, session):
    with pytest.raises(DBAPIError):
        session.execute(text("SELECT 1 / 0"))
    with pytest.raises(TransactionError, match="roll it back"):
        store.using(session).authorize(GRANT, "a")
    session.rollback()
    assert store.using(session).authorize(GRANT, "a")


@on("psycopg2", "asyncpg")
def test_a_store_joins_a_session_on_another_driver(app, session):
    store = app.kept((AsyncBudgetStore if app.is_async else BudgetStore)(app.url), "close")
    store.authorize(GRANT, "a")
    store.using(session).authorize(GRANT, "b")
    session.commit()
    assert store.usage(GRANT).exposed == 20


def test_a_handle_may_be_both_joined_and_acting(app, engine, store):
    session = app.scoped_session(engine)
    store.acting("ann").using(session).create_budget("kept").consume({"cost": 1})
    session.commit()
    store.using(session).acting("bob").budget("kept").consume({"cost": 1}, request_id="undone")
    assert [each.actor for each in store.using(session).events(request_id="undone")] == ["bob"]
    session.rollback()
    assert [each.actor for each in store.events()] == ["ann", "ann"]
