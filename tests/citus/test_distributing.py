"""Distributing a database that is already in use."""

from contextlib import closing
from secrets import token_hex

import pytest
from click.testing import CliRunner
from sqlalchemy import create_engine, make_url

from budgetstore import BudgetStore, DuplicateRequestError, Grant, Limit, SchemaError, migrations
from budgetstore.cli import main
from budgetstore.testing import Clock
from budgetstore.testing.postgres import connect
from tests.operations.history import everything, exported
from tests.released import history
from tests.released.loading import load_dump, recorded


@pytest.fixture
def url(cluster):
    with cluster.database() as url:
        yield url


def test_a_released_database_keeps_its_rows_cursors_and_pruned_ids(url):
    load_dump(url)
    _, kept = recorded("postgresql")
    with BudgetStore(url, clock=Clock(history.NOW)) as store:
        store.migrate()
        before = everything(store), store.follow(kept["cursor"]), exported(store)
        for _ in range(2):
            result = CliRunner().invoke(main, ["migrate", "--distribute", f"--url={url}"])
            assert result.exit_code == 0, result.output
        assert (everything(store), store.follow(kept["cursor"]), exported(store)) == before
        with pytest.raises(DuplicateRequestError):
            store.spend(history.SEARCH, "pruned", budget="acme/team")
        assert store.authorize(history.SEARCH, "stepwise").replayed
        assert store.authorize(Grant("new"), "r").commit_index > before[0][2][-1].commit_index
        assert store.verify().problems == []
        with store.engine.begin() as connection, pytest.raises(SchemaError, match="distributed"):
            migrations.downgrade(connection, "0004", force=True)
    with connect(url) as connection:
        kinds = dict(
            connection.execute("SELECT table_name::text, citus_table_type FROM citus_tables")
        )
    assert (kinds["budgetstore_events"], kinds["budgetstore_fence"]) == ("distributed", "reference")


def test_calls_carry_on_while_it_happens(url, traffic):
    with BudgetStore(url, schema="Shop's 100%", lock_timeout=60) as store:
        store.migrate()
        with traffic.running(store, store) as clients:
            traffic.wait_for_progress(clients)
            store.migrate(distribute=True)
            traffic.wait_for_progress(clients)
        assert [client.failures for client in clients] == [0, 0]
        traffic.audit(store)


def test_a_role_with_few_rights_and_a_search_path_goes_on_spending(cluster, url):
    role = f"app_{token_hex(4)}"
    with BudgetStore(url, schema="tenant") as owner, connect(url) as connection:
        owner.migrate()
        first, second = (owner.create_budget(name, limits={"cost": 9}) for name in "ab")
        first.consume({"cost": 1}, also=[second])
        connection.execute(
            f"""CREATE ROLE {role} LOGIN;
            GRANT USAGE ON SCHEMA tenant TO {role};
            GRANT SELECT ON ALL TABLES IN SCHEMA tenant TO {role};
            GRANT USAGE ON ALL SEQUENCES IN SCHEMA tenant TO {role};
            GRANT INSERT ON tenant.budgetstore_events, tenant.budgetstore_mentions TO {role};
            GRANT INSERT, UPDATE ON tenant.budgetstore_accounts, tenant.budgetstore_holds,
                tenant.budgetstore_budgets, tenant.budgetstore_counters TO {role}"""
        )
        owner.migrate(distribute=True)
        engine = create_engine(
            make_url(url).set(username=role), connect_args={"options": "-c search_path=tenant"}
        )
        try:
            with closing(BudgetStore(engine)) as app:
                app.budget("b").set_limits({"cost": Limit(5, per="year")})
                app.budget("a").consume({"cost": 1})
                app.budget("a").consume({"cost": 1}, also=["b"])
            assert (first.remaining("cost"), second.remaining("cost")) == (6, 3)
        finally:
            engine.dispose()
            connection.execute(f"DROP OWNED BY {role}")
            connection.execute(f"DROP ROLE {role}")
