"""Whatever one test does to its database, the next finds a freshly migrated one."""

import psycopg
import pytest

from budgetstore.testing.databases import PostgresDatabases
from budgetstore.testing.postgres import connect

UNTIDY_TESTS = """
    import pytest
    from budgetstore import Grant

    def drop_a_table(store):
        with store.engine.begin() as connection:
            connection.exec_driver_sql("DROP TABLE budgetstore_holds")

    def claim(store):
        store.claim("owner")

    @pytest.mark.parametrize("mess", [claim, drop_a_table, claim, claim])
    def test_it(budget_store, mess):
        decision = budget_store.authorize(Grant("api", max_invocations=1), "req-1")
        assert (decision.allowed, decision.replayed, decision.commit_index) == (True, False, 1)
        mess(budget_store)
"""
HISTORY = """
    UPDATE budgetstore_fence SET owner_id = 'owner', epoch = 9;
    UPDATE budgetstore_journal SET last_position = 9;
    INSERT INTO budgetstore_pruned_ids VALUES ('digest', '');
    SELECT nextval(pg_get_serial_sequence('budgetstore_events', 'commit_index'))
"""
STATE = """
    SELECT (SELECT f::text FROM budgetstore_fence AS f),
           (SELECT j::text FROM budgetstore_journal AS j),
           (SELECT count(*) FROM budgetstore_pruned_ids),
           nextval(pg_get_serial_sequence('budgetstore_events', 'commit_index'))
"""


@pytest.fixture(scope="module")
def databases(budgetstore_postgres):
    databases = PostgresDatabases(budgetstore_postgres)
    yield databases
    databases.close()


def identity_after(databases, sql):
    with databases.lend() as url, connect(url) as connection:
        connection.execute(sql.format(database=connection.info.dbname))
        query = "SELECT oid FROM pg_database WHERE datname = current_database()"
        return connection.execute(query).fetchone()


@pytest.mark.parametrize("options", [[], ["-pxdist", "-n2"]], ids=["serial", "xdist"])
def test_each_test_starts_afresh(run_pytest, with_postgres, options):
    if options:
        pytest.importorskip("xdist")
    run_pytest(UNTIDY_TESTS, "--budgetstore-db=all", *options).assert_outcomes(passed=8)


def test_a_database_with_only_its_rows_changed_is_wiped_and_reused(databases):
    with databases.lend() as url, connect(url) as connection:
        fresh = connection.execute(STATE).fetchone()
    assert identity_after(databases, HISTORY) == identity_after(databases, HISTORY)
    with databases.lend() as url, connect(url) as connection:
        assert connection.execute(STATE).fetchone() == fresh


@pytest.mark.parametrize(
    "change",
    [
        "CREATE TABLE orders (id int)",
        "CREATE SCHEMA billing",
        "CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1'",
        "DROP INDEX ix_budgetstore_events_named",
        "ALTER TABLE budgetstore_holds ALTER hold_id DROP NOT NULL",
        "ALTER TABLE budgetstore_fence DROP CONSTRAINT ck_budgetstore_fence_one_row",
        "GRANT SELECT ON budgetstore_events TO PUBLIC",
        "ALTER DATABASE {database} SET lock_timeout = 1",
        pytest.param(f"{HISTORY}; ANALYZE", id="ANALYZE"),  # of no rows, it changes nothing on 13
    ],
)
def test_a_database_with_more_than_its_rows_changed_is_not_reused(databases, change):
    assert identity_after(databases, change) != identity_after(databases, "SELECT 1")


def test_a_client_left_behind_loses_its_locks_and_cannot_come_back(databases):
    with databases.lend() as old_url:
        straggler = connect(old_url)
        straggler.execute("BEGIN; LOCK budgetstore_fence")
    with databases.lend() as url, connect(url) as connection:
        connection.execute("BEGIN; LOCK budgetstore_fence NOWAIT; COMMIT")
        with pytest.raises(psycopg.OperationalError, match="does not exist"):
            connect(old_url)
    straggler.close()
