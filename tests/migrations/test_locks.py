import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import OperationalError

from budgetstore import migrations
from budgetstore.migrations.history import HEAD, name_of
from tests.migrations.catalog import describe, describe_models
from tests.migrations.commands import revision_of, run_sql, upgrade, url_of
from tests.support.processes import run_in_processes

LOCKS = """
SELECT count(*) FROM pg_locks
WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND
"""


def migrate_and_list_steps(index, url, schema):
    steps = []
    handler = logging.Handler()
    handler.emit = lambda record: steps.append(record.getMessage())
    logger = logging.getLogger("budgetstore")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    patient = {"timeout": 60} if url.startswith("sqlite") else {}
    upgrade(create_engine(url, connect_args=patient, poolclass=NullPool), schema=schema)
    return steps


def race(url, schema=None):
    ran = run_in_processes(migrate_and_list_steps, 8, url, schema)
    assert sorted(step for steps in ran for step in steps) == [
        f"Upgrade budgetstore to {name_of(number)}" for number in range(1, HEAD + 1)
    ]


def test_of_eight_migrators_one_runs_each_revision(engine, modelled):
    race(url_of(engine))
    assert describe(engine) == modelled


def test_eight_migrators_through_pgbouncer_leave_no_lock(postgres, pgbouncer):
    modelled = describe_models(postgres)
    race(pgbouncer(url_of(postgres), pool_size=4), schema="billing")
    assert describe(postgres, "billing") == modelled
    assert run_sql(postgres, LOCKS + "locktype = 'advisory'") == [(0,)]


def test_the_lock_belongs_to_a_schema_however_it_is_named(postgres):
    with postgres.connect() as first, postgres.connect() as second:
        migrations.upgrade(first, "base")
        second.exec_driver_sql("SET LOCAL lock_timeout = '50ms'")
        migrations.upgrade(second, "base", schema="other")
        with pytest.raises(OperationalError, match="lock timeout"):
            migrations.upgrade(second, "base", schema="public")


@pytest.mark.parametrize("begin", [None, "BEGIN DEFERRED"])
def test_sqlite_takes_the_write_lock_before_it_has_anything_to_write(sqlite, begin):
    impatient = create_engine(sqlite.url, connect_args={"timeout": 0}, poolclass=NullPool)
    with sqlite.connect() as connection:
        if begin:
            connection.exec_driver_sql(begin)
        migrations.upgrade(connection, "base")
        with impatient.connect() as rival, pytest.raises(OperationalError, match="locked"):
            rival.exec_driver_sql("BEGIN IMMEDIATE")


def test_the_wait_for_a_running_call_ends_at_the_callers_lock_timeout(postgres):
    upgrade(postgres, "0001")
    with postgres.connect() as call, postgres.connect() as migrator:
        call.exec_driver_sql("SELECT * FROM budgetstore_fence")
        migrator.exec_driver_sql("SET LOCAL lock_timeout = '50ms'")
        with pytest.raises(OperationalError) as raised:
            migrations.upgrade(migrator, "0002")
        assert raised.value.orig.sqlstate == "55P03"


def test_the_callers_lock_timeout_is_put_back(postgres):
    with postgres.connect() as connection:
        connection.exec_driver_sql("SET LOCAL lock_timeout = '7s'")
        migrations.upgrade(connection)
        assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "7s"


def test_calls_get_through_while_a_migration_waits_for_a_long_one(postgres):
    upgrade(postgres, "0001")
    with ThreadPoolExecutor(1) as pool, postgres.connect() as long_call:
        long_call.exec_driver_sql("SELECT * FROM budgetstore_fence")
        migration = pool.submit(upgrade, postgres, "0002")
        while run_sql(postgres, LOCKS + "NOT granted") == [(0,)]:
            assert not migration.done()

        assert run_sql(postgres, "SELECT revision FROM budgetstore_fence") == [(1,)]

        long_call.rollback()
        migration.result()
    assert revision_of(postgres) == "0002"
