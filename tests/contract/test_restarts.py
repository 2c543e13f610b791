"""`set_plan(restart=True)` is an early reset, and `as_of` puts moves in order."""

import io
from datetime import date, timedelta

import pytest

from budgetstore import (
    Allowance,
    BudgetExceededError,
    BudgetStore,
    ConflictError,
    InvalidInputError,
    Limit,
    SetPlan,
)
from budgetstore.testing import Clock
from tests.contract.helpers import expect, nothing_written, raises, utc
from tests.contract.wallets import FEBRUARY, MARCH, lots, overrun, refund, use

JANUARY, FIFTH, TENTH = utc("2030-01-01"), utc("2030-01-05"), utc("2030-01-10T09:30")
NEXT_TENTH, SECOND, MONTH = utc("2030-02-10T09:30"), timedelta(seconds=1), timedelta(days=31)
either_kind = pytest.mark.parametrize("kind", [Limit, Allowance])


@pytest.fixture
def clock():
    return Clock(FIFTH)


def on_pro(store, kind=Allowance, **options):
    for name, amount in (("free", 10), ("pro", 100), ("max", 1_000)):
        store.define_plan(name, {"cost": kind(amount, per="month", **options)})
    return store.create_budget("acme", plan="pro")


def restart(budget, clock, plan="max", at=TENTH, **options):
    clock.set(at)
    return budget.set_plan(plan, restart=True, event_id=f"restart at {at}", **options)


def periods(budget, **options):
    found = budget.history("cost", **options)
    return [(each.starts_at, each.resets_at, each.limit, each.consumed) for each in found]


@either_kind
def test_a_restart_ends_the_period_and_begins_a_whole_one(store, clock, kind):
    acme = on_pro(store, kind)
    use(acme, 80)
    restart(acme, clock)
    expect(acme.snapshot().resources["cost"], remaining=1_000, consumed=0, resets_at=NEXT_TENTH)
    assert periods(acme) == [(JANUARY, TENTH, 100, 80)]
    use(acme, 1_000)
    clock.set(FEBRUARY)
    with raises(BudgetExceededError, retry_at=NEXT_TENTH):
        use(acme, 1)
    clock.set(MARCH)
    assert periods(acme) == [(TENTH, NEXT_TENTH, 1_000, 1_000), (JANUARY, TENTH, 100, 80)]
    assert periods(acme, before=NEXT_TENTH, limit=1) == [(JANUARY, TENTH, 100, 80)]


@pytest.mark.parametrize(("cap", "carried"), [(0, 0), (20, 20), (500, 50)])
def test_rollover_is_capped_by_both_plans_and_packs_are_untouched(store, clock, cap, carried):
    acme = on_pro(store, rollover=50)
    store.define_plan("max", {"cost": Allowance(1_000, per="month", rollover=cap)})
    acme.credit("cost", 7, request_id="pack")
    use(acme, 30)
    restart(acme, clock)
    assert lots(acme) == [(None, 1_000 + carried), ("pack", 7)]


@either_kind
def test_a_move_to_another_period_ends_the_old_one(store, clock, kind):
    acme = on_pro(store, kind)
    store.define_plan("yearly", {"cost": kind(1_200, per="year")})
    use(acme, 80)
    restart(acme, clock, "yearly")
    use(acme, 1_200)
    restart(acme, clock, "pro", TENTH + SECOND)
    restart(acme, clock, "yearly", TENTH + 2 * SECOND)
    assert acme.remaining("cost") == 1_200
    clock.set(MARCH)
    assert periods(acme) == [(TENTH, TENTH + SECOND, 1_200, 1_200), (JANUARY, TENTH, 100, 80)]


@either_kind
def test_a_running_call_stays_in_the_short_period(store, clock, kind):
    acme = on_pro(store, kind)
    hold = acme.spend({"cost": 60}, ttl=MONTH)
    restart(acme, clock, "free")
    use(acme, 10)
    hold.commit({"cost": 90}, overage="charge")
    assert periods(acme) == [(JANUARY, TENTH, 100, 90)]
    refund(store, hold.id, to=20)
    assert periods(acme) == [(JANUARY, TENTH, 100, 20)]
    expect(acme.snapshot().resources["cost"], remaining=0, consumed=10, owed=0)


