from contextlib import ExitStack, closing

import pytest

from budgetstore import BudgetStore
from budgetstore.operations.audit import temporary_storage
from tests.model.conftest import lend  # noqa: F401
from tests.model.workload import Workload
from tests.operations.history import NOON, write_history


@pytest.fixture
def budget_clock(budget_clock):
    budget_clock.set(NOON)
    return budget_clock


@pytest.fixture
def store(budget_store):
    return budget_store


@pytest.fixture
def filled(store, budget_clock):
    write_history(store, budget_clock)
    return store


@pytest.fixture
def new_url(lend, budgetstore_db):  # noqa: F811
    """Gives another empty database each time, of the test's kind unless one is named."""
    with ExitStack() as stack:
        yield lambda kind=budgetstore_db: stack.enter_context(lend(kind))


@pytest.fixture
def new_store(new_url, budget_clock):
    with ExitStack() as stack:
        yield lambda *kind: stack.enter_context(BudgetStore(new_url(*kind), clock=budget_clock))


@pytest.fixture
def workload(budget_url):
    with closing(Workload(budget_url)) as made:
        yield made


@pytest.fixture
def little_memory(monkeypatch):
    """Makes verify and import keep nearly everything on disk, as they do for a large journal."""
    monkeypatch.setattr(temporary_storage, "IN_MEMORY", 10)
