"""Migrating a database that logical replication publishes, and failing over to its subscriber."""

import re
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import NullPool, create_engine, make_url

from budgetstore import BudgetStore
from budgetstore.migrations import upgrade_sql
from budgetstore.testing.local_postgres import LocalPostgres, find_binaries
from budgetstore.testing.plugin import skip_or_fail_in_ci
from budgetstore.testing.postgres import PostgresServer, connect
from tests.migrations.catalog import describe, describe_models, tables
from tests.migrations.commands import downgrade, run_script, run_sql, upgrade, url_of
from tests.released.loading import load_dump
from tests.support.variants import slow
from tests.support.waiting import wait_until

PUBLISH = "CREATE PUBLICATION everything FOR ALL TABLES"
RELEASES = {None: "base", "0.1.0": "0004", "0.2.0": "0005"}
DEPLOYS = Path(__file__).parents[2] / "docs/deploys.md"


@pytest.mark.parametrize("scripted", [False, True], ids=["online", "script"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_published_database_is_upgraded_and_downgraded(postgres, release, scripted):
    modelled = describe_models(postgres)
    if release:
        load_dump(url_of(postgres), release)
    run_sql(postgres, PUBLISH)
    if scripted:
        run_script(postgres, upgrade_sql("postgresql", starting=RELEASES[release]))
    else:
        upgrade(postgres)
    assert describe(postgres) == modelled
    downgrade(postgres, "base", force=True)
    assert tables(postgres) == set()


@pytest.fixture(scope="module")
def server():
    if find_binaries() is None:
        skip_or_fail_in_ci("PostgreSQL's server binaries are not installed.")
    settings = {"wal_level": "logical", "wal_retrieve_retry_interval": "20ms", "fsync": "off"}
    with LocalPostgres(settings) as server:
        yield server


@pytest.fixture
def pair(server):
    """A publisher and a subscriber, as two empty databases on one server."""
    with closing(PostgresServer(server.url)) as databases:
        urls = [databases.create_database() for _ in range(2)]
        yield [create_engine(url, poolclass=NullPool) for url in urls]


def copy_tables_without_rows(server, publisher, subscriber):
    """With the options that docs/deploys.md gives."""
    [options] = re.findall(r"pg_dump (--[^|]+) \"\$PUBLISHER\"", DEPLOYS.read_text("utf-8"))
    dump = server.run("pg_dump", *options.replace("'", "").split(), publisher.url.database)
    run_script(subscriber, dump)


def has_caught_up(publisher, subscriber):
    def rows(engine, table):
        return run_sql(engine, f"SELECT to_jsonb(t) FROM {table} AS t ORDER BY 1")

    syncing = run_sql(subscriber, "SELECT 1 FROM pg_subscription_rel WHERE srsubstate <> 'r'")
    return not syncing and all(rows(publisher, t) == rows(subscriber, t) for t in tables(publisher))


@pytest.mark.parametrize("release", [slow(None), slow("0.1.0"), "0.2.0"])
def test_a_subscriber_follows_an_upgrade_and_then_takes_over(server, pair, release):
    publisher, subscriber = pair
    name = make_url(publisher.url).database
    if release:
        load_dump(url_of(publisher), release)
        copy_tables_without_rows(server, publisher, subscriber)
    run_sql(publisher, PUBLISH)
    # Within one server, CREATE SUBSCRIPTION would wait for ever if it had to make its own slot.
    run_sql(publisher, f"SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')")
    source = f"host=127.0.0.1 port={server.port} user=postgres dbname={name}"
    with connect(url_of(subscriber)) as admin:
        admin.execute(
            f"CREATE SUBSCRIPTION {name} CONNECTION '{source}' PUBLICATION everything"
            " WITH (create_slot = false)"
        )
        wait_until(lambda: has_caught_up(publisher, subscriber))
        with BudgetStore(publisher) as store:
            store.migrate()
            copy_tables_without_rows(server, publisher, subscriber)
            admin.execute(f"ALTER SUBSCRIPTION {name} REFRESH PUBLICATION")
            wait_until(lambda: has_caught_up(publisher, subscriber))
            store.create_budget("new", limits={"cost": 9}).spend({"cost": 5}).commit({"cost": 2})
        wait_until(lambda: has_caught_up(publisher, subscriber))
        admin.execute(f"DROP SUBSCRIPTION {name}")

    with BudgetStore(subscriber) as store:
        store.migrate()
        store.budget("new").consume({"cost": 3})
        assert store.budget("new").remaining("cost") == 4
        assert store.verify().problems == []
