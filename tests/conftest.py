"""Fixtures for our own suite, beside those that `budgetstore.testing.plugin` ships."""

import gc
from contextlib import ExitStack

import pytest
from sqlalchemy import make_url

from budgetstore.testing.plugin import skip_or_fail_in_ci
from tests.support.pgbouncer import find_pgbouncer, run_pgbouncer

pytest_plugins = ["pytester", "tests.support.variants"]

# Tests in several folders import these, so they are registered before any folder is collected.
pytest.register_assert_rewrite(
    "tests.contract.helpers",
    "tests.integration.workloads",
    *(f"tests.model.{name}" for name in ("judge", "product", "translation", "workload")),
)


def pytest_addoption(parser):
    parser.addoption("--citus", action="store_true", help="run PostgreSQL's tests on a cluster")


def pytest_configure(config):
    config.addinivalue_line("markers", "not_on_citus: needs event ids to be unique across accounts")
    if config.getoption("citus"):
        config.pluginmanager.import_plugin("tests.support.citus")
    # By default the collector runs every 700 allocations, which takes a sixth of the suite's time.
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()  # the SDKs and the collected tests are millions of objects, none of them garbage


def pytest_ignore_collect(collection_path, config):
    if collection_path.name in ("browser", "frameworks", "llama", "old_sdks"):
        return True  # each needs packages of its own, and runs only when it is named
    return (collection_path.name == "citus" and not config.getoption("citus")) or None


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def empty_url(request, budgetstore_db, tmp_path):
    """A database with no tables, of each kind in turn."""
    if budgetstore_db == "postgresql":
        return request.getfixturevalue("empty_postgres_url")
    return f"sqlite:///{tmp_path / 'empty.db'}"


@pytest.fixture
def empty_postgres_url(budgetstore_postgres):
    url = budgetstore_postgres.create_database()
    yield url
    budgetstore_postgres.drop_database(url)


@pytest.fixture(scope="session")
def through_pgbouncer():
    """Turns a direct URL into one through a PgBouncer that the whole run shares."""
    if find_pgbouncer() is None:
        skip_or_fail_in_ci("PgBouncer is not installed.")
    with ExitStack() as stack:
        pooled = []

        def through(url):
            if not pooled:
                pooled.append(make_url(stack.enter_context(run_pgbouncer(url, pool_size=4))))
            return pooled[0].set(database=make_url(url).database).render_as_string(False)

        yield through


@pytest.fixture
def pgbouncer():
    """Turns a direct URL into one through PgBouncer: `pgbouncer(url, pool_size=2)`."""
    if find_pgbouncer() is None:
        skip_or_fail_in_ci("PgBouncer is not installed.")
    with ExitStack() as stack:
        yield lambda url, **options: stack.enter_context(run_pgbouncer(url, **options))
