"""A rolling limit stays exact among workers whose clocks differ, and adds up no holds for it."""

from datetime import timedelta
from random import Random

import pytest
from sqlalchemy import event

from budgetstore import BudgetStore, Limit

MINUTE = timedelta(seconds=60)


@pytest.fixture
def behind(budget_url, budget_clock):
    """Another worker, and a list whose one item is how many seconds its clock is behind."""
    lag = [2]
    with BudgetStore(budget_url, clock=lambda: budget_clock() - timedelta(seconds=lag[0])) as store:
        yield store, lag


def test_a_worker_that_is_behind_opens_a_skipped_bucket_from_zero(
    budget_store, behind, budget_clock
):
    (slow, _), statements = behind, []
    budget = budget_store.create_budget("b", limits={"cost": Limit(100, rolling=MINUTE)})
    event.listen(slow.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    for _ in range(5):
        budget_clock.advance(5)
        budget.consume({"cost": 1})
        assert slow.budget("b").remaining("cost") == budget.remaining("cost")
        slow.budget("b").consume({"cost": 2})
    assert statements
    assert [sql for sql in statements if "budgetstore_checkpoints" in sql] == []
    assert budget.remaining("cost") == 85
    assert budget_store.verify().problems == []


@pytest.mark.parametrize("seconds_later", [30, 200])
def test_a_bucket_that_had_ended_when_the_limit_came_has_its_holds(
    budget_store, behind, budget_clock, seconds_later
):
    (slow, lag), budget = behind, budget_store.create_budget("b")
    budget.consume({"cost": 1})
    budget_clock.advance(50)
    budget.consume({"cost": 2})
    budget_clock.advance(seconds_later)
    budget.set_limits({"cost": Limit(100, rolling=MINUTE)})
    lag[0] = 50 + seconds_later
    slow.budget("b").consume({"cost": 4})
    assert slow.budget("b").remaining("cost") == 93
    assert budget_store.verify().problems == []


def test_prune_keeps_a_bucket_while_a_later_one_would_vouch_for_its_absence(
    budget_store, behind, budget_clock
):
    slow, lag = behind
    budget = budget_store.create_budget("b", limits={"cost": Limit(100, rolling=MINUTE)})
    budget.consume({"cost": 1})
    budget_clock.advance(50)
    budget.consume({"cost": 2})
    budget_clock.advance(80)
    budget_store.prune(budget_clock())
    lag[0] = 130
    slow.budget("b").consume({"cost": 4})
    assert budget_store.verify().problems == []


@pytest.mark.parametrize("seed", range(3))
def test_every_bucket_is_exact_whatever_the_clocks_do(budget_store, behind, budget_clock, seed):
    (slow, lag), random = behind, Random(seed)
    budgets = [budget_store.create_budget("b"), slow.budget("b")]
    for _ in range(60):
        budget_clock.advance(random.choice([0, 0, 10, 30, 70]))
        lag[0], budget, dice = random.randrange(0, 150, 10), random.choice(budgets), random.random()
        if dice < 0.25:
            budget.set_limits({"cost": Limit(random.choice([None, 999, 999]), rolling=MINUTE)})
        elif dice < 0.35:
            budget_store.prune(budget_clock())
        else:
            budget.consume({"cost": 1})
    assert budget_store.verify().problems == []
