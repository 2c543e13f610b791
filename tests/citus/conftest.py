"""What only a real cluster can show. These are collected with `--citus`."""

from functools import partial
from itertools import count
from random import Random

import pytest

from budgetstore import BudgetStore
from budgetstore.llm.loopback import Loopback
from budgetstore.values import ids
from tests.faults.jobs import instrumented
from tests.faults.traffic import Traffic


@pytest.fixture
def store(budget_url):
    with BudgetStore(budget_url) as store:
        yield store
        assert store.verify().problems == []


@pytest.fixture
def place_of(cluster, budget_url):
    return partial(cluster.place_of, budget_url)


@pytest.fixture
def trees(store, cluster, place_of):
    """A budget of 100 on each of the first two workers."""

    def on(worker):
        names = (f"tree-{number}" for number in count())
        name = next(each for each in names if place_of(ids.tree_account(each))[1] == worker)
        return store.create_budget(name, limits={"cost": 100})

    return [*map(on, cluster.workers[:2])]


@pytest.fixture
def traffic(request):
    with Loopback() as provider, instrumented():
        yield Traffic(Random(request.node.name), 0, provider)