def test_a_running_call_grows_within_its_old_limit_and_repeats_no_alert(store, clock):
    acme = on_pro(store, Limit, alert_at=(20,))
    acme.top_up("cost", 5, request_id="extra")
    use(acme, 30)
    hold = acme.spend({"cost": 60}, ttl=MONTH)
    restart(acme, clock, "free")
    hold.grow({"cost": 15})
    with raises(BudgetExceededError, limit=105):
        hold.grow({"cost": 1})
    hold.commit_all()
    assert len(store.events(kind="threshold")) == 1
    assert acme.remaining("cost") == 10 + 5


def test_a_restart_at_the_instant_of_a_reset_rolls_over_once(store, clock):
    acme = on_pro(store, rollover=500)
    use(acme, 30)
    restart(acme, clock, "pro", FEBRUARY)
    assert acme.remaining("cost") == 170


def test_an_allowance_rolls_over_at_a_restart_beside_others_that_go_on(store, clock):
    once, yearly = Allowance(7, priority=1), Allowance(20, "year", anchor=JANUARY, priority=2)
    monthly = Allowance(100, "month", rollover=90)
    acme = store.create_budget("acme", limits={"cost": [once, yearly, monthly]})
    use(acme, 7 + 20 + 35)
    restart(acme, clock, None)
    assert acme.remaining("cost") == 165


def test_an_allowance_that_comes_back_with_a_restart_is_full(store, clock):
    acme = on_pro(store)
    store.define_plan("yearly", {"cost": Allowance(1_200, per="year")})
    use(acme, 80)
    store.create_budget("acme", anchor=date(2030, 1, 3), if_exists="update")
    acme.set_plan("yearly")
    restart(acme, clock, "pro")
    assert acme.remaining("cost") == 100
    assert periods(acme) == [(utc("2030-01-03"), TENTH, 100, 80)]


def test_what_a_running_call_holds_of_the_short_period_pays_its_debt(store, clock):
    acme = on_pro(store)
    hold = acme.spend({"cost": 60}, ttl=MONTH)
    overrun(acme, 40, 65)
    restart(acme, clock, "pro")
    assert (acme.balance("cost").debt, periods(acme)) == (0, [(JANUARY, TENTH, 100, 65)])
    hold.commit({"cost": 10})
    expect(acme.snapshot().resources["cost"], remaining=100, consumed=0)


def test_the_short_period_keeps_the_enforced_limit_and_not_its_trial(store, clock):
    acme = on_pro(store, Limit)
    acme.set_limits({"cost": Limit(7, per="month", enforce=False)})
    hold = acme.spend({"cost": 60}, ttl=MONTH)
    restart(acme, clock)
    with raises(BudgetExceededError, limit=100):
        hold.grow({"cost": 41})


def test_a_limit_of_zero_still_binds_a_call_from_before_a_restart(store, clock):
    acme = on_pro(store, Limit)
    acme.reserve({"cost": 30}).release()
    hold = acme.spend({"cost": 0}, ttl=MONTH)
    store.define_plan("pro", {"cost": Limit(0, per="month")})
    restart(acme, clock)
    with raises(BudgetExceededError, limit=0):
        hold.grow({"cost": 1})


def test_a_running_call_is_not_held_to_the_new_plans_shorter_period(store, clock):
    acme = on_pro(store, Limit)
    store.define_plan("daily", {"cost": Limit(5, per="day")})
    hold = acme.spend({"cost": 60}, ttl=MONTH)
    restart(acme, clock, "daily")
    hold.grow({"cost": 40})
    hold.commit_all()
    expect(store.hold(hold.id), realized={"cost": 100})
    assert acme.remaining("cost") == 5


@pytest.mark.parametrize("window", [{"per": "year", "anchor": JANUARY}, {"rolling": MONTH}])
def test_a_call_from_before_a_restart_is_bound_by_a_limit_that_went_on(store, clock, window):
    acme = on_pro(store, Limit)
    acme.set_limits({"cost": Limit(130, **window)})
    hold = acme.spend({"cost": 20}, ttl=MONTH)
    restart(acme, clock)
    use(acme, 75)
    with raises(BudgetExceededError, limit=130):
        hold.grow({"cost": 36})
    hold.grow({"cost": 35})


