"""Balances from the command line."""

import pytest

from tests.cli.conftest import Cli


@pytest.fixture
def cli(budget_url):
    cli = Cli(budget_url)
    cli("create acme cost=100/allowance-month --rollover 50 --priority 5 --alert-below 20")
    return cli


def lots(cli):
    found = cli.json("balance acme cost")["lots"]
    return [(lot["request_id"], lot["remaining"], lot["priority"]) for lot in found]


def test_a_credit_is_added_once_shown_and_revoked(cli):
    crediting = "credit acme cost 1_500 --request-id [red]pack --priority 1 --expires 2999-01-01"
    assert "Credited 1,500" in cli(crediting)
    assert "nothing changed" in cli(crediting)
    assert lots(cli) == [("[red]pack", 1_500, 1), (None, 100, 5)]
    assert cli("balance acme cost").startswith("1,600 available")
    for shown in (cli("balance acme cost"), cli("status")):
        assert "[red]pack" in shown
        assert "2999-01-01" in shown
    cli("revoke acme [red]pack")
    assert lots(cli) == [(None, 100, 5)]


def test_a_change_of_allowance_keeps_the_options_left_out(cli):
    assert "cost=200/allowance-month" in cli("set-limits acme cost=200/allowance-month")
    assert lots(cli) == [(None, 200, 5)]
    assert "no limits" in cli("set-limits acme cost=none/allowance-month")


def test_mistakes_are_one_line(cli):
    assert "declare an Allowance" in cli.error("credit acme tokens 1 --request-id r")
    assert "no credit or top-up" in cli.error("revoke acme unknown")
    assert "allowance" in cli.error("set-limits acme cost=5/day --rollover 1")
    assert "trial" in cli.error("set-limits acme cost=5/allowance --trial")
