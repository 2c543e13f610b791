"""Processes that spend, refund and buy at once draw each unit of credit once."""

from collections import Counter

from budgetstore import Allowance
from tests.concurrency.racing import ROUNDS, WORKERS, admitted

LOTS, EACH, BOUGHT = 20, 17, 9


def _spend_refund_and_buy(store, name, index):
    budget, charged = store.budget(name), 0
    for turn in range(12):
        if turn == 3:
            budget.credit("cost", BOUGHT, request_id=f"bought-{index // 2}")
        if hold := admitted(budget.spend, {"cost": 7}):
            hold.commit({"cost": 6})
            charged += 6
            if turn == 1:
                store.correct(hold.id, {"cost": 1}, event_id=f"{name}-{index}", reason="r")
                charged -= 5
    return charged


def test_no_lot_is_drawn_twice_and_no_credit_is_lost(race, budget_store):
    store, granted = budget_store, {f"pack-{n}": EACH for n in range(LOTS)}
    for name in ROUNDS:
        budget = store.create_budget(name, limits={"cost": Allowance(0)})
        for request_id, amount in granted.items():
            budget.credit("cost", amount, request_id=request_id)
    granted |= {f"bought-{n}": BOUGHT for n in range(WORKERS // 2)}

    for name, charged in race(_spend_refund_and_buy).items():
        events, balance = store.events(budget=name), store.budget(name).balance("cost")
        credits = (event.details for event in events if event.kind == "credit")
        names = {details["lot"]: details["request_id"] for details in credits}
        accounted = Counter({lot.request_id: lot.remaining for lot in balance.lots})
        for draw in (draw for event in events for draw in event.details.get("draws", ())):
            accounted[names[draw["lot"]]] += draw["amount"]
        assert accounted == granted
        assert sum(charged) + balance.available == sum(granted.values())
        assert sum(charged) > LOTS * EACH // 2
        assert (balance.reserved, balance.debt) == (0, 0)
