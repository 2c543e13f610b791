from datetime import UTC, datetime, timedelta

from budgetstore import Allowance, BudgetStore


def test_the_error_names_the_command_which_then_finds_every_budget(cli, budget_url):
    later = datetime.now(UTC) + timedelta(days=400)
    with BudgetStore(budget_url, clock=lambda: later) as wrong:
        org = wrong.create_budget("org")
        org.child("gone").erase(request_id="leaving")
        org.child("ann", limits={"cost": Allowance(100, per="month")}).consume({"cost": 1})
    assert "budgetstore rewind" in cli.error("balance org/ann cost")
    assert cli.run("rewind", input="no\n").exit_code == 1
    assert cli("rewind --yes") == "Rewound org/ann.\n"
    assert cli("balance org/ann cost").startswith("99 available")
    assert cli("rewind org/ann", input="yes\n").endswith("Nothing is ahead of this clock.\n")
