from datetime import date, datetime, timedelta

import pytest

from budgetstore import (
    Allowance,
    BudgetExceededError,
    Concurrent,
    ConflictError,
    Consume,
    CreateBudget,
    InvalidInputError,
    Limit,
    NotFoundError,
    SetPlan,
)
from budgetstore.operations import plans
from tests.contract.helpers import DAY, HOUR, expect, kinds, nothing_written, raises, used, utc

JUNE = utc("2030-06-01")


def monthly(amount, **options):
    return {"cost": Limit(amount, per="month", **options)}


@pytest.fixture
def acme(store):
    store.define_plan("free", monthly(2_500))
    store.define_plan("pro", monthly(10_000))
    return store.create_budget("acme", plan="pro")


def resets_at(budget):
    return budget.snapshot().resources["cost"].resets_at


def test_a_plan_binds_its_member_and_is_not_its_own(acme):
    acme.consume({"cost": 10_000})
    with raises(BudgetExceededError, scope="acme", limit=10_000):
        acme.consume({"cost": 1})
    assert (acme.limits(), acme.snapshot().plan) == ({}, "pro")


def test_each_definition_is_a_revision_unless_it_is_unchanged(store, clock):
    first = store.define_plan("pro", monthly(10))
    expect(first, name="pro", revision=1, defined_at=clock(), limits={"cost": [Limit(10, "month")]})
    clock.advance(HOUR)
    assert store.define_plan("pro", monthly(10)) == store.define_plan("pro", first.limits) == first
    second, free = store.define_plan("pro", {"runs": 3}), store.define_plan("free", {})
    expect(second, revision=2, defined_at=clock(), limits={"runs": [Limit(3)]})
    assert store.plans() == [free, second]
    assert store.plans(history=True) == [free, first, second]


def test_a_revision_binds_the_next_call_of_every_handle(store, open_store, acme):
    acme.consume({"cost": 60})
    open_store().define_plan("pro", monthly(100))
    with nothing_written(store):
        assert acme.remaining("cost") == 40
    with raises(BudgetExceededError, limit=100, consumed=60):
        acme.consume({"cost": 41})
    acme.consume({"cost": 40})
    [event] = store.events(kind="plan_set")
    assert (event.details["cause"], event.details["terms"]["revision"]) == ("revised", 2)


@pytest.mark.parametrize(
    "limit",
    [
        Limit(100, per="day"),
        Limit(100, rolling=timedelta(hours=5)),
        Limit(100),
    ],
    ids=str,
)
def test_a_new_limit_counts_what_others_spent_since_the_handle_last_looked(
    store, open_store, clock, acme, limit
):
    acme.consume({"other": 1, "cost": 1})
    clock.advance(DAY)
    other = open_store()
    hold = other.budget("acme").reserve({"cost": 70})
    other.define_plan("pro", {"cost": limit})
    with raises(BudgetExceededError, reserved=70):
        acme.consume({"cost": 31})
    hold.commit({"cost": 9})
    assert acme.remaining("cost") == (91 if limit.per or limit.rolling else 90)


def test_a_plan_brings_slots_that_count_open_holds(store, acme):
    hold = acme.reserve({"runs": 2})
    store.define_plan("pro", {"runs": Concurrent(3)})
    assert acme.remaining("runs") == 1
    hold.commit({"runs": 2})
    assert acme.remaining("runs") == 3


def test_a_downgrade_waits_for_the_next_reset(store, clock, acme):
    acme.consume({"cost": 4_000})
    acme.set_plan("free", at=resets_at(acme))
    assert acme.remaining("cost") == 6_000
    expect(acme.snapshot(), plan="pro", next_plan="free", next_plan_at=JUNE)
    assert acme.reserve({"cost": 1}).valid_until == JUNE
    clock.set(JUNE)
    assert acme.remaining("cost") == 2_500
    expect(acme.snapshot(), plan="free", next_plan=None, next_plan_at=None)
    with raises(BudgetExceededError, limit=2_500):
        acme.consume({"cost": 2_501})
    assert [(each.limit, each.consumed) for each in acme.history("cost")] == [(10_000, 4_000)]


