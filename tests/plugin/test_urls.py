"""The URLs that an application's own fixtures are built from."""

APPLICATION = """
    import asyncio
    import pytest
    from sqlalchemy.ext.asyncio import create_async_engine
    from budgetstore import AsyncBudgetStore, BudgetStore

    @pytest.fixture(scope="session")
    def app(session_budget_url):
        with BudgetStore(session_budget_url) as store:
            assert store.budgets() == []  # so this runs once for each database
            store.create_budget("acme")
            yield store

    async def paths(url):
        engine = create_async_engine(url)
        async with AsyncBudgetStore(engine) as store:
            found = [budget.path for budget in await store.budgets()]
        await engine.dispose()
        return found

    def test_shared(app, session_async_budget_url, budgetstore_db):
        assert app.engine.name == budgetstore_db
        assert asyncio.run(paths(session_async_budget_url)) == ["acme"]

    def test_own(app, budget_store, async_budget_url):
        assert budget_store.engine.name == app.engine.name
        budget_store.create_budget("own")
        assert asyncio.run(paths(async_budget_url)) == ["own"]

    @pytest.mark.budgetstore_db("postgresql")
    def test_marked(app):
        assert app.engine.name == "postgresql"
"""


def test_a_session_scoped_application_and_an_async_engine(run_pytest, with_postgres):
    run_pytest(APPLICATION, "--budgetstore-db=all").assert_outcomes(passed=5, warnings=0)
