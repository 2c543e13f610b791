"""The first and last instants of windows, and windows that are opened around existing holds."""

from datetime import date, timedelta

import pytest

from budgetstore import (
    BudgetExceededError,
    Commit,
    Concurrent,
    Consume,
    Limit,
    ReservationExceededError,
    SetLimits,
)
from tests.contract.helpers import DAY, HOUR, expect, raises, used, utc

TICK, AN_HOUR = timedelta(microseconds=1), timedelta(hours=1)
HOURLY, ROLLING, SESSION = Limit(100, "hour"), Limit(100, rolling=AN_HOUR), Limit(100, AN_HOUR)


def test_a_new_limit_counts_a_hold_from_the_first_instant_of_its_window(store):
    budget = store.create_budget("b")
    budget.consume({"cost": 60})
    budget.set_limits({"cost": HOURLY})
    assert budget.remaining("cost") == 40


def test_a_new_limit_counts_a_hold_as_its_batch_has_just_settled_it(store):
    budget = store.create_budget("b")
    hold = budget.spend({"cost": 60})
    batch = [Commit(hold.id, {"cost": 25}), SetLimits(budget, {"cost": HOURLY})]
    batch += [Consume(budget, {"cost": amount}) for amount in (76, 75)]
    assert [each.allowed for each in store.apply(batch)] == [True, True, False, True]


def test_a_window_keeps_its_limit_from_the_instant_that_it_ends(store, clock):
    budget = store.create_budget("b", limits={"cost": HOURLY})
    hold = budget.spend({"cost": 60})
    clock.advance(HOUR)
    budget.set_limits({"cost": Limit(500, "hour")})
    with raises(BudgetExceededError, limit=100):
        hold.grow({"cost": 41})


def test_an_old_hold_grows_within_a_limit_that_came_after_its_window(store, clock):
    for name, limit in [("hourly", HOURLY), ("rolling", ROLLING)]:
        budget = store.create_budget(name)
        budget.consume({"cost": 60})
        clock.advance(600)
        hold = budget.spend({"cost": 10})
        clock.advance(3 * HOUR - 600)
        budget.set_limits({"cost": limit})
        with raises(BudgetExceededError, consumed=60, reserved=10):
            hold.grow({"cost": 31})
        hold.grow({"cost": 30})


@pytest.mark.parametrize("limit", [HOURLY, ROLLING], ids=["hourly", "rolling"])
def test_an_overage_finds_the_room_left_in_a_window_whose_history_was_pruned(store, clock, limit):
    budget = store.create_budget("b")
    budget.consume({"cost": 60})
    hold = budget.spend({"cost": 10}, ttl=2 * DAY)
    clock.advance(3 * HOUR)
    store.prune(clock())
    budget.set_limits({"cost": limit})
    with raises(BudgetExceededError, consumed=60, reserved=10):
        hold.grow({"cost": 31})
    hold.commit({"cost": 45}, overage="charge")
    expect(store.hold(hold.id), realized={"cost": 40}, owed={"cost": 5})


def test_a_rolling_limit_counts_a_charge_until_its_last_instant(store, clock):
    budget = store.create_budget("b", limits={"cost": ROLLING})
    clock.advance(timedelta(minutes=1) - TICK)
    budget.consume({"cost": 100})
    clock.advance(AN_HOUR)
    assert budget.remaining("cost") == 0
    clock.advance(TICK)
    assert budget.remaining("cost") == 100


def test_a_new_rolling_limit_counts_the_oldest_spending_that_it_spans(store, clock):
    budget = store.create_budget("b")
    clock.advance(59)
    budget.consume({"cost": 60})
    clock.advance(HOUR - 1)
    budget.set_limits({"cost": ROLLING})
    assert budget.remaining("cost") == 40


