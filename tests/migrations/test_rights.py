"""A PostgreSQL role that could use the release's tables can use them after the upgrade."""

import secrets
from datetime import UTC, datetime
from io import StringIO

import pytest

from budgetstore import BudgetStore, Grant, StorageError
from tests.migrations.commands import run_script, run_sql, upgrade
from tests.released.loading import load_dump

# As the release's docs gave them.
LEAST = """
GRANT SELECT ON budgetstore_fence, budgetstore_checkpoints, budgetstore_pruned_ids TO {role};
GRANT SELECT, INSERT ON budgetstore_events TO {role};
GRANT SELECT, INSERT, UPDATE
    ON budgetstore_accounts, budgetstore_holds, budgetstore_budgets, budgetstore_counters TO {role};
GRANT USAGE ON budgetstore_events_commit_index_seq TO {role};
"""
EVERY = """
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role};
GRANT USAGE, UPDATE ON budgetstore_events_commit_index_seq TO {role};
"""


@pytest.fixture
def upgraded_for(postgres, empty_postgres_url):
    name = f"App's {secrets.token_hex(4)}"
    role, url = f'"{name}"', postgres.url.set(username=name, password="secret")
    load_dump(empty_postgres_url)
    run_sql(postgres, f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")
    run_sql(postgres, "ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC")

    def upgraded_for(grants):
        run_script(postgres, grants.format(role=role))
        upgrade(postgres)
        return BudgetStore(url)

    yield upgraded_for
    run_script(postgres, f"DROP OWNED BY {role}; DROP ROLE {role};")


def test_the_least_grants_cover_spending_migrate_verify_and_export(upgraded_for):
    with upgraded_for(LEAST) as store:
        store.migrate()
        budget = store.create_budget("new", limits={"cost": 5})
        store.spend(Grant("new"), "r", exposure=3, budget=budget).commit(2)
        assert budget.remaining("cost") == 3
        assert store.verify().problems == []
        assert store.export_to(StringIO()) == len(store.events())
        with pytest.raises(StorageError, match="permission denied"):
            store.prune(datetime.now(UTC))


def test_every_grant_still_covers_following_and_pruning(upgraded_for):
    with upgraded_for(EVERY) as store:
        assert store.follow().events == store.events()
        assert store.prune(datetime.now(UTC)).holds > 0
        assert store.verify().problems == []
