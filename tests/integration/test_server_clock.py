"""On PostgreSQL, a store on the system clock writes nothing while that is far from the server's."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy.pool import StaticPool

from budgetstore import Allowance, ClockError, Grant
from budgetstore.storage.connections import server_clock
from budgetstore.work import context
from tests.integration.drivers import POSTGRES, SQLITE, on, statements_on
from tests.support.waiting import wait_until

YEAR_AHEAD = timedelta(days=400)
RIGHT = timedelta()


@pytest.fixture
def shift(monkeypatch):
    """Sets the system clock, as the store reads it, this far from the real time."""

    def shift(by):
        nanoseconds = by // timedelta(microseconds=1) * 1000
        monkeypatch.setattr(context, "time_ns", lambda: time.time_ns() + nanoseconds)

    return shift


@pytest.fixture
def acme(store):
    acme = store.create_budget("acme", limits={"cost": Allowance(100, per="year")})
    acme.credit("cost", 5000, request_id="pack", expires=datetime.now(UTC) + timedelta(days=365))
    return acme


@on(*POSTGRES)
@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "pgbouncer"])
def test_a_wrong_clock_writes_nothing_from_the_start_or_after_a_jump(
    request, app, store, acme, shift, pooled
):
    url = request.getfixturevalue("through_pgbouncer")(app.url) if pooled else app.url
    shift(YEAR_AHEAD)
    wrong = app.store(url=url).budget("acme")
    for by in (YEAR_AHEAD, timedelta(seconds=330), timedelta(seconds=-330), -YEAR_AHEAD):
        shift(by)
        with pytest.raises(ClockError, match="behind" if by < RIGHT else "ahead of") as refusal:
            wrong.consume({"cost": 1000})
        assert abs(refusal.value.now - refusal.value.other - by) < timedelta(seconds=20)
        shift(RIGHT)
        wrong.consume({"cost": 1})
    assert acme.remaining("cost") == 5096
    assert len(store.holds()) == 4


@on(*POSTGRES)
def test_a_joined_call_is_refused_and_leaves_the_transaction_usable(app, acme, shift):
    engine = app.engine()  # on which no store has a connection of its own
    connection = app.connection(engine)
    joined = app.store(engine).using(connection)
    for _ in ("from the start", "after a jump"):
        shift(YEAR_AHEAD)
        with pytest.raises(ClockError):
            joined.budget("acme").consume({"cost": 1000})
        with pytest.raises(ClockError):
            joined.define_plan("pro", {"cost": 1})
        shift(RIGHT)
        joined.budget("acme").consume({"cost": 1})
    connection.commit()
    assert acme.remaining("cost") == 5098


@on("psycopg")
def test_an_engine_with_a_single_connection_is_checked_too(app, acme, shift):
    shift(YEAR_AHEAD)
    with pytest.raises(ClockError):
        app.store(app.engine(poolclass=StaticPool)).budget("acme").consume({"cost": 1})


@on("psycopg", "asyncpg")
@pytest.mark.parametrize("by", [YEAR_AHEAD, -YEAR_AHEAD], ids=["ahead", "behind"])
def test_whatever_goes_by_the_clock_is_refused_but_reads_go_on(store, acme, shift, by):
    acme.consume({"cost": 1})
    hold = acme.spend({"cost": 5}, ttl=600)
    before = store.events()
    shift(by)
    for write in (
        lambda: store.define_plan("pro", {"cost": 1}),
        lambda: store.create_budget("new"),
        lambda: store.authorize(Grant("search"), "r1"),
        lambda: acme.credit("cost", 1, request_id="more"),
        lambda: acme.erase(request_id="ticket"),
        lambda: hold.extend(60),
        lambda: store.reap_expired(),
        lambda: store.reap_expired(datetime.now(UTC) + YEAR_AHEAD),
        lambda: store.reap_orphaned({}, older_than=60),
        lambda: store.prune(datetime.now(UTC) + by),
    ):
        with pytest.raises(ClockError):
            write()
    assert (store.events(), store.plans(), store.verify().problems) == (before, [], [])
    assert store.hold(hold.id).closed_at is None


@on("psycopg", "psycopg_async")
def test_a_refused_settlement_is_written_once_the_clock_is_right(store, acme, shift):
    first, second = acme.spend({"cost": 50}), acme.spend({"cost": 50})
    shift(YEAR_AHEAD)
    with pytest.raises(ClockError) as refusal:
        first.commit({"cost": 7})
    assert (refusal.value.hold_id, refusal.value.actual) == (first.id, {"cost": 7})
    with pytest.raises(ClockError), second:
        second.report({"cost": 3})
    asked = statements_on(store.engine)
    wait_until(lambda: asked)  # the backlog has tried again, in vain
    shift(RIGHT)
    wait_until(lambda: not store.holds(disposition="open"))
    assert acme.remaining("cost") == 5090


@on("psycopg")
def test_a_call_decided_just_before_the_clock_was_corrected_is_decided_again(
    store, acme, monkeypatch
):
    acme.consume({"cost": 1})
    errors = iter([int(YEAR_AHEAD.total_seconds()) * 10**9])
    monkeypatch.setattr(context, "time_ns", lambda: time.time_ns() + next(errors, 0))
    acme.consume({"cost": 1})
    assert acme.remaining("cost") == 5098
    assert max(event.recorded_at for event in store.events()) <= datetime.now(UTC)


@on("psycopg")
def test_a_few_minutes_are_allowed_and_cost_no_statement(engine, acme, shift):
    acme.consume({"cost": 1})
    statements = statements_on(engine)
    for seconds in (-270, 270):
        shift(timedelta(seconds=seconds))
        acme.consume({"cost": 1})
    assert len(statements) == 2


@on("psycopg")
def test_a_machine_that_has_slept_asks_the_server_once_and_goes_on(engine, acme, monkeypatch):
    acme.consume({"cost": 1})
    # The monotonic clock stands still during sleep, while the system's and the server's go on.
    monkeypatch.setattr(server_clock, "monotonic", lambda: time.monotonic() - 3600)
    statements = statements_on(engine)
    for _ in range(3):
        acme.consume({"cost": 1})
    assert len(statements) == 1 + 3


@on("psycopg")
def test_a_clock_that_the_caller_gave_is_trusted(app):
    store = app.store(clock=lambda: datetime.now(UTC) + YEAR_AHEAD)
    assert store.create_budget("acme").consume({"cost": 1})
    assert store.define_plan("pro", {"cost": 1}).revision == 1


@on(*SQLITE)
def test_sqlite_has_no_clock_of_its_own_to_disagree(store, shift):
    shift(YEAR_AHEAD)
    assert store.create_budget("acme").consume({"cost": 1})
    assert store.reap_expired() == 0
