"""Limits per seat: more seats count at once, and fewer at each limit's next reset."""

import io
from datetime import date, timedelta

import pytest

from budgetstore import (
    Allowance,
    BudgetExceededError,
    BudgetOverflowError,
    BudgetStore,
    ClockError,
    Concurrent,
    ConflictError,
    InvalidInputError,
    Limit,
    SetSeats,
)
from budgetstore.testing import Clock
from tests.contract.helpers import MAX, expect, nothing_written, raises, utc
from tests.contract.wallets import FEBRUARY, MARCH, use

either_kind = pytest.mark.parametrize("kind", [Limit, Allowance])


@pytest.fixture
def clock():
    return Clock(utc("2030-01-15"))


def team(store, *limits, seats=5):
    store.define_plan("team", {"cost": list(limits)})
    return store.create_budget("acme", plan="team", seats=seats)


def monthly(kind, **options):
    return kind(100, per="month", per_seat=True, **options)


def spends_exactly(budget, amount):
    assert budget.remaining("cost") == amount
    use(budget, amount)
    with raises(BudgetExceededError):
        use(budget, 1)


def limits_by_period(budget):
    return {window.per: window.limit for window in budget.snapshot().resources["cost"].windows}


@either_kind
def test_more_seats_count_at_once_and_fewer_at_the_reset(store, clock, kind):
    acme = team(store, monthly(kind))
    spends_exactly(acme, 500)
    acme.set_seats(8)
    acme.set_seats(2)
    assert acme.snapshot().seats == 2
    spends_exactly(acme, 300)
    clock.set(FEBRUARY)
    spends_exactly(acme, 200)
    assert [(window.limit, window.consumed) for window in acme.history("cost")] == [(800, 800)]


@either_kind
def test_swapping_seats_makes_no_credit(store, kind):
    acme = team(store, monthly(kind))
    use(acme, 450)
    for seats in (4, 5, 0, 5, 3, 4):
        acme.set_seats(seats)
        assert acme.remaining("cost") == 50


def test_each_limit_waits_for_its_own_reset(store, clock):
    daily, weekly = Limit(10, per="day", per_seat=True), Limit(900, per="week")
    acme = team(store, daily, weekly, monthly(Limit))
    acme.set_seats(3)
    clock.set(utc("2030-01-16"))
    assert limits_by_period(acme) == {"day": 30, "week": 900, "month": 500}
    acme.set_seats(1)
    assert limits_by_period(acme) == {"day": 30, "week": 900, "month": 500}
    clock.set(FEBRUARY)
    assert limits_by_period(acme) == {"day": 10, "week": 900, "month": 100}


def test_limits_with_no_reset_follow_the_count_at_once(store):
    limits = {
        "lifetime": Limit(10, per_seat=True),
        "rolling": Limit(10, rolling=3_600, per_seat=True),
        "session": Limit(10, per=3_600, per_seat=True),
        "running": Concurrent(10, per_seat=True),
        "once": Allowance(10, per_seat=True),
    }
    acme = store.create_budget("acme", limits=limits, seats=5)
    acme.reserve(dict.fromkeys(limits, 15))
    for seats, left in ((2, 5), (1, 0), (5, 35)):
        acme.set_seats(seats)
        assert [*map(acme.remaining, limits)] == [left] * 5


def test_an_allowance_of_fixed_length_keeps_the_count_until_its_own_reset(store, clock):
    acme = team(store, Allowance(100, per=timedelta(days=10), per_seat=True))
    clock.set(utc("2030-01-28"))
    acme.set_seats(1)
    clock.set(utc("2030-02-03T23:59:59"))
    assert acme.remaining("cost") == 500
    clock.set(utc("2030-02-04"))
    assert acme.remaining("cost") == 100


def test_the_lower_count_caps_what_rolls_over(store, clock):
    acme = team(store, monthly(Allowance, rollover=50))
    clock.set(FEBRUARY)
    assert acme.remaining("cost") == 500 + 250
    acme.set_seats(2)
    assert acme.remaining("cost") == 500 + 250
    clock.set(MARCH)
    spends_exactly(acme, 200 + 100)