def test_a_late_record_is_bound_by_an_unused_month_within_a_year_that_went_on(store, clock):
    acme = on_pro(store, Limit)
    acme.set_limits({"cost": Limit(900, per="year", anchor=JANUARY)})
    use(acme, 30)
    restart(acme, clock, "pro", at=NEXT_TENTH)
    late = acme.record({"cost": 125}, request_id="late", at=FEBRUARY)
    expect(store.hold(late.hold_id), realized={"cost": 100}, owed={"cost": 25})


def test_a_restart_may_add_one_resource_and_drop_another(store, clock):
    acme = on_pro(store, Limit)
    store.define_plan("metered", {"tokens": Limit(300, per="month")})
    acme.consume({"cost": 80, "tokens": 45})
    restart(acme, clock, "metered")
    assert (acme.remaining("cost"), acme.remaining("tokens")) == (None, 300)


def test_an_allowance_is_fresh_even_if_the_clock_has_not_moved(store, clock):
    acme = on_pro(store)
    paid, running = use(acme, 50), acme.spend({"cost": 40})
    restart(acme, clock, "pro", FIFTH)
    use(acme, 30)
    running.commit_all()
    refund(store, paid, to=0)
    expect(acme.balance("cost"), available=70, debt=0)


def test_postpaid_use_is_billed_in_the_short_period_and_is_not_per_seat(store, clock):
    acme = on_pro(store, postpaid=50, per_seat=True)
    acme.set_seats(2)
    assert acme.remaining("cost") == 250
    use(acme, 230)
    restart(acme, clock)
    acme.record({"cost": 15}, request_id="late", at=FIFTH)
    assert (acme.balance("cost").postpaid, acme.remaining("cost")) == (0, 2_050)
    [short] = acme.history("cost")
    expect(short, resets_at=TENTH, consumed=245, postpaid=45)


@either_kind
def test_a_late_record_counts_in_the_short_period(store, clock, kind):
    acme = on_pro(store, kind)
    use(acme, 30)
    restart(acme, clock, "free")
    acme.record({"cost": 60}, request_id="late", at=FIFTH)
    assert (periods(acme), acme.remaining("cost")) == ([(JANUARY, TENTH, 100, 90)], 10)


def test_a_late_record_opens_an_unused_window_on_the_calendar_of_its_time(store, clock):
    acme = on_pro(store, Limit)
    use(acme, 90)
    restart(acme, clock, "pro", at=NEXT_TENTH)
    restart(acme, clock, "pro", at=MARCH)
    for at in (FEBRUARY, NEXT_TENTH):
        late = acme.record({"cost": 50}, request_id=f"late {at}", at=at)
        assert not any(store.hold(late.hold_id).owed.values())
    assert periods(acme) == [
        (NEXT_TENTH, MARCH, 100, 50),
        (FEBRUARY, NEXT_TENTH, 100, 50),
        (JANUARY, FEBRUARY, 100, 90),
    ]
    assert acme.remaining("cost") == 100


def test_a_late_record_finds_its_own_cycle_among_many(store, clock):
    acme = on_pro(store, Limit)
    starts = [utc(f"2030-01-{day}") for day in (10, 14, 18, 22)]
    for at in starts:
        restart(acme, clock, "pro", at)
    for amount, at in zip((71, 72, 73), starts, strict=False):
        acme.record({"cost": amount}, request_id=f"late {at}", at=at + SECOND)
    assert periods(acme) == [
        (starts[2], starts[3], 100, 73),
        (starts[1], starts[2], 100, 72),
        (starts[0], starts[1], 100, 71),
    ]


def test_a_restart_that_is_dated_now_begins_the_new_plans_cycle_in_the_budgets_zone(store, clock):
    on_pro(store, Limit)
    acme = store.create_budget("acme", tz="America/New_York", if_exists="update")
    clock.set(utc("2030-02-20T12:00"))
    acme.set_plan("max", restart=True, at=clock(), event_id="upgrade")
    use(acme, 1_000)
    clock.set(utc("2030-03-20T11:00"))  # 7:00 again, now in summer time
    assert acme.remaining("cost") == 1_000


