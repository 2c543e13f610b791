"""Every form of a report has all that was spent, and marks the part that was over the cap."""

import io
from datetime import timedelta

import pytest

from budgetstore import Allowance, Grant, ReservationExceededError
from tests.reports.test_files import labels_of


@pytest.fixture
def acme(org, budget_store):
    """With 10 left, a call costs 410."""
    acme = budget_store.create_budget("acme", limits={"cost": Allowance(1_000, per="month")})
    acme.consume({"cost": 990}, tags={"model": "small"})
    acme.spend({"cost": 10}, tags={"model": "large"}).commit({"cost": 410}, overage="charge")
    return acme


def test_what_a_later_allowance_pays_is_owed_in_the_month_of_the_call(acme, budget_clock):
    budget_clock.advance(timedelta(days=3))
    acme.consume({"cost": 5})
    assert acme.balance("cost").available == 595

    report = acme.spending(by="month")
    assert [(row.amounts, row.unaccounted, row.owed, row.spent) for row in report] == [
        ({"cost": 1_000}, {"cost": 400}, {"cost": 400}, {"cost": 1_400}),
        ({"cost": 5}, {}, {}, {"cost": 5}),
    ]
    assert (report.total.owed, report.total.spent) == ({"cost": 400}, {"cost": 1_405})


def test_a_grant_owes_too(budget_store):
    grant = Grant("search", max_total_cost=50)
    budget_store.spend(grant, "first", exposure=10).commit(70, overage="charge")
    [row] = budget_store.spending(by="grant")
    assert (row.amounts, row.owed, row.spent) == ({"cost": 50}, {"cost": 20}, {"cost": 70})


def test_a_raised_overage_is_owed_and_a_waived_one_is_only_spent(org, tmp_path):
    for overage, actual in (("raise", 30), ("waive", 17)):
        with pytest.raises(ReservationExceededError):
            org.spend({"cost": 10}).commit({"cost": actual}, overage=overage)
    [row] = report = org.spending()
    assert (row.unaccounted, row.owed, row.spent) == ({"cost": 27}, {"cost": 20}, {"cost": 47})
    assert {"of which owed (20)", "of which waived (7)"} < {*labels_of(report, tmp_path)}


def test_the_csv_adds_columns_after_those_of_what_was_charged(acme):
    acme.spending(by="tag:model").to_csv(stream := io.StringIO())
    assert stream.getvalue().splitlines() == [
        '"tag:model","calls","refusals","cost","unaccounted:cost","owed:cost","spent:cost"',
        '"large",1,0,10,400,400,410',
        '"small",1,0,990,0,0,990',
    ]


def test_both_charts_draw_all_that_was_spent(acme, tmp_path):
    over_time = labels_of(acme.spending(by=["day", "tag:model"]), tmp_path)
    assert {"cost by day and model: 1,400 in all", "large (410)", "of which owed (400)"} < {
        *over_time
    }
    ranked = labels_of(acme.spending(by="tag:model"), tmp_path)
    assert {"cost by model: 1,400 in all", "410", "990", "of which owed (400)"} < {*ranked}


def test_a_resource_that_was_only_ever_owed_is_drawn(org, budget_store, tmp_path):
    full = budget_store.create_budget("full", limits={"tokens": 5})
    hold = full.spend({"tokens": 0, "seconds": 1}, tags={"a": "b"})
    full.consume({"tokens": 5})
    hold.commit({"tokens": 30}, overage="charge")
    report = full.spending(tags={"a": "b"})
    assert report.total.amounts == {}
    assert "tokens: 30 in all" in labels_of(report, tmp_path)
