"""A refund says what came back, as a lot that has lapsed takes nothing back."""

from datetime import timedelta

from budgetstore import Allowance
from tests.cli.test_plain_speaking import lines


def test_correct_says_how_much_came_back_to_each_balance(cli, budget_store, budget_clock):
    budget_clock.advance(timedelta(days=-2))
    acme = budget_store.create_budget("acme", limits={"cost": Allowance(0)})
    acme.credit("cost", 30, request_id="promotion", expires=budget_clock() + timedelta(days=1))
    acme.credit("cost", 100, request_id="pack")
    ann = acme.child("ann", limits={"cost": Allowance(100)})
    hold_id = ann.consume({"cost": 40}).hold_id
    assert lines(cli("correct --event-id refund --reason outage", hold_id, "cost=0")) == [
        "Corrected from cost=40 to cost=0.",
        "acme got back 10 of 40 cost, as the rest came from lots that have lapsed or been revoked.",
        "acme/ann got back 40 cost.",
    ]
    assert "acme got back 10 of 40 cost" in cli("events --kind correction")
