import pytest

ASSERTING = ("judge", "product", "translation", "workload")
pytest.register_assert_rewrite(*(f"tests.model.{name}" for name in ASSERTING))


@pytest.fixture
def lend(request):
    """`with lend("sqlite") as url` gives a migrated database, for tests that need several."""
    return lambda kind: request.getfixturevalue(f"_budgetstore_{kind}_databases").lend()
