"""A new time zone changes no balance, if no call is near midnight at the turn of a month."""

from datetime import UTC, datetime
from random import Random

import pytest

from budgetstore import Allowance, BudgetExceededError
from tests.support.seeds import seeds

ZONES = ("UTC", "Europe/Paris", "Asia/Tokyo", "America/New_York", "America/Denver")


def balances(store, clock, seed, zones):
    """Play a history of calls, debts, packs and refunds, and give the balance after each step."""
    chance, month, charged = Random(seed), 1, {}
    terms = {"rollover": chance.choice([0, 60]), "postpaid": chance.choice([0, 40])}
    clock.set(datetime(2030, 1, 3, tzinfo=UTC))
    path = f"in {len(zones)} zones"
    budget = store.create_budget(path, limits={"cost": Allowance(100, "month", **terms)})
    for step in range(24):
        clock.set(datetime(2030, month, 4 + step, tzinfo=UTC))
        amount, which = chance.randrange(1, 130), chance.randrange(60)
        match chance.choice(["month", "zone", "zone", "call", "call", "pack", "refund", "refund"]):
            case "month":
                month += 1
            case "zone":
                tz = zones[which % len(zones)]
                budget.set_limits({"cost": Allowance(100, "month", tz=tz, **terms)})
            case "call":
                try:
                    hold = budget.spend({"cost": 1})
                except BudgetExceededError:
                    continue
                hold.commit({"cost": amount}, overage="charge")
                charged[hold.id] = amount
            case "pack":
                budget.credit("cost", amount // 2 + 1, request_id=f"pack {step}")
            case "refund" if charged:
                hold_id = [*charged][which % len(charged)]
                charged[hold_id] = left = max(0, charged[hold_id] - amount)
                store.correct(hold_id, {"cost": left}, event_id=f"{path} {step}", reason="refund")
        balance = budget.balance("cost")
        yield step, budget.remaining("cost"), balance.available, balance.debt, balance.postpaid


@pytest.mark.parametrize("seed", seeds(12))
def test_moving_between_zones_in_mid_month_changes_no_balance(budget_store, budget_clock, seed):
    settled = [*balances(budget_store, budget_clock, seed, ZONES[:1])]
    assert [*balances(budget_store, budget_clock, seed, ZONES)] == settled
    assert budget_store.verify().problems == []
