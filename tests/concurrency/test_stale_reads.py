"""On PostgreSQL a handle that remembers nothing reads without a lock, then writes under a guard."""

import pytest
from sqlalchemy import event

from budgetstore import BudgetExceededError, BudgetStore


@pytest.mark.budgetstore_db("postgresql")
def test_a_write_between_the_read_and_the_write_is_not_overlooked(budget_url, budget_store):
    acme = budget_store.create_budget("acme", limits={"cost": 10})
    rival = []
    with BudgetStore(budget_url) as cold:

        @event.listens_for(cold.engine, "before_cursor_execute")
        def get_in_first(connection, cursor, statement, *_):
            if statement.startswith("WITH gate") and not rival:
                rival.append(acme.consume({"cost": 6}))

        with pytest.raises(BudgetExceededError):
            cold.budget("acme").consume({"cost": 6})
    assert rival[0].allowed
    assert acme.remaining("cost") == 4
