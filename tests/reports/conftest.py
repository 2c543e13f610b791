from datetime import UTC, datetime

import pytest


@pytest.fixture
def org(budget_store, budget_clock):
    budget_clock.set(datetime(2030, 5, 30, 23, tzinfo=UTC))
    return budget_store.create_budget("org", limits={"cost": 10**6})
