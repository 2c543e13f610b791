from datetime import UTC, datetime

import pytest

from budgetstore import BudgetStore
from budgetstore.testing import Clock


@pytest.fixture
def lend(request):
    """`with lend("sqlite") as url` gives a migrated database, for tests that need several."""
    return lambda kind: request.getfixturevalue(f"_budgetstore_{kind}_databases").lend()


@pytest.fixture
def clock():
    return Clock(datetime(2030, 5, 15, 12, tzinfo=UTC))


@pytest.fixture
def stale(budget_url, clock):
    """A handle whose memory `other` makes out of date."""
    with BudgetStore(budget_url, clock=clock) as store:
        yield store
        assert store.verify().problems == []


@pytest.fixture
def other(budget_url, clock):
    with BudgetStore(budget_url, clock=clock) as store:
        yield store
