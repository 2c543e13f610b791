"""Rolling windows, windows from first use, and limits on concurrency."""

import io
from datetime import timedelta
from random import Random

import pytest
from sqlalchemy import func, select

from budgetstore import BudgetExceededError, Concurrent, Consume, Limit, models
from budgetstore.storage.rows import conversions
from tests.contract.helpers import DAY, HOUR, expect, raises, utc

A_DAY, AN_HOUR, HOURS_5 = timedelta(days=1), timedelta(hours=1), timedelta(hours=5)


@pytest.fixture
def rolling(store):
    return store.create_budget("b", limits={"cost": Limit(100, rolling=AN_HOUR)})


@pytest.fixture
def session(store):
    return store.create_budget("b", limits={"cost": Limit(100, per=HOURS_5)})


def window(budget, resource="cost"):
    [only] = budget.snapshot().resources[resource].windows
    return only


def test_midnight_does_not_double_a_rolling_limit(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(100, rolling=A_DAY)})
    clock.set(utc("2030-05-15 23:50"))
    budget.consume({"cost": 100})
    for moment, left in [("16 00:10", 0), ("16 23:50", 0), ("17 00:14", 100)]:
        clock.set(utc(f"2030-05-{moment}"))
        assert budget.remaining("cost") == left
    assert budget.history("cost") == []


def test_a_rolling_limit_resets_when_enough_has_left_for_the_request(rolling, clock):
    for amount in (20, 30, 50):
        rolling.consume({"cost": amount})
        clock.advance(600)
    expect(window(rolling), kind="rolling", per=AN_HOUR, resets_at=utc("2030-05-15 13:01"))
    for amount, moment in [(20, "13:01"), (21, "13:11"), (100, "13:21")]:
        due = utc(f"2030-05-15 {moment}")
        with raises(BudgetExceededError, consumed=100, resets_at=due, retry_at=due):
            rolling.consume({"cost": amount})
    with raises(BudgetExceededError, resets_at=None, reason="too_large"):
        rolling.consume({"cost": 101})
    clock.set(utc("2030-05-15 13:11"))
    assert rolling.spend({"cost": 50}).valid_until == utc("2030-05-15 13:12")


def test_growth_and_overage_must_fit_every_span_that_contains_the_hold(rolling, clock):
    hold = rolling.spend({"cost": 1})
    clock.advance(1_800)
    rolling.consume({"cost": 90})
    clock.advance(3 * HOUR)
    rolling.consume({"cost": 100})
    with raises(BudgetExceededError, remaining=9, retry_at=None):
        hold.grow({"cost": 99})
    hold.grow({"cost": 4})
    hold.commit({"cost": 30}, overage="charge")
    assert rolling.snapshot().resources["cost"].owed == 20


def test_a_hold_may_grow_between_two_full_spans_that_do_not_meet(rolling, clock):
    rolling.consume({"cost": 60})
    clock.advance(2_400)
    hold = rolling.spend({"cost": 1})
    clock.advance(2_400)
    rolling.consume({"cost": 60})
    hold.grow({"cost": 39})
    with raises(BudgetExceededError):
        hold.grow({"cost": 1})


def test_a_worker_whose_clock_is_behind_counts_what_came_later(rolling, open_store, clock):
    behind = open_store(clock=lambda: clock() - timedelta(minutes=5)).budget("b")
    behind.consume({"cost": 1})
    rolling.consume({"cost": 90})
    with raises(BudgetExceededError, remaining=9):
        behind.consume({"cost": 10})


def test_a_new_rolling_limit_counts_what_was_spent_before_it_and_while_it_was_gone(store, clock):
    budget, limit = store.create_budget("b"), Limit(100, rolling=AN_HOUR)
    for amount in (1, 2, 4):
        budget.child(str(amount)).consume({"cost": amount})
        clock.advance(1_500)
    budget.set_limits({"cost": limit})
    assert budget.remaining("cost") == 94
    budget.set_limits({"cost": Limit(None, rolling=AN_HOUR)})
    for amount in (8, 16):
        budget.consume({"cost": amount})
        clock.advance(400)
    budget.set_limits({"cost": limit})
    assert budget.remaining("cost") == 72


def test_a_new_rolling_limit_counts_pruned_spending(store, clock):
    budget = store.create_budget("b")
    budget.consume({"cost": 1})
    clock.advance(600)
    store.prune(clock())
    budget.set_limits({"cost": Limit(100, rolling=AN_HOUR)})
    assert budget.remaining("cost") == 99


