"""PUBLIC has no right on the tables, and the documented grants need none of PUBLIC's defaults."""

import re
import secrets
from pathlib import Path

import pytest

from budgetstore import BudgetExceededError, BudgetStore, Grant, StorageError
from budgetstore.models import Base
from tests.migrations.commands import downgrade, run_script, run_sql, upgrade, url_of
from tests.released.loading import load_dump

PAGE = Path(__file__).parents[2] / "docs/existing-applications.md"
[DOCUMENTED] = re.findall(r"```sql\n(GRANT .*?)```", PAGE.read_text("utf-8"), re.S)
[TO_DEFINE_UNITS] = re.findall(r"`(GRANT UPDATE .*?)`", PAGE.read_text("utf-8"))
DOCUMENTED_BY_0_2 = """
GRANT SELECT
    ON budgetstore_fence, budgetstore_plans, budgetstore_checkpoints, budgetstore_pruned_ids TO app;
GRANT SELECT, INSERT ON budgetstore_events, budgetstore_mentions TO app;
GRANT SELECT, INSERT, UPDATE
    ON budgetstore_accounts, budgetstore_holds, budgetstore_budgets, budgetstore_counters TO app;
GRANT USAGE ON budgetstore_events_commit_index_seq TO app;
"""
BY_MEMBERSHIP = "GRANT pg_read_all_data, pg_write_all_data TO app;"
REVOKE_DEFAULTS = """
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
ALTER DEFAULT PRIVILEGES REVOKE USAGE ON TYPES FROM PUBLIC;
REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC;
"""
OF_PUBLIC = """
SELECT relname, privilege_type FROM pg_class, aclexplode(relacl)
WHERE starts_with(relname, 'budgetstore_') AND grantee = 0"""


@pytest.fixture
def granted(postgres):
    """Runs grants that are written for the role `app`, and gives a new role's URL."""
    role = f"app_{secrets.token_hex(4)}"
    run_sql(postgres, f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")

    def granted(grants):
        run_script(postgres, grants.replace("TO app", f"TO {role}"))
        return postgres.url.set(username=role, password="secret")

    yield granted
    run_script(postgres, f"DROP OWNED BY {role}; DROP ROLE {role};")


def assert_spends_reads_and_reaps(url):
    with BudgetStore(url) as store:
        store.check()
        store.migrate()
        budget, other = (store.create_budget(name, limits={"cost": 5}) for name in ("one", "two"))
        store.spend(Grant("new"), "r", exposure=3, budget=budget).commit(2)
        budget.consume({"cost": 1}, also=[other])
        assert budget.remaining("cost") == 2
        assert store.events(budget="two")
        assert len(store.spending(budget="two")) == 1
        store.reap_expired()
        assert store.verify().problems == []


@pytest.mark.parametrize("make", [upgrade, Base.metadata.create_all])
def test_public_has_no_right_on_a_new_database(postgres, make):
    make(postgres)
    assert run_sql(postgres, OF_PUBLIC) == []


def test_the_documented_grants_work_where_the_defaults_are_revoked(postgres, granted):
    run_script(postgres, REVOKE_DEFAULTS)
    upgrade(postgres)
    assert_spends_reads_and_reaps(granted(DOCUMENTED))


def test_the_documented_role_uses_units_but_needs_a_further_grant_to_define_one(postgres, granted):
    upgrade(postgres)
    with BudgetStore(postgres) as owner, BudgetStore(granted(DOCUMENTED)) as store:
        owner.define_resource("cost", currency="USD", decimals=2)
        store.define_resource("cost", currency="USD", decimals=2)
        with pytest.raises(BudgetExceededError, match=r"\$0.06 was requested"):
            store.create_budget("acme", limits={"cost": 5}).consume({"cost": 6})
        with pytest.raises(StorageError, match="permission denied"):
            store.define_resource("credits", decimals=3)
        granted(TO_DEFINE_UNITS)
        assert store.define_resource("credits", decimals=3) == owner.resources()["credits"]


@pytest.mark.parametrize("grants", [DOCUMENTED_BY_0_2, BY_MEMBERSHIP], ids=["granted", "member"])
def test_a_role_that_works_on_0_2_works_after_the_upgrade(postgres, granted, grants):
    load_dump(url_of(postgres), "0.2.0")
    run_sql(postgres, "GRANT SELECT ON budgetstore_journal TO PUBLIC")  # the dump has no rights
    run_script(postgres, REVOKE_DEFAULTS)
    url = granted(grants + "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO app;")
    upgrade(postgres)
    assert run_sql(postgres, OF_PUBLIC) == []
    assert_spends_reads_and_reaps(url)


def test_a_role_keeps_working_after_its_functions_are_repaired(postgres, granted):
    run_script(postgres, REVOKE_DEFAULTS)
    upgrade(postgres)
    url = granted(DOCUMENTED)
    ours = "FROM pg_proc WHERE starts_with(proname, 'budgetstore_')"
    run_script(postgres, rf"SELECT 'DROP FUNCTION ' || oid::regprocedure {ours} \gexec")
    upgrade(postgres)
    assert_spends_reads_and_reaps(url)


def test_a_downgrade_lets_public_read_the_journal_again_as_0_2_expects(postgres):
    upgrade(postgres)
    downgrade(postgres, "0005")
    assert run_sql(postgres, OF_PUBLIC) == [("budgetstore_journal", "SELECT")]
