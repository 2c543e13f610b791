"""With `--citus`, every migrated PostgreSQL database is a distributed one."""

from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest

from budgetstore import BudgetStore
from budgetstore.testing.postgres import connect
from tests.support.cluster import find_cluster


class DistributedDatabases:
    """Emptied and lent again, because making one takes seconds."""

    def __init__(self, cluster, stack):
        self._cluster, self._stack, self._spares = cluster, stack, []

    @contextmanager
    def lend(self):
        url = self._spares.pop() if self._spares else self._make()
        try:
            yield url
        finally:
            with suppress(psycopg.Error):  # whatever the test broke is not lent again
                self._empty(url)
                self._spares.append(url)

    def _make(self):
        url = self._stack.enter_context(self._cluster.database())
        with BudgetStore(url) as store:
            store.migrate(distribute=True)
        return url

    def _empty(self, url):
        with connect(url) as connection:
            connection.execute("SET citus.multi_shard_modify_mode = 'sequential'")
            connection.execute("SET statement_timeout = '10s'")
            tables = connection.execute("SELECT logicalrelid::text FROM pg_dist_partition")
            # Counters refer to budgets.
            names = sorted((name for (name,) in tables), key=lambda name: "budgets" in name[12:])
            connection.execute("".join(f"DELETE FROM {name};" for name in names))
        with BudgetStore(url) as store:
            store.migrate()  # which puts back the two single rows


def pytest_runtest_setup(item):
    if item.get_closest_marker("not_on_citus"):
        pytest.skip("A cluster keeps an event id unique only within its account.")


@pytest.fixture(scope="session")
def cluster():
    with find_cluster() as found:
        yield found


@pytest.fixture(scope="session")
def _budgetstore_postgresql_databases(cluster):
    with ExitStack() as stack:
        yield DistributedDatabases(cluster, stack)
