"""`async_budget_store` suits each way to run an async test, and leaves nothing open."""

import pytest

ASYNC_TEST = """
    import asyncio
    import pytest
    from budgetstore import Grant

    @pytest.fixture
    def anyio_backend():
        return "asyncio"

    def in_its_own_loop(test):
        return lambda async_budget_store: asyncio.run(test(async_budget_store))

    {decorator}
    async def test_it(async_budget_store):
        assert await async_budget_store.authorize(Grant("api"), "req-1")
"""
# Without a loop scope, pytest-asyncio gives a warning of its own.
PYTEST_ASYNCIO = ["-pasyncio", "-oasyncio_default_fixture_loop_scope=function"]


@pytest.mark.parametrize(
    ("plugin", "decorator", "options"),
    [
        ("asyncio", "@in_its_own_loop", []),
        ("anyio", "@pytest.mark.anyio", ["-panyio"]),
        ("pytest_asyncio", "@pytest.mark.asyncio", [*PYTEST_ASYNCIO, "--asyncio-mode=strict"]),
        ("pytest_asyncio", "", [*PYTEST_ASYNCIO, "--asyncio-mode=auto"]),
    ],
    ids=["asyncio.run", "anyio", "pytest-asyncio-strict", "pytest-asyncio-auto"],
)
def test_the_async_store_works_under(run_pytest, with_postgres, plugin, decorator, options):
    pytest.importorskip(plugin)
    result = run_pytest(ASYNC_TEST.format(decorator=decorator), "--budgetstore-db=all", *options)
    result.assert_outcomes(passed=2, warnings=0)
    assert (result.ret, result.errlines) == (0, [])
