"""Rolling limits, concurrency limits and seats cost nothing more on the wire."""

from datetime import timedelta

import pytest

from budgetstore import Allowance, BudgetStore, Concurrent, Limit
from tests.support.proxy import CommitProxy


@pytest.mark.budgetstore_db("postgresql")
def test_a_warm_call_is_one_round_trip_through_new_buckets_and_idle_spells(
    budget_url, budget_store, budget_clock
):
    limits = [Limit(10**6, rolling=timedelta(minutes=1)), Limit(10**6, "minute"), Concurrent(99)]
    neighbour = budget_store.create_budget("org", limits={"cost": limits})
    with CommitProxy(budget_url) as proxy, BudgetStore(proxy.url, clock=budget_clock) as store:
        org = store.budget("org")
        org.consume({"cost": 1})
        before, pauses = proxy.round_trips, [1] * 140 + [86_400, 0, 45, 1]
        for n, pause in enumerate(pauses):
            hold = org.spend({"cost": 10})
            budget_clock.advance(pause)
            if n % 5 == 0:
                neighbour.spend({"cost": 10}).commit({"cost": 7})
            hold.commit({"cost": 7})
        assert proxy.round_trips - before == 2 * len(pauses)
    assert budget_store.verify().problems == []


@pytest.mark.budgetstore_db("postgresql")
def test_a_warm_call_is_one_round_trip_after_a_restart_and_with_fewer_seats_to_come(
    budget_url, budget_store, budget_clock
):
    limits = [kind(10**6, per="month", per_seat=True) for kind in (Allowance, Limit)]
    neighbour = budget_store.create_budget("org", limits={"cost": limits}, seats=9)
    neighbour.consume({"cost": 1})
    budget_clock.advance(1)
    neighbour.set_plan(None, restart=True, event_id="restart")
    neighbour.set_seats(2)
    with CommitProxy(budget_url) as proxy, BudgetStore(proxy.url, clock=budget_clock) as store:
        org = store.budget("org")
        org.consume({"cost": 1})
        before = proxy.round_trips
        for _ in range(20):
            budget_clock.advance(3_600)
            neighbour.consume({"cost": 1})
            org.spend({"cost": 10}).commit({"cost": 7})
        assert proxy.round_trips - before == 40
