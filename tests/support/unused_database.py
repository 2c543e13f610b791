"""Import this fixture into a test file that counts the rows which the database reads."""

import pytest

from budgetstore import BudgetStore


@pytest.fixture(name="budget_url")
def unused_database(empty_url):
    """A database that other tests have used keeps their statistics and dead index entries."""
    with BudgetStore(empty_url) as store:
        store.migrate()
    return empty_url