def test_a_change_in_mid_window_counts_a_handle_whose_clock_is_behind(
    store, open_store, clock, acme
):
    store.define_plan("daily", {"cost": Limit(100, per="day")})
    start = clock()
    acme.set_plan("daily", at=start + timedelta(hours=1))
    slow = open_store(clock=lambda: start).budget("acme")
    assert acme.reserve({"cost": 5}).valid_until == start + timedelta(hours=1)
    slow.consume({"cost": 20})
    clock.advance(HOUR)
    acme.consume({"cost": 30})
    slow.consume({"cost": 40})
    assert acme.remaining("cost") == 5


def test_an_upgrade_keeps_usage_and_top_ups_and_drops_a_change_to_come(store, clock, acme):
    acme.set_plan("free")
    acme.top_up("cost", 500, request_id="boost")
    acme.consume({"cost": 3_000})
    acme.set_plan(None, at=JUNE)
    acme.set_plan("pro")
    assert acme.remaining("cost") == 7_500
    clock.set(JUNE)
    assert acme.remaining("cost") == 10_000
    acme.set_plan(None)
    assert (acme.remaining("cost"), acme.snapshot().plan) == (None, None)


def test_a_move_is_safe_to_repeat(store, acme):
    acme.set_plan("free", event_id="hook-1")
    acme.set_plan("pro", at=JUNE)
    with nothing_written(store):
        assert acme.set_plan("pro", at=JUNE).commit_index == 0
        assert acme.set_plan("free", event_id="hook-1").replayed
        with raises(ConflictError):
            acme.set_plan("pro", event_id="hook-1")
    acme.set_plan("free", at=JUNE)
    expect(acme.snapshot(), plan="free", next_plan_at=None)
    assert acme.set_plan("pro", at=utc("2020-01-01")) and acme.snapshot().plan == "pro"


def test_an_own_limit_overrides_only_the_same_period_of_the_plan(store):
    store.define_plan("pro", {"cost": [Limit(100, "month", "Asia/Tokyo"), Limit(30, "day")]})
    acme = store.create_budget("acme", plan="pro", limits=monthly(20))
    assert (acme.remaining("cost"), resets_at(acme)) == (20, utc("2030-05-31T15:00"))
    acme.set_limits(monthly(500))
    assert [window.limit for window in acme.snapshot().resources["cost"].windows] == [30, 500]
    acme.set_limits(monthly(None))
    assert [window.limit for window in acme.snapshot().resources["cost"].windows] == [30, 100]


def test_an_override_given_at_creation_takes_the_plans_other_options(store, clock):
    store.define_plan("team", {"cost": Allowance(100, per="month", rollover=40, per_seat=True)})
    own = {"cost": Allowance(250, per="month")}
    acme = store.create_budget("acme", plan="team", seats=3, limits=own)
    clock.set(JUNE)
    assert acme.remaining("cost") == 750 + 120


def test_a_move_is_on_time_though_a_clock_ahead_defined_its_plan(store, open_store, clock, acme):
    open_store(clock=lambda: clock() + timedelta(seconds=9)).define_plan("max", monthly(70_000))
    acme.set_plan("max", at=clock() + timedelta(seconds=4))
    clock.advance(4)
    assert acme.remaining("cost") == 70_000


def test_a_budget_that_leaves_its_plan_makes_no_more_children(store):
    store.define_plan("seat", monthly(100))
    store.define_plan("team", monthly(900), each_child="seat")
    store.create_budget("acme", plan="team").set_plan(None)
    with raises(NotFoundError):
        store.budget("acme/ann").consume({"cost": 1})


