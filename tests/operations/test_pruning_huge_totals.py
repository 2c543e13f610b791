"""`free` lets a budget's calls add up to more than a 64-bit column holds."""

import io

import pytest

from budgetstore import Limit
from budgetstore.operations.retention import pruning


@pytest.mark.parametrize("batch", [1, 1_000])
def test_calls_that_add_up_to_2_to_the_63_are_pruned(
    store, new_store, budget_clock, monkeypatch, batch
):
    monkeypatch.setattr(pruning, "_BATCH", batch)
    budget = store.create_budget("b")
    budget.consume({"bytes": 2**62})
    budget.free({"bytes": 2**62}, request_id="deleted")
    budget.consume({"bytes": 2**62})
    budget_clock.advance(86_400)
    budget.consume({"bytes": 7})
    budget_clock.advance(1)
    assert store.prune(budget_clock()).holds == 3
    assert store.verify().problems == []
    budget.set_limits({"bytes": Limit(10, per="day")})
    assert budget.remaining("bytes") == 3
    store.export_to(file := io.StringIO())
    assert new_store().import_from(io.StringIO(file.getvalue()))
