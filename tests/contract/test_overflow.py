"""No counter passes 64 bits, even through a handle that has not seen how full it is."""

from datetime import timedelta

import pytest

from budgetstore import BudgetOverflowError, Limit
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
