"""Every amount that a command takes or shows is in the unit of its resource."""

import subprocess
import sys
from datetime import timedelta

import pytest

from budgetstore import Allowance, BudgetExceededError, Grant, Limit, usd


@pytest.fixture
def acme(cli, budget_store):
    cli("define-resource cost --currency USD --decimals 9")
    cli("define-resource credits --decimals 3")
    return budget_store.create_budget("acme")


def words(text):
    return " ".join(text.split())


def test_resources_are_defined_and_listed(cli):
    assert cli("resources") == "No resources are defined yet.\n"
    assert cli("define-resource cost --currency eur --decimals 2") == (
        "Resource cost is defined as EUR with 2 decimals, so a stored 1 is €0.01.\n"
    )
    assert "change their meaning" in cli.error("define-resource cost --decimals 3")
    assert "EUR with 2" in cli("define-resource cost --decimals 3 --if-exists keep")
    assert "three-letter" in cli.error("define-resource x --decimals 2 --currency $")
    cli("define-resource --decimals 1", "a\x1b[2J")
    assert words(cli("resources")).endswith("a\\x1b[2J 1 0.1 cost EUR 2 €0.01")
    cli("define-resource cost --decimals 3 --if-exists update")
    assert cli.json("resources")["cost"] == {"decimals": 3, "currency": None}


def test_limits_take_each_form_and_are_echoed(cli, acme, budget_store):
    typed = "cost=5.00/day cost=20usd/week 'cost=$1,200.50/month' cost=5 cost:gpt-5=0.25 tokens=900"
    echoed = (
        "cost=$5.00/day cost=$20.00/week cost=$1,200.50/month cost=$0.000000005 "
        "cost:gpt-5=$0.25 tokens=900"
    )
    ready, given = cli(f"create new {typed}").splitlines()
    assert ready == "Budget new is ready."
    assert {*given.removeprefix("Limits given: ").split()} == {*echoed.split()}
    assert {each.amount for each in budget_store.budget("new").limits()["cost"]} == {
        *(usd(5), usd(20), usd("1200.5"), 5)
    }
    cli(f"create new {echoed}")  # what was echoed means the same, or this would be a conflict
    assert "now has: cost=$0.125/day\n" in cli("set-limits acme 'cost=0.125 USD/Day'")
    cli("set-limits acme cost=NONE/day")
    assert "limits: cost=none/day" in cli("events")


def test_an_allowances_options_are_read_in_each_resources_unit(cli, acme, budget_store):
    limits = "cost=5.00/allowance-month credits=9.0/allowance-day --rollover 1.5 --alert-below 0.5"
    echoed = (
        "cost=$5.00/allowance-month (rollover $1.50, alert-below $0.50) "
        "credits=9.000/allowance-day (rollover 1.500, alert-below 0.500)"
    )
    assert echoed in cli(f"set-limits acme {limits}")
    assert acme.limits()["credits"] == [Allowance(9000, "day", rollover=1500, alert_below=[500])]
    assert echoed in cli(f"define-plan pro {limits}")
    assert echoed in cli("plans")
    assert cli.json("plans")[0]["limits"]["cost"]["allowance-month"]["amount"] == usd(5)


def test_an_unclear_amount_is_refused_with_the_reason(cli, acme):
    for typed, why in {
        "cost=1,200": "write 1200.0 for $1,200.00, or 1200 for $0.0000012",
        "cost=1 200": "is ambiguous",
        "cost=\uff15": "write 5.0 for $5.00",
        "cost=1,50": "use a point",
        "cost=€5/day": "is in EUR, but the resource is in USD",
        "cost=1e3": "exponent",
        "cost=0.0000000001": "more decimals",
        "cost=.50/day": "what a shell left",
        "cost=/day": "what a shell left",
        "cost=9223372037.00": "above $9,223,372,036.854775807",
        "credits=$5": "has no currency",
        "tokens=5.00": "give 'tokens' a unit with `define-resource`",
    }.items():
        assert why in cli.error("set-limits acme", typed)
    assert acme.limits() == {}


