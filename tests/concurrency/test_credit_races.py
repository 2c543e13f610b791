"""Processes that spend, refund and buy at once draw each unit of credit once."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from budgetstore import Allowance, BudgetStore
from tests.concurrency.racing import ROUNDS, WORKERS, admitted

LOTS, EACH, BOUGHT = 20, 17, 9
LAST_YEAR = datetime(datetime.now(UTC).year - 1, 6, 1, tzinfo=UTC)
MIDSUMMER = datetime(2030, 6, 21, tzinfo=UTC)
# How many days before midsummer the year begins, and in which zone.
CALENDARS = [(90, "Asia/Tokyo"), (3, "UTC"), (200, "America/Denver")] * 2 + [(40, "Europe/Paris")]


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


def _spend_or_move_the_billing_day(store, name, index):
    """Each new year began before the calls. Two workers move it, and the child catches up."""
    budget, spent, recorded = store.budget(f"{name}/ann"), 0, 0
    for turn, (days, tz) in enumerate(CALENDARS):
        if index < 2:
            anchor = MIDSUMMER - timedelta(days=days + index)
            store.create_budget(name, tz=tz, anchor=anchor, if_exists="update")
        elif hold := admitted(budget.spend, {"cost": 7}):
            hold.commit({"cost": 6})
            spent += 6
        if turn >= 3:
            budget.record({"cost": 5}, request_id=f"{index}-{turn}")
            recorded += 5
    return spent, recorded


@pytest.mark.slow
def test_a_billing_day_that_moves_during_calls_gives_no_credit_and_bills_nothing_twice(
    race, budget_store, budget_clock
):
    budget_clock.set(MIDSUMMER)
    for name in ROUNDS:
        limits = {"cost": Allowance(40, "year", postpaid=100)}
        budget_store.create_budget(name).child("ann", limits=limits)
    for name, results in race(_spend_or_move_the_billing_day).items():
        ann = budget_store.budget(f"{name}/ann")
        (spent, recorded), balance = map(sum, zip(*results, strict=True)), ann.balance("cost")
        billed = balance.postpaid + sum(period.postpaid for period in ann.history("cost"))
        assert 0 < spent <= 40 + 100
        assert 0 < billed <= 100
        assert (balance.available, billed + balance.debt) == (0, spent + recorded - 40)
        assert balance.debt > 0
