"""Whatever the application's isolation level, a call is right or raises a typed error."""

from contextlib import suppress

import pytest
from sqlalchemy import select

from budgetstore import BusyError, FencedError, Grant, TransactionError
from tests.integration.drivers import POSTGRES, on
from tests.integration.workloads import GRANT, ONE_CALL, in_threads

snapshot_levels = pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])


def race(app, engine):
    def ask(worker):
        store = app.store(engine, lock_timeout=60)
        return sum(store.authorize(GRANT, f"{worker}-{call}").allowed for call in range(4))

    return sum(in_threads(4, ask))


def test_under_autocommit_there_is_no_transaction_to_join(app, engine, store):
    by_engine = app.session(app.engine(isolation_level="AUTOCOMMIT"))
    by_option = app.connection(engine).execution_options(isolation_level="AUTOCOMMIT")
    for theirs in [by_engine, by_option]:
        with pytest.raises(TransactionError, match="AUTOCOMMIT"):
            store.using(theirs).authorize(GRANT, "a")
    assert store.events() == []


def test_unjoined_calls_keep_the_cap_under_autocommit(app):
    engine = app.engine(isolation_level="AUTOCOMMIT")
    assert race(app, engine) == 10
    app.store(engine).migrate()
    assert app.store(engine).verify().ok


@on(*POSTGRES)
@snapshot_levels
def test_unjoined_calls_keep_the_cap_and_never_ask_for_a_retry(app, level):
    engine = app.engine(isolation_level=level)
    assert race(app, engine) == 10
    app.store(engine).migrate()
    assert app.connection(engine).get_isolation_level() == level


@on(*POSTGRES)
@snapshot_levels
def test_a_snapshot_older_than_anothers_spending_is_busy(app, level):
    store, other = app.store(), app.store()
    session = app.session(app.engine(isolation_level=level))
    remembered = Grant("remembered", max_invocations=2)
    store.authorize(remembered, "first")
    for grant in [ONE_CALL, remembered]:
        session.execute(select(1))
        assert other.authorize(grant, "last")
        with pytest.raises(BusyError, match="roll it back and retry"):
            store.using(session).authorize(grant, "one too many")
        assert session.scalar(select(1)) == 1
        session.rollback()
        assert not store.using(session).authorize(grant, "one too many")
        session.commit()


@on(*POSTGRES)
@snapshot_levels
def test_a_snapshot_older_than_a_claim_cannot_write(app, level):
    store, session = app.store(), app.session(app.engine(isolation_level=level))
    store.authorize(GRANT, "before")
    session.execute(select(1))
    app.store().claim("owner")
    with pytest.raises(BusyError):
        store.using(session).authorize(GRANT, "after")
    session.rollback()
    with pytest.raises(FencedError):
        store.using(session).authorize(GRANT, "after")


def test_a_claim_waits_for_a_joined_write(app, store, session):
    store.using(session).authorize(GRANT, "a")
    with pytest.raises(BusyError):
        app.store(lock_timeout=0.02).claim("owner")
    session.commit()
    assert app.store().claim("owner").epoch == 2


@on(*POSTGRES)
def test_a_deadlock_between_joined_transactions_is_busy_for_one_of_them(app, engine):
    store = app.store(engine, lock_timeout=60)
    sessions, grants = [app.session(engine), app.session(engine)], [Grant("a"), Grant("b")]
    for session, grant in zip(sessions, grants, strict=True):
        store.using(session).authorize(grant, "own")

    def cross(index):
        with sessions[index] as session:
            with suppress(BusyError):
                store.using(session).authorize(grants[1 - index], "other's")
                session.commit()
                return "committed"
            assert session.scalar(select(1)) == 1
            return "busy"

    assert sorted(in_threads(2, cross)) == ["busy", "committed"]
    assert [usage.invocation_count for usage in store.usages()] == [1, 1]
