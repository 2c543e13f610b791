import pytest

from budgetstore.operations.retention import erasing
from tests.contract.conftest import clock, open_store, store  # noqa: F401
from tests.model.conftest import lend  # noqa: F401
from tests.operations.conftest import new_url  # noqa: F401


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(erasing, "_BATCH", 7)
    monkeypatch.setattr(erasing, "_SMALL_ROWS", 4)
