from functools import partial

import pytest

from budgetstore import AsyncBudgetStore, BudgetStore
from tests.concurrency import racing
from tests.support.waiting import PATIENCE
from tests.support.ways import way_for, way_in


@pytest.fixture
def race(request, budget_url, budget_clock):
    pooled_url = budget_url
    if not budget_url.startswith("sqlite"):
        pooled_url = request.getfixturevalue("through_pgbouncer")(budget_url)
    return partial(racing.race, budget_url, pooled_url, budget_clock)


@pytest.fixture
def org(budget_store):
    """A budget of 1,000, seen through a handle that takes no part in the test's calls."""
    return budget_store.create_budget("org", limits={"cost": 1_000})


@pytest.fixture
def store(budget_url):
    """A store whose calls outwait any lock that a test holds."""
    with BudgetStore(way_in(budget_url), lock_timeout=PATIENCE) as store:
        yield store


@pytest.fixture
def store_with_one_line(budget_url):
    """Like `store`, but never with listeners, under which the first caller has its own line."""
    way = way_for().replace("listener", "engine")
    with BudgetStore(way_in(budget_url, way), lock_timeout=PATIENCE) as store:
        yield store


@pytest.fixture
async def async_store(budget_url, budget_clock):
    given = way_in(budget_url, is_async=True)
    async with AsyncBudgetStore(given, clock=budget_clock, lock_timeout=PATIENCE) as store:
        yield store
