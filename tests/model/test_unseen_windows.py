"""A hold moves every counter that spans it, even one that its handle has never seen."""

from datetime import timedelta

import pytest

from budgetstore import BudgetExceededError, Limit

HOUR = timedelta(hours=1)
HOURLY, SESSION = Limit(100, per="hour"), Limit(100, per=HOUR)


def test_a_rolling_limit_counts_a_bucket_that_another_handle_opened(stale, other, clock):
    mine = stale.create_budget("org", limits={"cost": Limit(100, rolling=HOUR)})
    mine.consume({"cost": 1})
    clock.advance(60)
    other.budget("org").consume({"cost": 10})
    clock.advance(60)
    with pytest.raises(BudgetExceededError):
        mine.consume({"cost": 90})


def test_a_session_counts_one_unit_in_a_window_that_a_clock_ahead_opened(stale, other, clock):
    mine, start = stale.create_budget("org", limits={"cost": SESSION}), clock()
    ahead = start + HOUR - timedelta(microseconds=1)
    clock.set(ahead)
    mine.top_up("cost", 1, request_id="opens it")
    clock.set(start)
    assert mine.remaining("cost") == 100
    clock.set(ahead)
    other.budget("org").consume({"cost": 1})
    clock.set(start)
    with pytest.raises(BudgetExceededError):
        mine.consume({"cost": 100})


def test_a_session_that_another_handle_opened_and_left_empty_is_the_one_used(stale, other, clock):
    mine, start = stale.create_budget("org", limits={"cost": SESSION}), clock()
    assert mine.remaining("cost") == 100
    other.budget("org").reserve({"cost": 1}).release()
    clock.advance(600)
    assert mine.spend({"cost": 100}).valid_until == start + HOUR


def test_settling_anothers_hold_frees_the_window_that_it_opened(stale, other, clock):
    mine = stale.create_budget("org", limits={"cost": HOURLY})
    mine.consume({"cost": 1})
    clock.advance(HOUR)
    hold = stale.attach(other.budget("org").reserve({"cost": 50}).id)
    hold.capture()
    hold.commit({"cost": 10})
    assert mine.remaining("cost") == 90


def test_a_step_on_an_old_hold_hides_no_window_of_a_younger_one(stale, clock):
    mine, holds = stale.create_budget("org", limits={"cost": HOURLY}), []
    for _ in range(2):
        holds.append(mine.spend({"cost": 60}))
        clock.advance(5 * HOUR)
    mine.set_limits({"cost": Limit(None, per="hour")})
    holds[0].commit({"cost": 10})
    holds[1].commit({"cost": 130}, overage="charge")
    assert [window.consumed for window in mine.history("cost")] == [100, 10]
