"""`set_limits` and `top_up`."""

from budgetstore import (
    BudgetExceededError,
    BudgetOverflowError,
    ConflictError,
    InvalidInputError,
    Limit,
)
from tests.contract.helpers import DAY, GRANT, MAX, expect, nothing_written, raises, used, utc


def limits(budget):
    resources = budget.snapshot().resources
    return {(name, w.per): w.limit for name, each in resources.items() for w in each.windows}


def test_only_the_pairs_that_are_named_change(store):
    budget = store.create_budget("b", limits={"a": [1, Limit(2, "day"), Limit(3, "month")], "b": 4})
    budget.set_limits({"a": Limit(5, "day"), "c": 6})
    budget.set_limits({"a": None})
    budget.set_limits({"a": Limit(None, "month"), "never limited": None})
    assert limits(budget) == {("a", "day"): 5, ("b", "lifetime"): 4, ("c", "lifetime"): 6}
    with nothing_written(store):
        assert budget.set_limits({"b": 4})


def test_a_lowered_limit_refuses_new_work_everywhere_and_lets_holds_settle(open_store, org):
    org.consume({"cost": 30})
    hold = org.reserve({"cost": 40})
    open_store().budget("org").set_limits({"cost": 10})
    with raises(BudgetExceededError, limit=10, consumed=30, reserved=40, remaining=0):
        org.consume({"cost": 1})
    assert org.remaining("cost") == 0
    hold.commit({"cost": 45}, overage="charge")
    expect(org.snapshot().resources["cost"], consumed=70, unaccounted=5)


def test_a_replayed_change_does_not_undo_a_later_one(store, org):
    org.set_limits({"cost": 100}, event_id="e")
    org.set_limits({"cost": 7})
    assert org.set_limits({"cost": 100}, event_id="e").replayed
    for budget, amount in [(org, 8), (org.child("team"), 100)]:
        with raises(ConflictError):
            budget.set_limits({"cost": amount}, event_id="e")
    assert org.remaining("cost") == 7


def test_a_window_added_midway_counts_what_was_already_spent_in_it(store, clock):
    org, elsewhere = store.create_budget("org"), store.create_budget("elsewhere")
    team = org.child("team")
    yesterdays = team.spend({"cost": 100})
    clock.advance(DAY)
    yesterdays.commit_all()
    team.child("key").consume({"cost": 1})
    elsewhere.consume({"cost": 2}, also=[team])
    store.spend(GRANT, "r", budget=team).commit(4)
    org.child("team2").consume({"cost": 100})
    hold = team.reserve({"cost": 8})
    team.set_limits({"cost": Limit(20, "day")})
    assert used(team) == (7, 8)
    hold.commit({"cost": 3})
    assert team.remaining("cost") == 10


def test_removing_and_restoring_a_limit_forgets_nothing(store):
    budget = store.create_budget("b", limits={"cost": Limit(10, "day")})
    budget.consume({"cost": 4})
    budget.top_up("cost", 5, request_id="t")
    budget.set_limits({"cost": Limit(None, "day")})
    budget.consume({"cost": 20})
    budget.set_limits({"cost": Limit(30, "day")})
    assert budget.remaining("cost") == 11


def test_a_change_of_zone_keeps_usage_and_top_ups(store):
    budget = store.create_budget("b", limits={"cost": Limit(10, "month")})
    budget.consume({"cost": 4})
    budget.top_up("cost", 5, request_id="t")
    budget.set_limits({"cost": Limit(10, "month", "Asia/Tokyo")})
    [window] = budget.snapshot().resources["cost"].windows
    expect(window, consumed=4, limit=15, resets_at=utc("2030-05-31 15:00"))


def test_a_top_up_lasts_as_long_as_the_window_that_a_change_of_anchor_gives_it(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(10, "month")})
    budget.top_up("cost", 5, request_id="t")
    budget.set_limits({"cost": Limit(10, "month", anchor=utc("2030-01-20").date())})
    assert budget.remaining("cost") == 15
    budget.consume({"cost": 15})
    clock.set(utc("2030-05-20"))
    assert budget.remaining("cost") == 10
    expect(budget.history("cost")[0], limit=15, top_up=5, consumed=15)
    budget.set_limits({"cost": Limit(11, "month", anchor=utc("2030-01-20").date())})
    assert budget.remaining("cost") == 11


