"""Releases 0.1 and 0.2.0 kept only the totals of what they pruned, so a new window may lack it."""

from datetime import timedelta

import pytest
from sqlalchemy import delete, insert, select

from budgetstore import Allowance, HistoryPrunedError, Limit
from budgetstore.models import CheckpointRow, CounterRow
from tests.contract.helpers import utc
from tests.credits.test_drawn import drawn

HOUR = timedelta(hours=1)
WINDOWS = pytest.mark.parametrize("window", [{"per": "hour"}, {"rolling": HOUR}], ids=str)


@pytest.fixture
def prune_as_released(store, budget_clock):
    """For one budget and resource, whose pruned calls are in each of its counters."""

    def prune():
        budget_clock.advance(60)
        store.prune(budget_clock())
        with store.engine.begin() as connection:
            row = connection.execute(select(CheckpointRow.__table__)).one()._asdict()
            connection.execute(delete(CheckpointRow))
            for span in connection.execute(select(CounterRow.starts_at, CounterRow.ends_at)).all():
                connection.execute(insert(CheckpointRow), row | span._asdict() | {"calls": None})
        assert store.verify().problems == []

    return prune


@WINDOWS
def test_a_budgets_own_new_limit_is_refused_until_the_window_has_passed(
    store, budget_clock, prune_as_released, window
):
    budget = store.create_budget("b")
    budget.consume({"cost": 3})
    prune_as_released()
    with pytest.raises(HistoryPrunedError, match="an earlier release pruned"):
        budget.set_limits({"cost": Limit(10, **window)})
    budget_clock.advance(HOUR)
    budget.consume({"cost": 2})
    budget_clock.advance(1)
    store.prune(budget_clock())
    budget.set_limits({"cost": Limit(10, **window)})
    assert budget.remaining("cost") == 8
    assert store.verify().problems == []


@WINDOWS
def test_an_overage_finds_no_room_in_such_a_window(store, budget_clock, prune_as_released, window):
    budget = store.create_budget("b")
    budget.consume({"cost": 60})
    hold = budget.spend({"cost": 10}, ttl=9 * HOUR)
    prune_as_released()
    budget_clock.advance(3 * HOUR)
    budget.set_limits({"cost": Limit(100, **window)})
    with pytest.raises(HistoryPrunedError):
        hold.grow({"cost": 1})
    hold.commit({"cost": 15}, overage="charge")
    assert store.hold(hold.id).owed == {"cost": 5}


def test_a_missed_change_of_plan_does_not_let_an_own_limit_through(store, prune_as_released):
    store.define_plan("pro", {"tokens": 5})
    budget = store.create_budget("b", plan="pro")
    budget.consume({"cost": 3})
    prune_as_released()
    store.define_plan("pro", {"tokens": 8})
    with pytest.raises(HistoryPrunedError):
        budget.set_limits({"cost": Limit(10, per="day")})


def test_a_plans_new_zone_does_not_shut_a_budget_out(store, budget_clock, prune_as_released):
    budget_clock.set(utc("2030-05-15"))
    store.define_plan("pro", {"cost": Allowance(10, "month")})
    budget = store.create_budget("b", plan="pro")
    budget.consume({"cost": 3})
    prune_as_released()
    store.define_plan("pro", {"cost": Allowance(10, "month", tz="America/Denver")})
    assert budget.consume({"cost": 2})


def test_a_plans_limit_counts_what_is_left(store, prune_as_released):
    budget = store.create_budget("b")
    budget.consume({"cost": 50})
    prune_as_released()
    budget.consume({"cost": 30})
    store.define_plan("pro", {"cost": Limit(100, per="day")})
    budget.set_plan("pro")
    assert budget.remaining("cost") == 70
    assert store.verify().problems == []


def test_a_window_with_the_span_of_another_counts_what_that_one_had(
    store, budget_clock, prune_as_released
):
    budget, noon = store.create_budget("b", limits={"cost": Limit(100, per="hour")}), budget_clock()
    budget.consume({"cost": 9})
    prune_as_released()
    budget.consume({"cost": 1})
    budget_clock.advance(1)
    store.prune(budget_clock())
    store.define_plan("small", {"cost": Limit(20, per=HOUR, anchor=noon)})
    budget.set_plan("small")
    assert budget.remaining("cost") == 10
    assert store.verify().problems == []


def test_what_a_balance_has_paid_is_known_to_be_incomplete(store, budget_clock, prune_as_released):
    budget, noon = store.create_budget("b", limits={"cost": Allowance(100)}), budget_clock()
    budget.consume({"cost": 9})
    prune_as_released()
    assert [drawn(store, "b", since).complete for since in (noon, budget_clock())] == [False, True]
