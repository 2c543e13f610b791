"""One threshold event for each percentage and window."""

from budgetstore import Allowance, Limit
from tests.contract.helpers import DAY, GRANT, kinds, utc


def alerts(store):
    return [
        (e.budget, e.details["per"], e.details["percent"]) for e in store.events(kind="threshold")
    ]


def test_consumption_and_not_reservation_crosses_a_threshold(store):
    budget = store.create_budget("b", limits={"cost": Limit(10, "day", alert_at=(75, 100))})
    budget.consume({"cost": 7})
    hold = budget.spend({"cost": 3})
    assert alerts(store) == []
    hold.commit({"cost": 1})
    assert kinds(store)[-2:] == ["reconcile", "threshold"]
    assert store.events()[-1].details == {
        "resource": "cost",
        "per": "day",
        "percent": 75,
        "limit": 10,
        "consumed": 8,
        "starts_at": utc("2030-05-15"),
        "resets_at": utc("2030-05-16"),
    }


def test_a_threshold_fires_once_in_a_window_and_again_in_the_next(store, open_store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(10, "day", alert_at=[80])})
    first = budget.consume({"cost": 8})
    store.correct(first.hold_id, {"cost": 0}, event_id="fix", reason="refund")
    restarted = open_store().budget("b")
    restarted.consume({"cost": 9})
    assert len(alerts(store)) == 1
    clock.advance(DAY)
    restarted.consume({"cost": 8})
    assert len(alerts(store)) == 2


def test_one_settlement_fires_every_threshold_on_the_lineage(store):
    limits = [Limit(20, alert_at=[50, 51]), Limit(10, "month", alert_at=[100, 80])]
    org = store.create_budget("org", limits={"cost": limits})
    team = org.child("team", limits={"cost": Limit(10, "day", alert_at=[1])})
    store.spend(GRANT, "r", exposure=10, budget=team, ttl=0)
    store.reap_expired()
    assert alerts(store) == [
        ("org", "lifetime", 50),
        ("org", "month", 80),
        ("org", "month", 100),
        ("org/team", "day", 1),
    ]


def test_a_percentage_is_of_the_limit_with_its_top_ups(store):
    budget = store.create_budget("b", limits={"cost": Limit(10, alert_at=[50])})
    budget.top_up("cost", 10, request_id="t")
    budget.consume({"cost": 9})
    assert alerts(store) == []
    budget.consume({"cost": 1})
    assert alerts(store) == [("b", "lifetime", 50)]


def test_a_settlement_after_the_reset_alerts_for_its_own_window(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(10, "day", alert_at=[80])})
    hold = budget.spend({"cost": 9})
    clock.advance(DAY)
    hold.commit_all()
    [alert] = store.events(kind="threshold")
    assert alert.details["starts_at"] == utc("2030-05-15")


def test_a_call_that_gives_an_alert_still_draws_on_each_lot(store):
    limits = [Limit(1_000, alert_at=(50,)), Allowance(100, "month")]
    budget = store.create_budget("b", limits={"cost": limits})
    budget.credit("cost", 700, request_id="pack")
    budget.consume({"cost": 520})
    assert alerts(store) == [("b", "lifetime", 50)]
    balance = budget.snapshot().resources["cost"].balance
    assert [(lot.request_id, lot.remaining) for lot in balance.lots] == [("pack", 280)]