def test_credits_top_ups_and_frees(cli, acme):
    cli("set-limits acme cost=10.00 credits=1.0/allowance")
    assert cli("top-up acme cost '$5' --request-id t") == "Added $5.00 of cost to acme.\n"
    assert cli("top-up acme cost 5 --request-id u") == "Added $0.000000005 of cost to acme.\n"
    assert "Credited 650.488 of credits" in cli("credit acme credits 650.488 --request-id pack")
    acme.consume({"cost": usd(3)})
    assert cli("free acme cost=1.001 --request-id f") == "Freed cost=$1.001.\n"
    assert acme.remaining("cost") == usd("13.001") + 5

    shown = words(cli("balance acme credits"))
    assert shown.startswith("651.488 available, 0.000 reserved, 0.000 debt")
    assert "pack 650.488 650.488 100" in shown
    assert cli.json("balance acme credits")["available"] == 651_488
    assert "pack 0.000 650.488 650.488" in words(cli("status"))
    journal = cli("events")
    for text in ("amount: $5.00", "amount: 650.488", "amounts: cost=$1.00"):
        assert text in journal


def test_settling_and_correcting(cli, acme, budget_store):
    cli("set-limits acme cost=5.00/allowance")
    hold = acme.spend({"cost": usd(1), "tokens": 2000})
    granted = budget_store.spend(Grant("key"), "r", exposure=usd(2))
    assert "cost=$1.00 tokens=2,000" in cli("holds --open")
    assert "key 0 1 $2.00 $0.00" in words(cli("status"))
    settled = cli("settle", hold.id, "cost=0.75usd", "tokens=1500")
    assert settled == "Settled at cost=$0.75 tokens=1,500.\n"
    assert cli("settle", granted.id, "1.25") == "Settled at $1.25.\n"
    assert cli("correct --event-id c --reason why", hold.id, "cost=0.749").splitlines() == [
        "Corrected from cost=$0.75 to cost=$0.749.",
        "acme got back $0.001 cost.",
    ]
    assert "change: cost=-$0.001" in cli("events --kind correction")
    assert cli.json("holds")[1]["realized"] == usd("1.25")


def test_alerts_refusals_and_meters_keep_close_amounts_apart(cli, acme):
    acme.set_limits({"cost": Limit(usd(5), alert_at=[80])})
    acme.consume({"cost": usd("4.699")})
    with pytest.raises(BudgetExceededError):
        acme.consume({"cost": usd("0.302")})
    journal = cli("events")
    assert "percent: 80; consumed: $4.70; limit: $5.00" in journal
    assert "acme has $0.301 of $5.00 cost left, and $0.302 was asked" in journal
    acme.consume({"cost": usd("0.3")})
    assert "$4.999 $0.00 $5.00 $0.001" in words(cli("status"))


def test_a_low_balance_and_a_lapse(cli, acme, budget_clock):
    acme.set_limits({"credits": Allowance(5000, "day", alert_below=[1000])})
    acme.consume({"credits": 4250})
    budget_clock.advance(timedelta(days=1))
    acme.consume({"credits": 1})
    journal = cli("events")
    assert "below: 1.000; balance: 0.750" in journal
    assert "lapsed: 0.750" in journal


def test_the_spending_table(cli, acme):
    acme.consume({"cost": 169_796_791_824, "tokens": 1500}, tags={"model": "large"})
    acme.consume({"cost": 1200}, tags={"model": "tiny"})
    shown = words(cli("spending --by tag:model"))
    for line in ("large 1 1,500 $169.80", "tiny 1 0 $0.0000012", "total 2 1,500 $169.80"):
        assert line in shown
    assert cli.json("spending")[0]["spent"]["cost"] == 169_796_793_024


def test_a_sign_that_the_terminal_lacks_is_spelt_out(budget_url, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    define = ["define-resource", "cost", "--currency=INR", "--decimals=2", "--url", budget_url]
    printed = subprocess.check_output([sys.executable, "-m", "budgetstore", *define])
    assert b"\\u20b90.01" in printed