def test_an_idle_window_keeps_the_revision_in_force_at_its_end(store, clock, acme):
    hold = acme.reserve({"cost": 10}, ttl=90 * DAY)
    store.define_plan("pro", monthly(50))
    clock.set(JUNE)
    store.define_plan("pro", monthly(900))
    assert [window.limit for window in acme.history("cost")] == [50]
    with raises(BudgetExceededError, limit=50):
        hold.grow({"cost": 41})
    assert [window.limit for window in acme.history("cost")] == [50]
    assert acme.remaining("cost") == 900


def test_an_idle_member_takes_what_it_missed_in_order(store, clock, acme):
    acme.consume({"cost": 1})
    acme.set_plan("free", at=clock() + timedelta(days=2))
    for name, amount in (("pro", 1), ("pro", 2), ("free", 3)):
        clock.advance(DAY + HOUR)
        store.define_plan(name, monthly(amount))
    acme.consume({"cost": 2})
    taken = [event.details for event in store.events(kind="plan_set")]
    assert [(each["cause"], each["plan"], each["terms"]["revision"]) for each in taken] == [
        ("revised", "pro", 2),
        ("scheduled", "free", 1),
        ("revised", "free", 2),
    ]


def test_a_plan_or_calendar_counts_what_was_pruned(store, clock, acme):
    team = acme.child("team", limits=monthly(500))
    team.consume({"cost": 50})
    clock.advance(HOUR)
    assert store.prune(clock()).holds == 1
    team.consume({"cost": 30})
    store.define_plan("pro", {"cost": Limit(100, per="day")})
    store.create_budget("acme", tz="Asia/Tokyo", if_exists="update")
    team.consume({"cost": 1})
    assert (used(acme), used(team)) == ((81, 0), (81, 0))


def test_each_member_has_its_own_calendar_and_passes_it_down(store, acme):
    tokyo = store.create_budget("tokyo", plan="pro", tz="Asia/Tokyo", anchor=date(2030, 1, 20))
    timed = store.create_budget("timed", plan="pro", anchor=utc("2030-01-03T13:40"))
    assert resets_at(acme) == JUNE
    assert resets_at(timed) == utc("2030-06-03T13:40")
    assert resets_at(tokyo.child("a", limits=monthly(5))) == utc("2030-05-19T15:00")
    assert resets_at(tokyo.child("b", limits=monthly(5), tz="UTC")) == utc("2030-05-20")
    assert resets_at(tokyo.child("c", limits=monthly(5, tz="UTC"))) == utc("2030-05-20")
    expect(store.budget("tokyo/a").snapshot(), tz="Asia/Tokyo", anchor=date(2030, 1, 20))


def test_a_new_calendar_reaches_descendants_with_their_usage(store, open_store, clock, org):
    leaf = org.child("team").child("ann", limits=monthly(50))
    leaf.consume({"cost": 1})
    leaf.top_up("cost", 7, request_id="boost")
    clock.advance(2 * DAY)
    other = open_store()
    other.budget("org/team/ann").consume({"cost": 20})
    other.create_budget("org", anchor=date(2030, 5, 16), if_exists="update")
    org.consume({"cost": 1})
    leaf.consume({"cost": 5})
    assert (leaf.remaining("cost"), resets_at(leaf)) == (32, utc("2030-06-16"))


def test_a_new_zone_ends_no_window_here_or_below(store, clock, acme):
    team = acme.child("team", plan="free")
    team.consume({"cost": 900})
    clock.advance(DAY)
    store.create_budget("acme", tz="Asia/Tokyo", if_exists="update")
    team.consume({"cost": 40})
    for budget, left in ((acme, 9_060), (team, 1_560)):
        assert (budget.remaining("cost"), budget.history("cost")) == (left, [])


