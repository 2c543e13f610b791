"""No counter passes 64 bits, even through a handle that has not seen how full it is."""

from datetime import timedelta

import pytest

from budgetstore import (
    BudgetOverflowError,
    Commit,
    Consume,
    Limit,
    ReservationExceededError,
    SetLimits,
)
from tests.contract.helpers import MAX, raises, used, utc

DAY = timedelta(days=1)


@pytest.mark.parametrize("call", ["consume", "reserve"])
def test_another_workers_spending_counts_towards_an_overflow(store, open_store, call):
    budget = store.create_budget("b")
    budget.consume({"cost": 1})
    open_store().budget("b").reserve({"cost": MAX - 11})
    with raises(BudgetOverflowError, field="cost"):
        getattr(budget, call)({"cost": 11})
    getattr(budget, call)({"cost": 10})
    assert sum(used(budget)) == MAX


def test_freed_stock_makes_only_its_own_room_in_the_lifetime_counter(store):
    budget = store.create_budget("b")
    budget.consume({"cost": 10})
    budget.free({"cost": 3}, request_id="deleted")
    with raises(BudgetOverflowError, field="cost"):
        budget.consume({"cost": MAX - 6})
    budget.consume({"cost": MAX - 7})
    assert used(budget) == (MAX, 0)


WINDOWS = [{"per": DAY}, {"rolling": DAY}, {"per": "month"}]
TRIALS = [Limit(5, enforce=False, **window) for window in WINDOWS]


def filled_and_freed(store, clock, limits):
    """`free` lowers the lifetime counter, but no window."""
    clock.set(utc("2030-01-05"))
    budget = store.create_budget("b", limits=limits)
    budget.consume({"cost": MAX - 5})
    budget.free({"cost": MAX - 5}, request_id="deleted")
    clock.advance(3_600)
    return budget


@pytest.mark.parametrize("trial", TRIALS)
def test_a_window_does_not_overflow_once_stock_is_freed(store, clock, trial):
    budget = filled_and_freed(store, clock, {"cost": trial})
    with raises(BudgetOverflowError, field="cost"):
        budget.consume({"cost": 6})
    budget.spend({"cost": 1}).commit({"cost": 9}, overage="charge")
    figures = budget.snapshot().resources["cost"]
    assert (figures.windows[0].consumed, figures.unaccounted) == (MAX, 4)


@pytest.mark.parametrize("trial", TRIALS[1:])  # a new window from first use starts empty
def test_a_new_window_that_would_overflow_is_refused(store, clock, trial):
    budget = filled_and_freed(store, clock, {})
    budget.consume({"cost": 6})
    with raises(BudgetOverflowError, field="cost"):
        budget.set_limits({"cost": trial})


def test_a_batch_undoes_only_the_change_of_limits_that_would_overflow(store, clock):
    budget = filled_and_freed(store, clock, {})
    budget.consume({"cost": 6})
    changes = [{"tokens": 40}, {"tokens": 70, "cost": TRIALS[2]}]
    made, failed = store.apply([SetLimits(budget, limits) for limits in changes])
    assert made
    assert isinstance(failed, BudgetOverflowError)
    assert budget.remaining("tokens") == 40


def test_a_batch_keeps_a_charge_to_the_counter_that_a_later_overage_overflows(store, org):
    with raises(ReservationExceededError):
        org.spend({"tokens": 10}).commit({"tokens": MAX}, overage="waive")
    hold = org.spend({"cost": 20, "tokens": 0})
    overflowing = Commit(hold.id, {"cost": 15, "tokens": 40}, overage="waive")
    made, failed = store.apply([Consume(org, {"tokens": 7}), overflowing])
    assert made
    assert isinstance(failed, BudgetOverflowError)
    assert (used(org), used(org, "tokens")) == ((20, 0), (17, 0))


def test_the_total_that_was_freed_does_not_overflow_whether_consumed_or_owed(org):
    org.spend({"cost": 90}).commit({"cost": MAX - 5}, overage="charge")
    org.free({"cost": MAX - 5}, request_id="most")
    org.consume({"cost": 8})
    with raises(BudgetOverflowError, field="cost"):
        org.free({"cost": 6}, request_id="more")
    org.free({"cost": 5}, request_id="more")
    assert org.remaining("cost") == 97


def test_one_waived_unit_overflows_a_full_total_and_its_hold_is_still_charged(org):
    first, second, third = (org.spend({"cost": amount}) for amount in (10, 20, 5))
    for hold, actual in [(first, MAX), (second, 30)]:
        with raises(ReservationExceededError):
            hold.commit({"cost": actual}, overage="waive")
    with raises(BudgetOverflowError, field="cost"):
        third.commit({"cost": 6}, overage="waive")
    assert used(org) == (35, 0)