def test_a_childs_new_period_has_only_the_seats_left_at_the_restart(store, clock):
    acme = on_pro(store, per_seat=True)
    team = acme.child("team", plan="free", seats=5)
    clock.set(TENTH)
    team.set_seats(2)
    restart(acme, clock)
    assert team.remaining("cost") == 20


def test_the_new_period_pays_debt_and_has_only_the_new_seats(store, clock):
    acme = on_pro(store, per_seat=True)
    acme.set_seats(5)
    acme.spend({"cost": 500}).commit({"cost": 530}, overage="charge")
    restart(acme, clock, "pro", seats=2)
    expect(acme.balance("cost"), available=170, debt=0)


@either_kind
def test_children_that_follow_the_calendar_restart_however_long_they_are_idle(store, clock, kind):
    acme = on_pro(store, kind)
    ann = acme.child("ann", plan="free", tz="Asia/Tokyo")
    bob = acme.child("bob", plan="free", anchor=date(2030, 1, 1))
    use(ann, 8)
    use(bob, 8)
    restart(acme, clock)
    restart(acme, clock, at=TENTH + SECOND)
    assert (ann.remaining("cost"), bob.remaining("cost")) == (10, 2)
    clock.set(MARCH)
    short = [(utc("2029-12-31T15:00"), TENTH, 10, 8)]
    assert periods(ann) == periods(ann, limit=1) == short
    use(ann, 1)
    assert periods(ann) == short


@either_kind
def test_a_restart_in_the_hour_that_the_clocks_repeat_starts_afresh(store, clock, kind):
    acme = on_pro(store, kind, tz="America/New_York")
    clock.set(utc("2030-11-03T06:00"))
    use(acme, 60)
    restart(acme, clock, at=utc("2030-11-03T06:30"))
    assert acme.remaining("cost") == 1_000


def test_limits_that_do_not_follow_the_calendar_go_on(store, clock):
    limits = {
        "lifetime": 100,
        "rolling": Limit(100, rolling=MONTH),
        "session": Limit(100, per=MONTH),
        "anchored": Limit(100, per="month", anchor=date(2030, 1, 1)),
        "anchored allowance": Allowance(100, per="month", anchor=date(2030, 1, 1)),
        "once": Allowance(100),
    }
    acme = store.create_budget("acme", limits=limits | {"cost": Allowance(100, per=MONTH)})
    acme.consume(dict.fromkeys([*limits, "cost"], 60))
    restart(acme, clock, None)
    assert [*map(acme.remaining, limits), acme.remaining("cost")] == [40] * 6 + [100]
    assert acme.history("anchored") == []


@either_kind
def test_a_clock_that_is_behind_neither_loses_nor_passes_a_limit(store, open_store, clock, kind):
    acme = on_pro(store, kind)
    ann = acme.child("ann", plan="free")
    use(ann, 8)
    restart(acme, clock)
    slow = open_store(clock=Clock(TENTH - SECOND)).budget("acme/ann")
    with raises(BudgetExceededError):
        use(slow, 11)
    use(slow, 2)
    assert ann.remaining("cost") == (10 if kind is Limit else 8)
    assert periods(ann)[0][:3] == (JANUARY, TENTH, 10)


def test_a_restart_by_a_clock_far_ahead_stops_no_limit_from_changing(store, clock):
    acme = on_pro(store, Limit)
    restart(acme, clock, at=utc("2040-01-10"))
    clock.set(TENTH)
    use(acme, 5)
    acme.set_plan("free")
    assert acme.remaining("cost") == 5


@pytest.mark.parametrize("told_by", [{"event_id": "evt_1"}, {"as_of": FIFTH}])
def test_a_repeated_restart_grants_nothing(store, clock, told_by):
    acme = on_pro(store)
    first = acme.set_plan("max", restart=True, **told_by)
    use(acme, 900)
    clock.set(TENTH)
    acme.set_plan("pro")
    with nothing_written(store):
        again = acme.set_plan("max", restart=True, **told_by)
    expect(again, replayed=True, ignored=False, commit_index=first.commit_index)
    assert (acme.snapshot().plan, acme.remaining("cost")) == ("pro", 0)


