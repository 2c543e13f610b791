"""No counter passes 64 bits, even through a handle that has not seen how full it is."""

import pytest

from budgetstore import BudgetOverflowError
from tests.contract.helpers import MAX, raises, used


@pytest.mark.parametrize("call", ["consume", "reserve"])
def test_another_workers_spending_counts_towards_an_overflow(store, open_store, call):
    budget = store.create_budget("b")
    budget.consume({"cost": 1})
    open_store().budget("b").reserve({"cost": MAX - 11})
    with raises(BudgetOverflowError, field="cost"):
        getattr(budget, call)({"cost": 11})
    getattr(budget, call)({"cost": 10})
    assert sum(used(budget)) == MAX
