"""Processes that spend, refund and buy at once draw each unit of credit once."""

from collections import Counter
from datetime import UTC, datetime

from budgetstore import Allowance, BudgetStore
from tests.concurrency.racing import ROUNDS, WORKERS, admitted

LOTS, EACH, BOUGHT = 20, 17, 9
LAST_YEAR = datetime(datetime.now(UTC).year - 1, 6, 1, tzinfo=UTC)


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


def _spend_record_and_refund(store, name, index):
    """Each worker has only what it has itself seen, as the others use up the room."""
    budget, charged = store.budget(name), 0
    for turn in range(8):
        if hold := admitted(budget.spend, {"cost": 7}):
            hold.commit({"cost": 6})
            charged += 6
            if turn == 1:
                store.correct(hold.id, {"cost": 1}, event_id=f"{name}-{index}", reason="r")
                charged -= 5
        # Two workers send each record, which the ended year's allowance and then its room pay.
        budget.record({"cost": 3}, request_id=f"{turn}-{index // 2}", at=LAST_YEAR)
    return charged


def test_no_postpaid_cap_is_passed_and_no_late_record_is_doubled(race, budget_store, budget_url):
    with BudgetStore(budget_url, clock=lambda: LAST_YEAR) as earlier:
        for name in ROUNDS:
            earlier.create_budget(name, limits={"cost": Allowance(40, "year", postpaid=100)})
    for name, charged in race(_spend_record_and_refund).items():
        budget, recorded = budget_store.budget(name), 3 * 8 * WORKERS // 2
        balance, [last_year] = budget.balance("cost"), budget.history("cost")
        assert (last_year.consumed, last_year.postpaid) == (recorded, recorded - 40)
        assert 50 < balance.postpaid == sum(charged) - 40 <= 100
        assert (balance.available, balance.debt) == (0, 0)
