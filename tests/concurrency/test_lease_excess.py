"""An inner hold's excess that cannot be written at once."""

import pytest

from budgetstore import BudgetExceededError, BudgetStore, BusyError, ReservationExceededError
from tests.concurrency.observing import locked


def test_it_is_written_once_and_before_the_next_block(budget_store, budget_url):
    org = budget_store.create_budget("org", limits={"cost": 100})
    store = BudgetStore(budget_url, lock_timeout=0.05)
    with store, store.budget("org").lease({"cost": 50}) as lease:
        with locked(budget_url, "org"):
            with pytest.raises(ReservationExceededError):
                lease.spend({"cost": 1}).commit({"cost": 1_000})
            with pytest.raises(BusyError):
                lease.consume({"cost": 1})
        with pytest.raises(BudgetExceededError):
            lease.consume({"cost": 1})
    cost = org.snapshot().resources["cost"]
    assert (cost.consumed, cost.reserved, cost.owed) == (1, 0, 999)
