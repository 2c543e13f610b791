import subprocess
import sys
from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from budgetstore import BudgetStore, FencedError, Grant
from budgetstore.models import AccountRow
from tests.cli.conftest import Cli

GRANT = Grant("api", max_cost_per_invocation=10)


def test_check_fails_until_migrate_has_run(empty_url):
    cli = Cli(empty_url)
    assert "budgetstore migrate" in cli.error("check")
    cli("migrate")
    cli("migrate")
    assert cli.json("check")["ok"]


def test_migrate_sql_needs_no_connection():
    cli = Cli("postgresql://127.0.0.1:1/none")
    assert 'CREATE TABLE "billing".budgetstore_events' in cli("migrate --sql --schema billing")
    assert "CREATE TABLE budgetstore_events" not in cli("migrate --sql --from 0003")


def test_the_url_may_stand_on_either_side_of_the_command(budget_url):
    cli = Cli(None)
    assert "BUDGETSTORE_URL" in cli.error("check")
    assert cli("--url", budget_url, "check") == cli("check --url", budget_url)


def test_an_error_never_shows_the_password():
    message = Cli("postgresql://user:hunter2@127.0.0.1:1/none").error("check")
    assert "could not connect" in message
    assert "hunter2" not in message


def test_what_claim_prints_is_the_authority(cli, budget_store):
    authority = cli("claim", "ops: 100%").strip()
    with pytest.raises(FencedError):
        budget_store.usage(GRANT)
    assert "claimed by 'ops: 100%'" in cli.error("unclaim")
    cli("create acme --authority", authority)
    cli("unclaim --authority", authority)
    assert budget_store.budget("acme").remaining("cost") is None


def test_reap_closes_expired_holds(cli, budget_store):
    budget_store.authorize(GRANT, "a", ttl=0)
    assert cli("reap") == "Holds reaped: 1\n"
    assert budget_store.usage(GRANT).realized == 10


def test_reap_closes_orphans_of_the_age_given(cli, budget_store, budget_clock):
    budget_clock.advance(-3_600)
    budget_store.authorize(GRANT, "a")
    assert cli("reap", "--orphaned", "2h") == "Holds reaped: 0\n"
    assert cli("reap", "--orphaned", "30m") == "Holds reaped: 1\n"
    assert budget_store.usage(GRANT).committed == 0


def test_verify_exits_non_zero_and_names_the_difference(cli, budget_store):
    budget_store.spend(GRANT, "a").commit(3)
    assert cli.json("verify") == {"ok": True, "events": 3, "problems": []}
    with budget_store.engine.begin() as connection:
        connection.execute(update(AccountRow).values(realized=4))
    result = cli.run("verify")
    assert result.exit_code == 1
    assert "realized is 4" in result.stdout


@pytest.mark.parametrize("piped", [False, True])
def test_export_and_import_move_a_database(cli, budget_store, tmp_path, piped):
    budget_store.spend(GRANT, "é").commit(3)
    url, file = f"sqlite:///{tmp_path / 'new.db'}", "-" if piped else str(tmp_path / "out.jsonl")
    target = Cli(url)
    target("migrate")
    printed = cli("export", file)
    assert target("import", file, input=printed if piped else None) == "Events imported: 3\n"
    with BudgetStore(url) as moved:
        assert moved.events() == budget_store.events()


def test_prune_takes_a_date_as_midnight_utc(cli, budget_store, budget_clock):
    budget_clock.set(datetime(2020, 1, 1, 23, 59, tzinfo=UTC))
    budget_store.spend(GRANT, "a").commit(3)
    assert "Holds pruned: 0." in cli("prune --before 2020-01-01")
    assert "Holds pruned: 1." in cli("prune --before 2020-01-02")
    assert budget_store.usage(GRANT).realized == 3


def test_only_migrate_makes_a_sqlite_file(tmp_path):
    cli = Cli(f"sqlite:///{tmp_path / 'typo.db'}")
    assert "no database at" in cli.error("status")
    assert list(tmp_path.iterdir()) == []
    cli("migrate")
    assert "No budgets" in cli("status")


def test_reap_every_goes_on_reaping(budget_url, budget_store, budget_clock):
    budget_clock.set(datetime(2020, 1, 1, tzinfo=UTC))
    budget_store.authorize(GRANT, "early", ttl=0)
    command = [sys.executable, "-m", "budgetstore", "--url", budget_url, "reap", "--every", "0.01"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as reaper:
        try:
            assert reaper.stdout.readline() == "Holds reaped: 1\n"
            budget_store.authorize(GRANT, "late", ttl=0)
            assert reaper.stdout.readline() == "Holds reaped: 1\n"
        finally:
            reaper.terminate()
    assert budget_store.usage(GRANT).realized == 20