def test_a_late_record_counts_under_a_rolling_limit_from_its_own_time(store, clock):
    budget, start = store.create_budget("b", limits={"cost": ROLLING}), clock()
    clock.advance(HOUR // 2)
    budget.consume({"cost": 25})
    budget.record({"cost": 60}, request_id="late", at=start)
    assert budget.remaining("cost") == 15
    clock.advance(HOUR // 2 + 60)
    assert budget.remaining("cost") == 75


def test_a_rolling_limit_that_comes_back_counts_a_late_record_made_while_it_was_gone(store, clock):
    budget, start = store.create_budget("b", limits={"cost": ROLLING}), clock()
    clock.advance(HOUR // 2)
    budget.consume({"cost": 25})
    budget.set_limits({"cost": Limit(None, rolling=AN_HOUR)})
    budget.record({"cost": 60}, request_id="late", at=start)
    budget.set_limits({"cost": ROLLING})
    assert budget.remaining("cost") == 15


def test_a_rolling_limit_that_comes_back_hours_later_counts_a_late_record(store, clock):
    budget, start = store.create_budget("b", limits={"cost": ROLLING}), clock()
    clock.advance(60)
    hold = budget.spend({"cost": 25}, ttl=DAY)
    budget.set_limits({"cost": Limit(None, rolling=AN_HOUR)})
    budget.record({"cost": 60}, request_id="late", at=start)
    clock.advance(3 * HOUR)
    budget.set_limits({"cost": ROLLING})
    with raises(BudgetExceededError, consumed=60, reserved=25):
        hold.grow({"cost": 16})
    hold.grow({"cost": 15})


@pytest.mark.parametrize(("before", "after"), [(60, 25), (25, 60)])
def test_a_new_rolling_limit_counts_the_hour_each_side_of_an_old_hold(store, clock, before, after):
    budget = store.create_budget("b")
    budget.consume({"cost": before})
    clock.advance(HOUR)
    hold = budget.spend({"cost": 10}, ttl=DAY)
    clock.advance(HOUR)
    budget.consume({"cost": after})
    clock.advance(3 * HOUR)
    budget.consume({"cost": 7})
    budget.set_limits({"cost": ROLLING})
    with raises(BudgetExceededError, consumed=60, reserved=10):
        hold.grow({"cost": 31})
    hold.grow({"cost": 30})


def test_an_old_hold_cannot_grow_into_the_last_span_that_contains_it(store, clock):
    budget = store.create_budget("b", limits={"cost": ROLLING})
    clock.advance(59)
    hold = budget.spend({"cost": 10})
    clock.advance(HOUR - 1)
    budget.consume({"cost": 90})
    with raises(BudgetExceededError, consumed=90, reserved=10, remaining=0):
        hold.grow({"cost": 1})
    hold.commit({"cost": 15}, overage="charge")
    assert used(budget) == (100, 0)


def test_a_session_counts_one_unit_spent_at_its_last_instant_by_a_clock_ahead(store, clock):
    budget, start = store.create_budget("b", limits={"cost": SESSION}), clock()
    clock.set(start + AN_HOUR - TICK)
    budget.consume({"cost": 1})
    clock.set(start)
    with pytest.raises(BudgetExceededError):
        budget.consume({"cost": 100})


def test_a_released_hold_opens_the_session_for_every_worker(store, open_store, clock):
    budget, other = store.create_budget("b", limits={"cost": SESSION}), open_store().budget("b")
    budget.consume({"cost": 7})
    clock.advance(2 * HOUR)
    with pytest.raises(BudgetExceededError):
        other.consume({"cost": 101})
    budget.reserve({"cost": 30}).release()
    clock.advance(HOUR // 2)
    other.consume({"cost": 100})
    clock.advance(HOUR // 2)
    assert other.remaining("cost") == 100


def test_a_hold_of_zero_that_grows_opens_the_session_for_every_worker(store, open_store, clock):
    budget, other = store.create_budget("b", limits={"cost": SESSION}), open_store().budget("b")
    budget.consume({"cost": 7})
    clock.advance(2 * HOUR)
    hold = budget.reserve({"cost": 0})
    with pytest.raises(BudgetExceededError):
        other.consume({"cost": 101})
    hold.grow({"cost": 1})
    hold.release()
    clock.advance(HOUR // 2)
    other.consume({"cost": 100})
    clock.advance(HOUR // 2)
    assert other.remaining("cost") == 100


def test_a_waived_overage_on_a_hold_of_zero_opens_the_session_at_that_hold(store, clock):
    budget, start = store.create_budget("b", limits={"cost": SESSION}), clock()
    hold = budget.spend({"cost": 0})
    clock.advance(60)
    with pytest.raises(ReservationExceededError):
        hold.commit({"cost": 1}, overage="waive")
    assert budget.spend({"cost": 100}).valid_until == start + AN_HOUR


def test_a_clock_that_is_behind_counts_a_session_that_a_top_up_opened(store, open_store, clock):
    budget = store.create_budget("b", limits={"cost": SESSION})
    behind = open_store(clock=lambda: clock() - timedelta(seconds=2)).budget("b")
    budget.top_up("cost", 20, request_id="boost")
    with pytest.raises(BudgetExceededError):
        behind.consume({"cost": 121})
    budget.consume({"cost": 70})
    with raises(BudgetExceededError, consumed=70):
        behind.consume({"cost": 51})


def test_a_new_limit_counts_only_its_own_window_and_budget_in_its_batch(store, clock):
    budget, other = store.create_budget("b"), store.create_budget("other")
    clock.advance(-1)
    earlier = budget.spend({"cost": 7})
    clock.advance(1)
    batch = [Commit(earlier.id, {"cost": 3}), Consume(other, {"cost": 5})]
    batch += [Consume(budget, {"cost": 60}), Consume(budget, {"tokens": 1})]
    assert all(store.apply([*batch, SetLimits(budget, {"cost": HOURLY})]))
    assert budget.remaining("cost") == 40


def test_windows_of_a_fixed_length_start_at_midnight_of_the_anchor_in_its_zone(store, clock):
    limit = Limit(100, timedelta(days=2), tz="Asia/Tokyo", anchor=date(2030, 5, 14))
    budget = store.create_budget("b", limits={"cost": limit})
    assert budget.spend({"cost": 100}).valid_until == utc("2030-05-15 15:00")


def test_a_minute_starts_at_its_anchors_second(store):
    limit = Limit(100, "minute", anchor=utc("2030-01-01 00:00:20"))
    budget = store.create_budget("b", limits={"cost": limit})
    assert budget.spend({"cost": 100}).valid_until == utc("2030-05-15 12:00:20")


def test_an_old_holds_overage_fits_the_fullest_span_and_not_just_the_latest(store, clock):
    budget = store.create_budget("b", limits={"cost": ROLLING})
    budget.consume({"cost": 80})
    clock.advance(HOUR // 2)
    hold = budget.spend({"cost": 10})
    clock.advance(HOUR)
    budget.consume({"cost": 5})
    hold.commit({"cost": 40}, overage="charge")
    expect(store.hold(hold.id), realized={"cost": 20}, owed={"cost": 20})


def test_a_new_rolling_limit_counts_a_hold_of_its_own_batch_once(store, clock):
    budget = store.create_budget("b")
    hold = budget.spend({"cost": 60})
    clock.advance(60)
    batch = [Commit(hold.id, {"cost": 25}), Consume(budget, {"cost": 5})]
    assert all(store.apply([*batch, SetLimits(budget, {"cost": ROLLING})]))
    assert budget.remaining("cost") == 70


def test_a_session_that_is_lowered_before_its_first_use_binds_in_the_same_batch(store):
    budget = store.create_budget("b")
    batch = [SetLimits(budget, {"cost": Limit(amount, AN_HOUR)}) for amount in (100, 50)]
    assert not store.apply([*batch, Consume(budget, {"cost": 51})])[-1]


def test_a_members_own_zone_outranks_its_plans_and_outlasts_its_parents(store):
    store.define_plan("daily", {"cost": [Limit(100, "day", tz="UTC"), Concurrent(50)]})
    member = store.create_budget("member", plan="daily", tz="Europe/Paris")
    member.set_limits({"cost": Limit(100, "day", tz="Asia/Tokyo")})
    child = store.create_budget("org", tz="Asia/Tokyo").child("a", limits={"cost": Limit(9, "day")})
    store.budget("org").child("a", tz="Asia/Tokyo", if_exists="update")
    store.create_budget("org", tz="UTC", if_exists="update")
    for budget in (member, child):
        assert budget.spend({"cost": 1}).valid_until == utc("2030-05-15 15:00")


def test_a_new_limit_counts_the_present_though_its_batch_settled_an_older_hold(store, clock):
    budget = store.create_budget("b")
    hold = budget.spend({"cost": 7})
    clock.advance(HOUR)
    budget.consume({"cost": 60})
    assert all(store.apply([Commit(hold.id, {"cost": 3}), SetLimits(budget, {"cost": HOURLY})]))
    assert budget.remaining("cost") == 40


def test_what_is_owed_leaves_an_overage_less_room_under_a_rolling_limit(store):
    budget = store.create_budget("b", limits={"cost": ROLLING})
    first, second, filler = (budget.spend({"cost": amount}) for amount in (0, 0, 100))
    first.commit({"cost": 30}, overage="charge")
    filler.release()
    second.commit({"cost": 90}, overage="charge")
    assert used(budget) == (70, 0)