def test_no_seats_leave_only_the_packs(store, clock):
    acme = team(store, monthly(Allowance, rollover=50, alert_below=(10,)))
    acme.credit("cost", 30, request_id="pack")
    acme.set_seats(0)
    clock.set(FEBRUARY)
    spends_exactly(acme, 30)
    assert [event.details["below"] for event in store.events(kind="threshold")] == [10]


@either_kind
def test_a_move_scheduled_for_the_reset_brings_its_seats_then(store, clock, kind):
    acme = team(store, monthly(kind))
    acme.set_plan("team", seats=2, at=FEBRUARY)
    acme.set_seats(7)
    expect(acme.snapshot(), seats=7, next_plan="team", next_seats=2, next_plan_at=FEBRUARY)
    clock.set(utc("2030-02-10"))
    expect(acme.snapshot(), seats=2, next_seats=None)
    spends_exactly(acme, 200)


def test_a_move_scheduled_within_a_period_leaves_it_the_higher_count(store, clock):
    acme = team(store, monthly(Allowance, rollover=1_000))
    acme.set_plan("team", seats=2, at=utc("2030-02-10"))
    clock.set(utc("2030-04-05"))
    spends_exactly(acme, 500 + 500 + 200 + 200)


def test_a_scheduled_rise_above_the_periods_highest_count_is_granted(store, open_store, clock):
    acme = team(store, monthly(Allowance))
    acme.set_seats(2)
    acme.set_plan("team", seats=8, at=utc("2030-01-20"))
    clock.set(utc("2030-01-20"))
    use(acme, 30)
    spends_exactly(open_store().budget("acme"), 770)


def test_seats_that_come_back_at_the_reset_keep_the_whole_rollover(store, clock):
    acme = team(store, monthly(Allowance, rollover=50))
    acme.set_seats(1)
    acme.set_plan("team", seats=5, at=FEBRUARY)
    clock.set(FEBRUARY)
    spends_exactly(acme, 750)


@either_kind
def test_late_news_of_fewer_seats_applies_to_the_period_that_began_then(store, clock, kind):
    acme = team(store, monthly(kind))
    clock.set(FEBRUARY + timedelta(seconds=20))
    use(acme, 10)
    acme.set_plan("team", seats=2)
    assert acme.remaining("cost") == 490
    acme.set_plan("team", seats=2, at=FEBRUARY)
    spends_exactly(acme, 190)


def test_a_dated_move_that_names_no_count_leaves_the_period_its_highest(store, clock):
    acme = team(store, monthly(Limit))
    clock.set(utc("2030-02-10"))
    acme.set_seats(2)
    acme.set_plan("team", at=FEBRUARY)
    spends_exactly(acme, 500)


@either_kind
def test_a_move_keeps_the_seats_and_the_periods_highest_count(store, clock, kind):
    acme = team(store, monthly(kind))
    store.define_plan("max", {"cost": kind(1_000, per="month", per_seat=True)})
    acme.set_seats(2)
    acme.set_plan("max")
    assert (acme.snapshot().seats, acme.remaining("cost")) == (2, 5_000)
    clock.set(FEBRUARY)
    assert acme.remaining("cost") == 2_000


@either_kind
@pytest.mark.parametrize("moved", ["budget", "limit"])
def test_the_higher_count_ends_with_a_period_that_has_moved(store, clock, kind, moved):
    acme = team(store, monthly(kind))
    acme.set_seats(2)
    if moved == "budget":
        store.create_budget("acme", anchor=date(2030, 1, 20), if_exists="update")
    else:
        acme.set_limits({"cost": kind(100, per="month", anchor=date(2030, 1, 20))})
    assert acme.remaining("cost") == 500
    clock.set(utc("2030-01-20"))
    spends_exactly(acme, 200)


def test_a_limit_that_was_flat_until_the_move_has_only_the_new_count(store):
    acme = team(store, Limit(900, per="month"))
    store.define_plan("max", {"cost": monthly(Limit)})
    acme.set_plan("max", seats=2)
    spends_exactly(acme, 200)


@either_kind
@pytest.mark.parametrize(("back_at", "left"), [(utc("2030-01-31"), 500), (FEBRUARY, 200)])
def test_a_limit_that_comes_back_has_the_higher_count_until_the_reset(
    store, clock, kind, back_at, left
):
    acme = team(store, monthly(kind))
    acme.set_seats(2)
    acme.set_plan(None)
    clock.set(back_at)
    acme.set_plan("team")
    spends_exactly(acme, left)


