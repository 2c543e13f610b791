"""The example's own Alembic history, which includes budgetstore's schema."""

from sqlalchemy import inspect

from budgetstore import BudgetStore
from tests.example_app.conftest import alembic


def test_the_history_goes_up_matches_the_models_and_comes_down(empty_url):
    with BudgetStore(empty_url) as store:
        for arguments in [("upgrade", "head"), ("check",)]:
            result = alembic(empty_url, *arguments)
            assert result.returncode == 0, result.stdout + result.stderr
        store.check()

        result = alembic(empty_url, "downgrade", "base")
        assert result.returncode == 0, result.stderr
        assert inspect(store.engine).get_table_names() == ["alembic_version"]