def test_no_span_passes_the_limit_and_no_room_is_withheld_for_long(store, open_store, clock):
    length, random, charged = timedelta(seconds=61), Random(7), []
    store.create_budget("b", limits={"cost": Limit(30, rolling=length)})
    workers = [store.budget("b"), open_store().budget("b")]

    def used(span):
        return sum(amount for at, amount in charged if at > clock() - span)

    for _ in range(80):
        clock.advance(random.choice([0, 0.4, 3, 11]))
        amount = random.randint(1, 9)
        try:
            random.choice(workers).consume({"cost": amount})
            charged.append((clock(), amount))
            assert used(length) <= 30
        except BudgetExceededError:
            assert used(length * 61 / 60) + amount > 30
    assert 15 < len(charged) < 70


def test_a_rolling_alert_is_given_once_for_the_length_of_the_window(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(100, rolling=AN_HOUR, alert_at=[50])})
    for _ in range(8):
        budget.consume({"cost": 25})
        clock.advance(1_200)
    assert [event.recorded_at for event in store.events(kind="threshold")] == [
        utc("2030-05-15 12:20"),
        utc("2030-05-15 13:40"),
    ]
    store.prune(clock())


def test_prune_removes_the_buckets_that_no_hold_can_need(store, rolling, open_store, clock):
    def buckets():
        counted = select(func.count()).where(models.CounterRow.per.startswith("rolling"))
        with store.engine.begin() as connection:
            return connection.scalar(counted)

    old = rolling.consume({"cost": 7})
    clock.advance(DAY)
    hold = rolling.spend({"cost": 1}, ttl=9 * DAY)
    for _ in range(4):
        clock.advance(2_400)
        rolling.consume({"cost": 50})
    clock.advance(DAY)
    store.correct(old.hold_id, {"cost": 6}, event_id="recent", reason="keeps the hold")
    rolling.consume({"cost": 1})
    assert buckets() == 7
    open_store().prune(clock() - AN_HOUR)
    assert buckets() == 3
    store.correct(old.hold_id, {"cost": 0}, event_id="refund", reason="its bucket is gone")
    with raises(BudgetExceededError, remaining=49):
        hold.grow({"cost": 50})


def test_a_session_window_opens_at_first_use(session, clock):
    expect(window(session), remaining=100, starts_at=None, resets_at=None)
    with raises(BudgetExceededError, resets_at=None):
        session.consume({"cost": 101})
    session.set_limits({"cost": Limit(100, per=HOURS_5, alert_at=[100])})
    clock.set(utc("2030-05-16 10:17"))
    assert session.spend({"cost": 100}).valid_until == utc("2030-05-16 15:17")
    clock.set(utc("2030-05-16 15:16"))
    with raises(BudgetExceededError, resets_at=utc("2030-05-16 15:17")):
        session.consume({"cost": 1})
    clock.set(utc("2030-05-16 15:17"))
    assert session.remaining("cost") == 100
    clock.set(utc("2030-05-16 18:00"))
    session.consume({"cost": 1})
    expect(window(session), per=HOURS_5, consumed=1, resets_at=utc("2030-05-16 23:00"))
    assert [each.reserved for each in session.history("cost")] == [100]


def test_a_change_of_plan_opens_no_session(store):
    store.define_plan("free", {"cost": Limit(10, per=HOURS_5)})
    store.define_plan("pro", {"cost": Limit(100, per=HOURS_5)})
    budget = store.create_budget("b", plan="free")
    store.define_plan("free", {"cost": Limit(20, per=HOURS_5)})
    budget.set_plan("pro")
    expect(window(budget), remaining=100, resets_at=None)


def test_every_worker_spends_in_the_session_that_one_of_them_opened(session, open_store, clock):
    other = open_store().budget("b")
    other.consume({"cost": 1})
    clock.advance(DAY)
    session.consume({"cost": 60})
    clock.advance(60)
    with raises(BudgetExceededError, consumed=60):
        other.consume({"cost": 60})
    other.top_up("cost", 20, request_id="t", per=HOURS_5)
    assert session.consume({"cost": 60})


def test_a_clock_that_is_behind_opens_no_fresh_session(session, open_store, clock):
    session.consume({"cost": 60})
    behind = open_store(clock=lambda: clock() - timedelta(seconds=2)).budget("b")
    behind.consume({"cost": 30})
    assert session.remaining("cost") == behind.remaining("cost") == 10