def test_a_carried_top_up_does_not_lapse_before_its_window_ends(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(10, "month")})
    budget.top_up("cost", 5, request_id="t")
    budget.set_limits({"cost": Limit(10, "month", anchor=utc("2030-01-10").date())})
    clock.set(utc("2030-06-05"))
    assert budget.remaining("cost") == 15


def test_changing_the_zone_back_and_forth_neither_doubles_nor_loses_a_top_up(store):
    budget = store.create_budget("b", limits={"cost": Limit(10, "month")})
    for n, tz in enumerate(["Asia/Tokyo", "UTC", "UTC", "Asia/Tokyo"], start=1):
        budget.top_up("cost", 1, request_id=f"t{n}")
        budget.set_limits({"cost": Limit(10, "month", tz)})
        assert budget.remaining("cost") == 10 + n
    budget.set_limits({"cost": Limit(None, "month")})
    budget.set_limits({"cost": Limit(10, "month", "Europe/Paris")})
    assert budget.remaining("cost") == 14
    assert sum(not e.details.get("carried") for e in store.events(kind="top_up")) == 4


def test_an_ended_window_keeps_the_limit_that_it_ended_with(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(5, "day")})
    hold = budget.spend({"cost": 1})
    budget.set_limits({"cost": Limit(7, "day")})
    clock.advance(DAY)
    budget.set_limits({"cost": Limit(99, "day")})
    hold.commit({"cost": 10}, overage="charge")
    expect(budget.history("cost")[0], limit=7, consumed=7, unaccounted=3)


def test_a_top_up_counts_once_for_this_window_and_parents_still_bind(store, clock):
    org = store.create_budget("org", limits={"cost": Limit(540, "month")})
    team = org.child("team", limits={"cost": Limit(500, "month")})
    team.consume({"cost": 500})
    assert [team.top_up("cost", 50, request_id="t").replayed for _ in "ab"] == [False, True]
    with raises(BudgetExceededError, scope="org"):
        team.consume({"cost": 50})
    org.top_up("cost", 100, request_id="t")
    assert team.remaining("cost") == 50
    clock.set(utc("2030-06-01"))
    assert team.top_up("cost", 50, request_id="t").replayed
    assert team.remaining("cost") == 500
    expect(team.history("cost")[0], limit=550, top_up=50)


def test_a_lifetime_top_up_is_for_good_and_outlives_a_new_limit(store, clock):
    wallet = store.create_budget("wallet", limits={"cost": 0})
    wallet.top_up("cost", 5, request_id="a")
    wallet.top_up("cost", 5, request_id="b", per="lifetime")
    clock.advance(999 * DAY)
    wallet.set_limits({"cost": 1})
    assert wallet.remaining("cost") == 11


def test_a_top_up_needs_exactly_one_limit_to_raise(store, org):
    team = org.child("team", limits={"tokens": [5, Limit(1, "day")]})
    with nothing_written(store):
        for resource, per, argument in [
            ("cost", None, "resource"),
            ("tokens", "month", "resource"),
            ("tokens", None, "per"),
        ]:
            with raises(InvalidInputError, resource, argument=argument):
                team.top_up(resource, 1, request_id="t", per=per)
        with raises(BudgetOverflowError):
            team.top_up("tokens", MAX, request_id="t", per="day")
    team.top_up("tokens", 1, request_id="t", per="day")
    assert limits(team)["tokens", "day"] == 2
    for change in [{"amount": 2}, {"per": "lifetime"}, {"resource": "cost"}]:
        with raises(ConflictError):
            team.top_up(
                **{"resource": "tokens", "amount": 1, "per": "day"} | change, request_id="t"
            )


def test_periods_limits_and_corrections_work_inside_a_callers_transaction(store, clock):
    budget = store.create_budget("b")
    budget.consume({"cost": 2})
    with store.engine.begin() as connection:
        joined = store.using(connection)
        inside = joined.create_budget(
            "b", limits={"cost": Limit(5, "day", alert_at=[100])}, if_exists="update"
        )
        inside.top_up("cost", 1, request_id="t")
        charge = inside.consume({"cost": 4})
        with raises(BudgetExceededError, limit=6, resets_at=utc("2030-05-16")):
            inside.consume({"cost": 1})
        clock.advance(DAY)
        joined.correct(charge.hold_id, {"cost": 1}, event_id="fix", reason="refund")
        inside.set_limits({"cost": Limit(9, "day")})
        past = inside.history("cost")
        expect(past[0], limit=6, consumed=3)
    assert (budget.history("cost"), budget.remaining("cost")) == (past, 9)
    assert len(store.events(kind="threshold")) == 1