@pytest.mark.parametrize("made_at", [TENTH - 5 * SECOND, TENTH + 5 * SECOND])
def test_two_events_for_one_change_restart_once(store, clock, made_at):
    acme = on_pro(store)
    restart(acme, clock, as_of=made_at)
    use(acme, 900)
    restart(acme, clock, at=TENTH + MONTH / 2, as_of=made_at)
    assert acme.remaining("cost") == 100
    restart(acme, clock, at=TENTH + MONTH * 0.6, as_of=TENTH + MONTH * 0.6)
    assert acme.remaining("cost") == 1_000


def test_a_move_older_than_the_last_restart_needs_no_restart_of_its_own(store, clock):
    acme = on_pro(store)
    restart(acme, clock, "pro", as_of=FIFTH)
    use(acme, 90)
    restart(acme, clock, "max", TENTH + SECOND, as_of=FIFTH + SECOND)
    assert acme.remaining("cost") == 910


@pytest.mark.parametrize(
    "latest", [{"name": "max"}, {"name": "pro"}, {"name": "max", "at": MARCH}], ids=str
)
def test_a_move_gives_way_to_any_with_a_later_as_of(store, clock, latest):
    acme = on_pro(store)
    assert not acme.set_plan(**latest, as_of=FIFTH).ignored
    for now in (TENTH, MARCH):
        clock.set(now)
        before = acme.snapshot()
        with nothing_written(store):
            late = acme.set_plan("free", seats=9, restart=True, as_of=FIFTH - SECOND, event_id="e")
        expect(late, allowed=True, ignored=True, replayed=False, commit_index=0)
        assert acme.snapshot() == before


def test_moves_with_the_same_as_of_apply_once_each_as_they_arrive(store):
    acme = on_pro(store)
    decisions = store.apply(SetPlan(acme, name, as_of=FIFTH) for name in ("max", "free", "max"))
    assert [each.replayed for each in decisions] == [False, False, True]
    assert acme.snapshot().plan == "free"


def test_a_move_with_no_as_of_always_applies_and_keeps_the_latest(store, open_store):
    acme = on_pro(store)
    stale = open_store().budget("acme")
    use(stale, 1)
    acme.set_plan("max", as_of=FIFTH)
    acme.set_plan("free")
    assert stale.set_plan("pro", as_of=JANUARY).ignored
    assert acme.snapshot().plan == "free"


def test_bad_input_writes_nothing(store):
    acme = on_pro(store)
    acme.set_plan("pro", as_of=FIFTH, event_id="evt_1")
    with nothing_written(store):
        for options, problem in (
            ({"restart": True}, "restart needs an `event_id` or an `as_of`"),
            ({"restart": "yes", "event_id": "e"}, "restart must be"),
            ({"restart": True, "event_id": "e", "at": MARCH}, "`at` cannot be later"),
            ({"as_of": 1_893_456_000}, "as_of must be a timezone-aware datetime"),
            ({"as_of": MARCH}, "as_of is over a day ahead"),
        ):
            with raises(InvalidInputError, problem):
                acme.set_plan("max", **options)
        with raises(ConflictError):
            acme.set_plan("pro", as_of=JANUARY, event_id="evt_1")


@either_kind
def test_a_restart_survives_prune_export_and_import(store, clock, tmp_path, kind):
    acme = on_pro(store, kind)
    use(acme.child("ann", plan="free"), 8)
    clock.set(TENTH)
    assert store.prune(TENTH).holds == 1
    restart(acme, clock, as_of=TENTH)
    store.export_to(exported := io.StringIO())
    with BudgetStore(f"sqlite:///{tmp_path}/copy.db", clock=clock) as copy:
        copy.migrate()
        copy.import_from(io.StringIO(exported.getvalue()))
        assert copy.budget("acme").set_plan("free", as_of=FIFTH).ignored
        assert periods(copy.budget("acme")) == [(JANUARY, TENTH, 100, 8)]
        assert periods(copy.budget("acme/ann")) == [(JANUARY, TENTH, 10, 8)]
        assert copy.verify().problems == []


@either_kind
def test_a_name_that_was_erased_can_restart_again(store, clock, kind):
    for at in (TENTH, NEXT_TENTH):
        acme = on_pro(store, kind)
        use(acme, 80)
        restart(acme, clock, at=at)
        assert acme.remaining("cost") == 1_000
        acme.erase(request_id=f"forget at {at}")
