"""What a test can see of commits, locks and waiting callers from outside a call."""

from contextlib import contextmanager

from sqlalchemy import NullPool, create_engine, func, select, text

from budgetstore import BudgetStore, Consume, models
from tests.support.waiting import PATIENCE, wait_until


@contextmanager
def connected(url):
    with create_engine(url, poolclass=NullPool).connect() as connection:
        yield connection


@contextmanager
def locked(url, *paths):
    """Hold these budgets' locks, and on SQLite the whole file's, in a transaction that ends."""
    with BudgetStore(url, lock_timeout=PATIENCE) as store, connected(url) as connection:
        connection.begin()
        assert all(store.using(connection).apply(Consume(path, {"lock": 1}) for path in paths))
        yield


def commits(url):
    """Events that were committed together carry the same token."""
    events = models.Base.metadata.tables["budgetstore_events"]
    with connected(url) as connection:
        return connection.scalar(select(func.count(events.c.token.distinct())))


def in_line(store):
    """How many callers wait behind a commit in progress, or None if there is no such commit."""
    lines = list(store._executor.runtime._lines.values())  # no public call tells
    behind = [job for line in lines for job in [*line.callers] if job not in line.batch]
    return sum(not job.finished for job in behind) if lines else None


def connections_in_use(store):
    return store._executor.context.database.pool.in_use()


def assert_no_open_transaction(connection):
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        connection.rollback()
        return
    others = text(
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        "AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND state <> 'idle'"
    )

    def all_idle():
        connection.rollback()  # the view is frozen for the length of a transaction
        return connection.scalar(others) == 0

    wait_until(all_idle)