def test_fewer_seats_wait_for_midnight_in_the_budgets_zone(store, clock):
    acme = team(store, monthly(Limit))
    store.create_budget("acme", tz="Asia/Tokyo", if_exists="update")
    acme.set_seats(2)
    clock.set(utc("2030-01-31T14:59"))
    spends_exactly(acme, 500)
    clock.set(utc("2030-01-31T15:00"))
    spends_exactly(acme, 200)


def test_a_revision_after_the_reset_does_not_bring_back_an_idle_teams_seats(store, clock):
    acme = team(store, monthly(Allowance, rollover=50))
    acme.set_seats(2)
    clock.set(utc("2030-02-10"))
    store.define_plan("team", {"cost": Allowance(130, per="month", rollover=50, per_seat=True)})
    spends_exactly(acme, 260 + 100)
    lapsed = [line.amount for line in acme.statement("cost").lines if line.kind == "lapsed"]
    assert lapsed == [-400]


@either_kind
def test_an_override_is_per_seat_unless_it_says_otherwise(store, kind):
    acme = team(store, monthly(kind))
    acme.set_limits({"cost": kind(200, per="month")})
    saved = acme.limits()
    assert acme.remaining("cost") == 1_000
    acme.set_limits({"cost": kind(200, per="month", per_seat=False)})
    assert acme.remaining("cost") == 200
    acme.set_limits(saved)
    assert acme.remaining("cost") == 1_000


def test_limits_are_read_back_for_one_seat(store):
    limits = {"cost": [monthly(Allowance, rollover=5), Concurrent(2, per_seat=True)]}
    assert store.create_budget("acme", limits=limits, seats=9).limits() == limits
    assert store.define_plan("team", limits).limits == limits
    assert store.define_plan("team", store.plans()[0].limits).revision == 1


def test_seats_start_at_one_and_are_each_budgets_own(store):
    acme = team(store, monthly(Limit))
    assert acme.child("one", plan="team").remaining("cost") == 100
    assert acme.child("three", plan="team", seats=3).remaining("cost") == 300
    acme.child("one", plan="team", seats=1)
    with raises(ConflictError):
        acme.child("three", plan="team", seats=4)
    assert acme.child("three", seats=4, if_exists="update").remaining("cost") == 400
    assert acme.child("three", if_exists="update").snapshot().seats == 4


@either_kind
def test_an_amount_past_64_bits_is_the_most_that_can_be_stored(store, clock, kind):
    acme = team(store, monthly(kind), seats=MAX)
    use(acme, 5)
    acme.set_seats(1)
    assert acme.remaining("cost") == MAX - 5
    clock.set(MARCH)
    spends_exactly(acme, 100)


def test_bad_input_writes_nothing(store):
    acme = team(store, monthly(Limit))
    with nothing_written(store):
        for seats in (-1, 2.0, True, "3"):
            for call in (acme.set_seats, lambda seats: acme.set_plan("team", seats=seats)):
                with raises(InvalidInputError, "seats"):
                    call(seats)
        with raises(BudgetOverflowError, "seats"):
            acme.child("big", seats=MAX + 1)
        for kind in (Limit, Allowance, Concurrent):
            with raises(InvalidInputError, "per_seat"):
                kind(1, per_seat=1)
        assert acme.set_seats(5).commit_index == acme.set_plan("team", seats=5).commit_index == 0


def test_a_repeated_change_of_seats_is_a_replay(store):
    acme = team(store, monthly(Limit))
    store.apply([SetSeats(acme, 6, event_id="six"), SetSeats(acme, 7)])
    acme.set_plan("team", seats=8, event_id="eight")
    assert acme.set_seats(6, event_id="six").replayed
    for seats in (9, None):
        with raises(ConflictError):
            acme.set_plan("team", seats=seats, event_id="eight")
    assert acme.snapshot().seats == 8


@either_kind
def test_another_handle_never_admits_against_the_old_count(store, open_store, clock, kind):
    acme = team(store, monthly(kind))
    stale = open_store().budget("acme")
    use(stale, 1)
    acme.set_seats(1)
    clock.set(FEBRUARY)
    with raises(BudgetExceededError, limit=100):
        use(stale, 101)


