"""The pytest plugin: a migrated, isolated store for each test, on SQLite, PostgreSQL or both.

pytest loads this module in every project that has budgetstore installed, so whatever is slow to
import or optional is imported by the fixture that needs it.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, NoReturn

import pytest

from budgetstore.testing.clock import Clock

if TYPE_CHECKING:
    from budgetstore import AsyncBudgetStore, BudgetStore
    from budgetstore.testing.databases import PostgresDatabases, SqliteDatabases
    from budgetstore.testing.postgres import PostgresServer

_DATABASES = ("sqlite", "postgresql")
# A test's database is a parameter of one of these fixtures: the first one that the test uses.
_DB_FIXTURES = ("_budgetstore_session_db", "budgetstore_db")
# The data of a server that is started for one run need not survive a power cut, or be vacuumed.
_THROWAWAY_SETTINGS = {"fsync": "off", "full_page_writes": "off", "autovacuum": "off"}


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
    if fixture := next((name for name in _DB_FIXTURES if name in metafunc.fixturenames), None):
        # pytest skips a test that gets no parameters. So a test whose database is not selected gets
        # that database anyway, and `pytest_collection_modifyitems` deselects the test.
        databases = _allowed_dbs(metafunc.definition) or _marked_dbs(metafunc.definition)
        metafunc.parametrize(fixture, databases, indirect=True)


@pytest.hookimpl(tryfirst=True)  # so that other hooks see only the tests that can run
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    config.hook.pytest_deselected(items=[item for item in items if not _is_wanted(item)])
    items[:] = filter(_is_wanted, items)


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

    # This fixture is not async, so that it works with any async test plugin, or with no plugin.
    store = AsyncBudgetStore(budget_url, clock=budget_clock)
    yield store
    # `asyncio.run` would unset the thread's current event loop. A runner with a factory does not.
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
    return budget_url.replace("sqlite:///", "sqlite+aiosqlite:///")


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
    return session_budget_url.replace("sqlite:///", "sqlite+aiosqlite:///")


@pytest.fixture
def budget_clock() -> Clock:
    """The stores' clock: frozen at the start of the test until `advance` or `set` moves it."""
    return Clock()


@pytest.fixture
def budgetstore_db(request: pytest.FixtureRequest) -> str:
    """The database that this run of the test is on: "sqlite" or "postgresql"."""
    # A test that asks through `getfixturevalue` has no parameter, and gets its first database.
    return _given_db(request.node) or _allowed_dbs(request.node)[0]


@pytest.fixture(scope="session")
def _budgetstore_session_db(request: pytest.FixtureRequest) -> str:
    return getattr(request, "param", None) or _selected_dbs(request.config)[0]


@pytest.fixture(scope="session")
def budgetstore_postgres(pytestconfig: pytest.Config) -> Iterator[PostgresServer]:
    """The PostgreSQL server behind the other fixtures, for making databases of your own."""
    from budgetstore.testing.postgres import PostgresNotFoundError, find_postgres

    if "postgresql" not in _selected_dbs(pytestconfig):
        pytest.skip("Needs --budgetstore-db=postgresql or --budgetstore-db=all.")
    try:
        with find_postgres(_THROWAWAY_SETTINGS) as server:
            yield server
    except PostgresNotFoundError as error:
        skip_or_fail_in_ci(str(error))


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
    """Skip the test, or fail it under CI, where a missing server must not let the build pass."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(f"{reason} Under CI this is a failure, not a skip.", pytrace=False)
    pytest.skip(reason)


def _given_db(test: pytest.Item) -> str | None:
    parameters = test.callspec.params if hasattr(test, "callspec") else {}
    return next((parameters[name] for name in _DB_FIXTURES if name in parameters), None)


def _selected_dbs(config: pytest.Config) -> tuple[str, ...]:
    choice: str = config.getoption("budgetstore_db")
    return _DATABASES if choice == "all" else (choice,)


def _marked_dbs(test: pytest.Item) -> tuple[str, ...]:
    marker = test.get_closest_marker("budgetstore_db")
    if marker is None:
        return _DATABASES
    if not marker.args or any(name not in _DATABASES for name in marker.args):
        raise pytest.UsageError(f"{test.nodeid}: budgetstore_db takes 'sqlite' or 'postgresql'.")
    return marker.args


def _allowed_dbs(test: pytest.Item) -> tuple[str, ...]:
    return tuple(name for name in _selected_dbs(test.config) if name in _marked_dbs(test))


def _is_wanted(test: pytest.Item) -> bool:
    # `pytest_generate_tests` cannot see a `budgetstore_db` marker on a single `pytest.param`, so
    # such a case may have been given a database that its marker rules out.
    databases = _allowed_dbs(test)
    return bool(databases) and _given_db(test) in (None, *databases)