def test_creation_verifies_keeps_or_updates_the_plan(store, acme):
    acme.set_plan("free", at=JUNE)
    with nothing_written(store):
        store.create_budget("acme", plan="pro")
        store.create_budget("acme", plan="free", if_exists="keep")
        store.create_budget("acme", plan="pro", if_exists="update")
        for other in ({"plan": "free"}, {"plan": "pro", "tz": "UTC"}, {}):
            with raises(ConflictError):
                store.create_budget("acme", **other)
    store.create_budget("acme", plan="free", limits={"runs": 2}, if_exists="update")
    assert (acme.remaining("cost"), acme.remaining("runs")) == (2_500, 2)


def test_an_update_moves_a_member_that_has_missed_a_revision(store, acme):
    store.define_plan("pro", monthly(12_000))
    store.create_budget("acme", plan="free", if_exists="update")
    assert acme.remaining("cost") == 2_500


def test_plans_work_in_a_batch(store, acme):
    results = store.apply(
        [
            CreateBudget("beta", plan="free"),
            Consume("beta", {"cost": 3_000}),
            SetPlan("beta", "gold"),
            SetPlan("beta", "pro"),
            Consume("beta", {"cost": 3_000}),
        ]
    )
    assert isinstance(results.pop(2), NotFoundError)
    assert [*map(bool, results)] == [True, False, True, True]
    assert kinds(store, budget="beta") == ["budget_created", "consume", "plan_set", "consume"]


def test_an_unknown_plan_is_not_found_until_it_is_defined(store, open_store, acme):
    with nothing_written(store):
        for call in (
            lambda: store.create_budget("beta", plan="gold"),
            lambda: acme.child("team", each_child="gold"),
            lambda: acme.set_plan("gold", at=JUNE),
            lambda: store.define_plan("pro", {}, each_child="gold"),
        ):
            with raises(NotFoundError, kind="plan", name="gold"):
                call()
    open_store().define_plan("gold", {"cost": 1})
    assert store.create_budget("beta", plan="gold").remaining("cost") == 1


def test_bad_input_names_its_cause_and_writes_nothing(store, acme):
    before, naive = store.plans(history=True), datetime.fromisoformat("2030-06-01")
    with nothing_written(store):
        for argument, call in (
            ("name", lambda: store.define_plan("", {})),
            ("limits", lambda: store.define_plan("pro", None)),
            ("limits", lambda: store.define_plan("pro", {f"r{n}": 1 for n in range(257)})),
            ("limits['cost']", lambda: store.define_plan("pro", {"cost": -1})),
            ("each_child", lambda: store.define_plan("pro", {}, each_child=5)),
            ("plan", lambda: store.create_budget("beta", plan="a\0")),
            ("tz", lambda: store.create_budget("beta", tz="Mars/Olympus")),
            ("anchor", lambda: store.create_budget("beta", anchor=naive)),
            ("at", lambda: acme.set_plan("free", at=naive)),
            ("name", lambda: acme.set_plan(7)),
            ("reason", lambda: acme.suspend("x" * 2_001)),
        ):
            with raises(InvalidInputError, argument=argument):
                call()
    assert store.plans(history=True) == before


@pytest.mark.parametrize(
    ("bound", "most"), [("MAX_REVISIONS", 2), ("MAX_REVISIONS_OF_ONE", 1), ("MAX_CHARACTERS", 170)]
)
def test_plans_at_their_limit_can_be_repeated_but_not_revised(
    store, acme, monkeypatch, bound, most
):
    monkeypatch.setattr(plans, bound, most)
    with raises(InvalidInputError, f" {most} "):
        store.define_plan("pro", monthly(1))
    assert store.define_plan("pro", monthly(10_000)).revision == 1


def test_moving_back_and_forth_grants_no_allowance_twice(store):
    store.define_plan("free", {"cost": Allowance(20, per="month")})
    store.define_plan("pro", {"cost": Allowance(100, per="month")})
    store.define_plan("metered", {})
    acme = store.create_budget("acme", plan="pro")
    acme.consume({"cost": 60})
    for other in ("free", "metered"):
        acme.set_plan(other)
        acme.set_plan("pro")
        assert acme.remaining("cost") == 40
