import pytest

from tests.console import shop
from tests.console.visiting import Viewer


@pytest.fixture
def store(budget_store):
    shop.fill(budget_store)
    return budget_store


@pytest.fixture
def staff(store):
    return Viewer(store)