def test_slots_come_back_however_a_hold_ends(store):
    org = store.create_budget("org", limits={"runs": Concurrent(3)})
    team = org.child("team")
    holds = [team.reserve({"runs": 1}) for _ in range(3)]
    with raises(BudgetExceededError, kind="concurrent", reason="in_flight", retry_at=None):
        team.spend({"runs": 1})
    with raises(BudgetExceededError, reserved=3, consumed=0):
        holds[0].grow({"runs": 1})
    holds[0].commit({"runs": 5}, overage="charge")
    holds[1].release()
    expect(window(org, "runs"), limit=3, consumed=0, reserved=1, remaining=2)
    assert org.snapshot().resources["runs"].unaccounted == 0
    org.set_limits({"runs": Concurrent(None)})
    expect(org.snapshot().resources["runs"], limit=None, consumed=5)


def test_a_budget_with_no_slots_admits_nothing(store):
    budget = store.create_budget("b", limits={"runs": Concurrent(0)})
    with raises(BudgetExceededError, kind="concurrent", limit=0):
        budget.spend({"runs": 1})


def test_the_slots_of_holders_that_were_killed_come_back_with_no_reaper(store, open_store, clock):
    budget = store.create_budget("b", limits={"runs": Concurrent(3)})
    for admit in ("spend", "spend", "reserve"):
        getattr(open_store().budget("b"), admit)({"runs": 1}, ttl=60)
    clock.advance(59)
    with raises(BudgetExceededError):
        budget.spend({"runs": 1})
    clock.advance(1)
    assert budget.spend({"runs": 3})


EVERY_KIND = [
    Limit(9, "minute"),
    Limit(8, HOURS_5, alert_at=[50]),
    Limit(7, rolling=AN_HOUR, alert_at=[50]),
    Limit(1, "quarter", enforce=False),
    Concurrent(6),
]


def test_every_kind_binds_in_a_batch_and_in_a_callers_transaction(store):
    budget = store.create_budget("b", limits={"cost": EVERY_KIND})
    batch = [Consume("b", {"cost": 3}) for _ in range(3)]
    with store.engine.begin() as connection:
        results = store.using(connection).apply(batch)
    assert [(each.allowed, len(each.warnings)) for each in results[:2]] == [(True, 1), (True, 1)]
    assert [each.limit for each in results[2].denial.blockers] == [8, 7]
    assert budget.remaining("cost") == 1


def test_every_kind_survives_prune_export_and_import(store, open_store, clock, tmp_path):
    budget = store.create_budget("b", limits={"cost": EVERY_KIND})
    for _ in "ab":
        budget.consume({"cost": 2})
        clock.advance(900)
    budget.set_limits({"cost": Limit(70, rolling=AN_HOUR)})
    budget.free({"cost": 1}, request_id="f")
    budget.spend({"cost": 1})
    assert store.prune(clock()).holds == 2
    store.export_to(file := io.StringIO())
    copy = open_store(f"sqlite:///{tmp_path}/copy.db")
    copy.migrate()
    copy.import_from(io.StringIO(file.getvalue()))
    assert copy.budget("b").snapshot() == budget.snapshot()
    assert copy.budget("b").limits() == budget.limits()
    assert budget.remaining("cost") == 3


def test_a_step_on_an_old_hold_reads_none_of_the_buckets_since(
    store, open_store, clock, monkeypatch
):
    limits = [Limit(100, rolling=timedelta(seconds=60)), Limit(1_000, "minute"), Limit(999, "day")]
    budget = store.create_budget("b", limits={"cost": limits})
    hold = budget.spend({"cost": 1})
    for amount in [90] + [1] * 15:
        clock.advance(60)
        budget.consume({"cost": amount})
    read, state = set(), conversions.COUNTER.state

    def noting(record):
        read.add((record["per"], record["starts_at"]))
        return state(record)

    with monkeypatch.context() as patch:
        patch.setattr(conversions.COUNTER, "state", noting)
        late = open_store()
        late.attach(hold.id).commit({"cost": 30}, overage="charge")
    assert len(read) < 12
    expect(budget.snapshot().resources["cost"], owed=20)
    assert late.budget("b").remaining("cost") == 98
    between = store.holds()[8]
    late.correct(between.hold_id, {"cost": 0}, event_id="refund", reason="in what was not read")
