from datetime import UTC, datetime

import pytest

from budgetstore import Allowance, BudgetStore
from budgetstore.testing import Clock


@pytest.fixture(autouse=True)
def history(budget_url):
    clock = Clock(datetime(2020, 1, 1, tzinfo=UTC))
    with BudgetStore(budget_url, clock=clock) as store:
        store.define_resource("credits", decimals=1)
        acme = store.create_budget("acme", limits={"credits": Allowance(100)}, tz="Asia/Tokyo")
        store.acting("ann").budget("acme").credit("credits", 50, request_id="pack", price=500)
        clock.set(datetime(2020, 1, 31, 20, tzinfo=UTC))
        acme.consume({"credits": 125})


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_a_statement_is_in_the_budgets_zone_and_unit(cli):
    assert words(cli("statement acme credits")) == [
        "date (Asia/Tokyo) kind amount balance request_id actor",
        "opening 0.0",
        "2020-01-01 09:00 granted 10.0 10.0",
        "2020-01-01 09:00 credited 5.0 15.0 pack ann",
        "2020-02-01 used -12.5 2.5",
        "closing 2.5",
    ]
    assert cli.json("statement acme credits --until 2020-02-01")["closing"] == 150
    assert cli.json("statement acme credits --until 2020-02-01 --tz UTC")["closing"] == 25
    assert '"used",-125,25' in cli("statement acme credits --csv")
    assert "either --csv or --json" in cli.error("statement acme credits --csv --json")


def test_a_past_balance(cli):
    assert cli("balance acme credits --at 2020-01-15") == "15.0 at 2020-01-15 00:00:00Z\n"
    assert "future" in cli.error("balance acme credits --at 2999-01-01")


def test_the_credit_report(cli):
    asked = "credit-report credits --until 2020-03-01 --tz Asia/Tokyo"
    assert words(cli(asked)) == [
        "month opening granted credited used closing paid earned deferred",
        "2020-01 0.0 10.0 5.0 0.0 15.0 500 0 500",
        "2020-02 15.0 0.0 0.0 -12.5 2.5 0 250 250",
        "total 0.0 10.0 5.0 -12.5 2.5 500 250 250",
    ]
    assert [row["earned"] for row in cli.json(asked)] == [0, 250]
    assert len(cli(asked, "--csv").splitlines()) == 3
    assert cli("credit-report tokens") == "No budget had a balance of 'tokens' in that time.\n"
    assert "takes day, week" in cli.error("credit-report credits --by hour")


def test_prices_are_in_the_unit_of_cost_unless_they_have_their_own(cli):
    asked = "credit-report credits --until 2020-03-01"
    cli("define-resource cost --currency USD --decimals 2")
    assert words(cli(asked))[-1].endswith(" $5.00 $2.50 $2.50")
    assert cli(asked, "--csv").splitlines()[1].endswith(",5.00,2.50,2.50")

    cli("define-resource cost:price --currency EUR --decimals 2")
    assert "to acme, for €9.99." in cli("credit acme credits 1.0 --request-id more --price 9.99")
    assert "price: €9.99" in cli("events --request-id more")
