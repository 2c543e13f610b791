"""The pytest plugin: a migrated, isolated store for each test, on SQLite, PostgreSQL or both.

pytest loads this in every project that has budgetstore installed, so whatever is slow to import
or optional is imported by the fixture that needs it.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, NoReturn

import pytest

from budgetstore.testing.clock import Clock

if TYPE_CHECKING:
    from budgetstore import AsyncBudgetStore, BudgetStore
    from budgetstore.testing.databases import PostgresDatabases, SqliteDatabases
    from budgetstore.testing.postgres import PostgresServer

_DATABASES = ("sqlite", "postgresql")
# Either is parametrised with a test's database. The first also serves a test that has both.
_CHOOSERS = ("_budgetstore_session_db", "budgetstore_db")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("budgetstore").addoption(
        "--budgetstore-db",
        choices=(*_DATABASES, "all"),
        default="sqlite",
        help="the database behind the budgetstore fixtures (default: sqlite)",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "budgetstore_db(name): run this test only on 'sqlite' or only on 'postgresql'"
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if chooser := next((name for name in _CHOOSERS if name in metafunc.fixturenames), None):
        # With none to run on, the test still needs a parameter to be deselected, not skipped.
        databases = _databases_for(metafunc.definition) or _marked(metafunc.definition)
        metafunc.parametrize(chooser, databases, indirect=True)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if unwanted := [item for item in items if not _is_wanted(item)]:
        items[:] = [item for item in items if _is_wanted(item)]
        config.hook.pytest_deselected(items=unwanted)


@pytest.fixture
def budget_store(budget_url: str, budget_clock: Clock) -> Iterator[BudgetStore]:
    """A BudgetStore on `budget_url` that tells the time by `budget_clock`."""
    from budgetstore import BudgetStore

    with BudgetStore(budget_url, clock=budget_clock) as store:
        yield store


@pytest.fixture
def async_budget_store(budget_url: str, budget_clock: Clock) -> Iterator[AsyncBudgetStore]:
    """An AsyncBudgetStore on `budget_url` that tells the time by `budget_clock`."""
    import asyncio

    from budgetstore import AsyncBudgetStore

    # A sync fixture suits every async test runner, and needs none.
    store = AsyncBudgetStore(budget_url, clock=budget_clock)
    yield store
    # Unlike asyncio.run, a runner with a factory leaves the thread's current loop in place.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(store.close())


@pytest.fixture
def budget_url(request: pytest.FixtureRequest, budgetstore_db: str) -> Iterator[str]:
    """The URL of a freshly migrated database that only this test uses, from any process."""
    with request.getfixturevalue(f"_budgetstore_{budgetstore_db}_databases").lend() as url:
        yield url


@pytest.fixture
def async_budget_url(budget_url: str) -> str:
    """`budget_url` with a driver that `create_async_engine` accepts."""
    return _for_async(budget_url)


@pytest.fixture(scope="session")
def session_budget_url(
    request: pytest.FixtureRequest, _budgetstore_session_db: str
) -> Iterator[str]:
    """The URL of a migrated database that the run's tests share, for wider-scoped fixtures."""
    with request.getfixturevalue(f"_budgetstore_{_budgetstore_session_db}_databases").lend() as url:
        yield url


@pytest.fixture(scope="session")
def session_async_budget_url(session_budget_url: str) -> str:
    """`session_budget_url` with a driver that `create_async_engine` accepts."""
    return _for_async(session_budget_url)


@pytest.fixture
def budget_clock() -> Clock:
    """The stores' clock: frozen at the start of the test until `advance` or `set` moves it."""
    return Clock()


@pytest.fixture
def budgetstore_db(request: pytest.FixtureRequest) -> str:
    """The database that this run of the test is on: "sqlite" or "postgresql"."""
    # A test that asks through `getfixturevalue` has not been parametrised.
    return _chosen(request.node) or _databases_for(request.node)[0]


@pytest.fixture(scope="session")
def _budgetstore_session_db(request: pytest.FixtureRequest) -> str:
    return getattr(request, "param", None) or _selected(request.config)[0]


@pytest.fixture(scope="session")
def budgetstore_postgres(pytestconfig: pytest.Config) -> Iterator[PostgresServer]:
    """The PostgreSQL server behind the other fixtures, for making databases of your own."""
    from budgetstore.testing.postgres import PostgresNotFoundError, find_postgres

    if "postgresql" not in _selected(pytestconfig):
        pytest.skip("Needs --budgetstore-db=postgresql or --budgetstore-db=all.")
    with ExitStack() as stack:
        try:
            server = stack.enter_context(find_postgres())
        except PostgresNotFoundError as error:
            reason = str(error)
        else:
            yield server
            return
    skip_or_fail_in_ci(reason)


@pytest.fixture(scope="session")
def _budgetstore_sqlite_databases(tmp_path_factory: pytest.TempPathFactory) -> SqliteDatabases:
    from budgetstore.testing.databases import SqliteDatabases

    return SqliteDatabases(tmp_path_factory.mktemp("budgetstore"))


@pytest.fixture(scope="session")
def _budgetstore_postgresql_databases(
    budgetstore_postgres: PostgresServer,
) -> Iterator[PostgresDatabases]:
    from budgetstore.testing.databases import PostgresDatabases

    with closing(PostgresDatabases(budgetstore_postgres)) as databases:
        yield databases


def skip_or_fail_in_ci(reason: str) -> NoReturn:
    """A laptop may lack a server, but a CI run must not pass by skipping its tests."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(f"{reason} Under CI this is a failure, not a skip.", pytrace=False)
    pytest.skip(reason)


def _for_async(url: str) -> str:
    return url.replace("sqlite:", "sqlite+aiosqlite:", 1) if url.startswith("sqlite:") else url


def _chosen(test: pytest.Item) -> str | None:
    parameters = test.callspec.params if hasattr(test, "callspec") else {}
    return next((parameters[name] for name in _CHOOSERS if name in parameters), None)


def _selected(config: pytest.Config) -> tuple[str, ...]:
    choice: str = config.getoption("budgetstore_db")
    return _DATABASES if choice == "all" else (choice,)


def _marked(test: pytest.Item) -> tuple[str, ...]:
    marker = test.get_closest_marker("budgetstore_db")
    if marker is None:
        return _DATABASES
    if not marker.args or any(name not in _DATABASES for name in marker.args):
        raise pytest.UsageError(f"{test.nodeid}: budgetstore_db takes 'sqlite' or 'postgresql'.")
    return marker.args


def _databases_for(test: pytest.Item) -> tuple[str, ...]:
    return tuple(name for name in _selected(test.config) if name in _marked(test))


def _is_wanted(test: pytest.Item) -> bool:
    # A marker on one `pytest.param` comes to light only after the test was parametrised.
    databases = _databases_for(test)
    return bool(databases) and _chosen(test) in (None, *databases)
