"""Commands say what they did, and label each figure with what it counts."""

from datetime import UTC, datetime, timedelta

import pytest

from budgetstore import Grant, Limit


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.mark.parametrize("window", ["allowance-", "rolling-", "concurrent-", "month-", "-", ""])
def test_a_window_that_is_cut_short_is_refused(cli, budget_store, window):
    assert "is not a length" in cli.error(f"create acme cost=5/{window}")
    assert budget_store.budgets() == []


def test_plans_show_every_option_that_is_set(cli):
    cli("define-plan a cost=1000/allowance-month --rollover 500 --alert-below 200 --priority 0")
    cli("define-plan b calls=9/day --alert-at 80 --alert-at 100 --tz Asia/Tokyo")
    cli("define-plan c calls=9/month --anchor 2027-01-20 --trial")
    a, b, c = lines(cli("plans"))[1:]
    assert a.endswith("cost=1000/allowance-month (rollover 500, priority 0, alert-below 200)")
    assert b.endswith("calls=9/day (tz Asia/Tokyo, alert-at 80 100)")
    assert c.endswith("calls=9/month (trial) (anchor 2027-01-20)")


@pytest.mark.parametrize(
    ("move", "said"),
    [
        ("--none", "acme/team is on no plan. That leaves it unlimited in: calls, cost."),
        ("small", "acme/team is on plan small. That leaves it unlimited in: calls."),
        (
            "small --at 2999-01-01",
            "acme/team is on plan small from 2999-01-01 00:00:00Z. "
            "That leaves it unlimited in: calls.",
        ),
        ("same", "acme/team is on plan same."),
    ],
)
def test_set_plan_names_what_becomes_unlimited(cli, budget_store, move, said):
    for name in ("pro", "same"):
        cli(f"define-plan {name} cost=9/allowance-month calls=9/day seats=9 tokens=9")
    budget_store.define_plan("small", {"cost": 5, "calls": Limit(1, enforce=False)})
    cli("create acme tokens=100")
    cli("create acme/team seats=3/month --plan pro")
    assert cli(f"set-plan acme/team {move}") == f"{said}\n"


def test_define_plan_names_what_it_no_longer_limits(cli):
    cli("define-plan pro cost=9/month calls=9/day")
    assert cli("define-plan pro cost=10/day").endswith("It no longer limits: calls.\n")
    assert "no longer" not in cli("define-plan pro cost=10/day")


def test_status_keeps_a_childs_lifetime_apart_from_its_parents_window(
    cli, budget_store, budget_clock
):
    acme = budget_store.create_budget("acme", limits={"cost": Limit(100, per="year")})
    ann = acme.child("ann")
    budget_clock.advance(timedelta(days=-400))
    ann.consume({"cost": 90})
    budget_clock.set(datetime.now(UTC))
    ann.consume({"cost": 25})
    year = f"███········· 25 0 100 75 {budget_clock().year + 1}-01-01 00:00:00Z"
    assert lines(cli("status"))[1:] == [f"acme cost/year {year}", "└─ ann cost lifetime 115 0"]
    assert lines(cli("status acme/ann"))[1:] == [
        f"acme/ann cost/year of acme {year}",
        "cost lifetime 115 0",
    ]


def test_correct_says_by_how_much(cli, budget_store):
    hold = budget_store.spend(Grant("api", max_total_cost=10), "r", exposure=10)
    hold.commit(14, overage="charge")
    correcting = f"correct {hold.id} 3 --event-id refund --reason outage"
    assert cli(correcting) == "Corrected from 14 to 3.\n"
    assert cli(correcting) == "Already done; nothing changed.\n"
