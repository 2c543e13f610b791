"""Snapshots of many budgets at once."""

import pytest
from sqlalchemy import event

from budgetstore import CreateBudget, Limit, NotFoundError

DEPTH_FIRST = ["a", "a/x", "a/x/1", "a/x-ray", "a-b", "b", "b/x"]


def test_they_come_depth_first_and_equal_each_budgets_own(budget_store):
    limits = {"cost": Limit(9, per="day")}
    budget_store.apply([CreateBudget(path, limits=limits) for path in sorted(DEPTH_FIRST)])
    budget_store.budget("a/x/1").consume({"cost": 2, "tokens": 5})
    expected = [budget_store.budget(path).snapshot() for path in DEPTH_FIRST]
    for limit in range(1, 9):
        assert budget_store.snapshots(limit=limit) == expected[:limit]
    assert budget_store.snapshots(budget="a/x") == expected[1:3]
    with pytest.raises(NotFoundError):
        budget_store.snapshots(budget="a/y")


def test_a_budget_costs_no_statement_of_its_own(budget_store):
    paths = [f"root-{n}" for n in range(150)] + [f"root-0/{n}" for n in range(150)]
    budget_store.apply([CreateBudget(path, limits={"cost": 1}) for path in paths])
    statements = []
    event.listen(budget_store.engine, "before_cursor_execute", lambda *a: statements.append(a))
    assert len(budget_store.snapshots()) == 300
    assert 0 < len(statements) < 30