def test_a_running_call_is_paid_by_the_seats_that_admitted_it(store, clock):
    acme = team(store, monthly(Allowance))
    hold = acme.spend({"cost": 400}, ttl=timedelta(days=30))
    acme.set_seats(1)
    clock.set(FEBRUARY)
    hold.commit_all()
    expect(acme.balance("cost"), available=100, debt=0)


def test_a_rewind_brings_back_the_seats_that_a_wrong_clock_took(store, clock):
    acme = team(store, monthly(Allowance))
    acme.set_seats(3)
    acme.set_plan("team", seats=1, at=MARCH)
    clock.set(utc("2031-01-01"))
    acme.consume({"pings": 1})
    clock.set(utc("2030-01-16"))
    acme.rewind()
    expect(acme.snapshot(), seats=3, next_seats=1, next_plan_at=MARCH)
    assert acme.remaining("cost") == 500
    clock.set(FEBRUARY)
    assert acme.remaining("cost") == 300


def call_with_a_wrong_clock(budget, clock):
    today = clock()
    clock.set(utc("2031-01-01"))
    budget.consume({"pings": 1})
    clock.set(today)


def test_a_change_of_seats_waits_for_the_rewind_that_gives_the_month_its_count_again(store, clock):
    acme = team(store, monthly(Allowance))
    acme.set_seats(3)
    call_with_a_wrong_clock(acme, clock)
    with raises(ClockError):
        acme.set_seats(4)
    acme.rewind()
    with nothing_written(store):
        acme.rewind()
    spends_exactly(acme, 500)
    clock.set(FEBRUARY)
    spends_exactly(acme, 300)


def test_a_rewound_move_that_named_no_count_still_names_none(store, clock):
    acme = team(store, monthly(Allowance))
    store.define_plan("max", {"cost": Allowance(1_000, per="month", per_seat=True)})
    acme.set_seats(3)
    acme.set_plan("max", at=MARCH)
    call_with_a_wrong_clock(acme, clock)
    acme.rewind()
    spends_exactly(acme, 500)
    acme.set_seats(7)
    clock.set(MARCH)
    spends_exactly(acme, 7_000)


def test_a_rewind_keeps_a_count_that_was_set_since_the_early_move(store, clock):
    acme = team(store, monthly(Limit))
    acme.set_plan("team", seats=2, at=MARCH)
    call_with_a_wrong_clock(acme, clock)
    acme.set_seats(7)
    acme.rewind()
    spends_exactly(acme, 700)


def test_a_rewind_does_not_bring_back_a_count_that_late_news_took(store, clock):
    acme = team(store, monthly(Limit))
    clock.set(FEBRUARY + timedelta(seconds=20))
    acme.set_seats(3)
    acme.set_seats(6)
    acme.set_plan("team", seats=2, at=FEBRUARY)
    acme.rewind()
    spends_exactly(acme, 200)


def test_seats_survive_export_import_and_erasure(store, clock, tmp_path):
    acme = team(store, monthly(Allowance), Limit(1_000, per="day", per_seat=True))
    ann = acme.child("ann", plan="team", seats=3)
    use(ann, 40)
    ann.set_seats(1)
    acme.set_seats(2)
    ann.erase(request_id="forget")
    store.export_to(exported := io.StringIO())
    with BudgetStore(f"sqlite:///{tmp_path}/copy.db", clock=clock) as copy:
        copy.migrate()
        copy.import_from(io.StringIO(exported.getvalue()))
        assert copy.budget("acme").snapshot() == acme.snapshot()
        assert copy.budget("acme").remaining("cost") == 460
        clock.set(FEBRUARY)
        spends_exactly(copy.budget("acme"), 200)
        assert copy.verify().problems == []


def test_limits_that_are_not_per_seat_store_nothing_about_seats(store):
    limits = {"cost": [Allowance(9, per="day"), Limit(9, per="day"), Concurrent(9)]}
    store.define_plan("flat", limits)
    use(store.create_budget("acme", limits=limits, plan="flat", tz="Asia/Tokyo"), 9)
    store.export_to(exported := io.StringIO())
    assert "seat" not in exported.getvalue()
