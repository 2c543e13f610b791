"""An overage that raises still counts against the limits, unless it is waived."""

import pytest

from budgetstore import (
    Allowance,
    BudgetExceededError,
    BudgetOverflowError,
    Commit,
    Grant,
    Limit,
    ReservationExceededError,
    UnknownResourceError,
)
from tests.contract.helpers import MAX, expect, raises


@pytest.fixture(params=["budget", "grant", "lease"])
def overrun(request, store, org):
    """Holds 1 under a cap of 100, and commits some other amount."""
    grant, ids = Grant("api", max_total_cost=100), map(str, range(100))
    if request.param == "grant":
        yield lambda n, **how: store.spend(grant, next(ids), exposure=1).commit(n, **how)
    elif request.param == "budget":
        yield lambda n, **how: org.spend({"cost": 1}).commit({"cost": n}, **how)
    else:
        with org.lease({"cost": 50}) as lease:
            yield lambda n, **how: lease.spend({"cost": 1}).commit({"cost": n}, **how)


def test_the_excess_is_owed_so_the_next_call_is_refused(overrun):
    with raises(ReservationExceededError, "999 is owed", reserved=1, unaccounted=999, owed=999):
        overrun(1_000)
    with raises(BudgetExceededError, consumed=1, owed=999, remaining=0):
        overrun(1_000)


def test_a_waived_excess_counts_against_nothing(store, overrun):
    for _ in range(2):
        with raises(ReservationExceededError, "against no limit", unaccounted=999, owed=0):
            overrun(1_000, overage="waive")
    with raises(ReservationExceededError):
        overrun(98)
    with raises(BudgetExceededError, consumed=3, owed=97):
        overrun(1)


@pytest.mark.parametrize(("overage", "owed"), [("raise", 20), ("waive", 0)])
def test_a_replay_raises_what_the_first_commit_did(store, org, overage, owed):
    hold = org.spend({"cost": 10})
    commits = [Commit(hold.id, {"cost": 30}, overage=each) for each in (overage, "charge")]
    for error in store.apply(commits):
        expect(error, actual=30, unaccounted=20, owed=owed)
    assert org.remaining("cost") == 90 - owed


def test_a_balance_pays_the_excess_from_its_lots_and_then_goes_into_debt(store):
    budget = store.create_budget("b", limits={"cost": Allowance(100, per="month")})
    for actual, left, debt in ((60, 40, 0), (70, 0, 30)):
        with raises(ReservationExceededError, owed=actual - 1):
            budget.spend({"cost": 1}).commit({"cost": actual})
        assert (budget.remaining("cost"), budget.balance("cost").debt) == (left, debt)


def test_a_reapers_figure_above_the_hold_is_owed_until_the_late_figure_replaces_it(store, org):
    hold = org.spend({"cost": 10})
    store.reap_orphaned({hold.id: {"cost": 95}}, older_than=0)
    expect(org.snapshot().resources["cost"], consumed=10, owed=85, remaining=5)
    hold.commit({"cost": 104}, overage="charge")
    expect(org.snapshot().resources["cost"], consumed=100, owed=4)


def test_a_grants_late_figure_has_the_room_that_its_reaper_left_owed(store):
    hold = store.spend(Grant("api", max_total_cost=100), "r", exposure=10)
    store.reap_orphaned({hold.id: 150}, older_than=0)
    expect(hold.commit(104, overage="charge").usage, realized=100, owed=4)


@pytest.mark.parametrize("how", ["spend", "reserve"])
def test_a_late_figure_above_the_hold_is_owed(store, org, how):
    hold = getattr(org, how)({"cost": 10}, ttl=0)
    store.reap_expired()
    with raises(ReservationExceededError, owed=120):
        hold.commit({"cost": 130})
    expect(org.snapshot().resources["cost"], consumed=10, owed=120)


@pytest.mark.parametrize("leased", [False, True], ids=["budget", "lease"])
@pytest.mark.parametrize(
    ("fault", "error"),
    [({"typo": 1}, UnknownResourceError), ({"tokens": MAX + 1}, BudgetOverflowError)],
    ids=["unknown", "overflow"],
)
def test_one_bad_figure_does_not_hide_the_excess_in_another(org, leased, fault, error):
    held = {"cost": 1, "tokens": 5}
    with org.lease(held) as lease:
        spender = lease if leased else org
        for overage in ("waive", "raise", "charge"):
            with raises(error):
                spender.spend(held).commit({"cost": 41, **fault}, overage=overage)
    resources = org.snapshot().resources
    expect(resources["cost"], consumed=3, unaccounted=120, owed=80, remaining=17)
    expect(resources["tokens"], consumed=15, unaccounted=0)


def test_a_lease_records_an_excess_on_a_budget_that_has_stopped(org):
    with org.lease({"cost": 100}) as lease:
        hold = lease.spend({"cost": 1})
        org.cancel()
        with raises(ReservationExceededError):
            hold.commit({"cost": 30})
    expect(org.snapshot().resources["cost"], consumed=1, owed=29)


def test_what_is_owed_sets_off_an_alert(store):
    budget = store.create_budget("b", limits={"cost": Limit(100, alert_at=(50, 100))})
    for actual in (60, 1_000):
        with raises(ReservationExceededError):
            budget.spend({"cost": 0}).commit({"cost": actual})
    alerts = [event.details for event in store.events(kind="threshold")]
    assert [(each["percent"], each["consumed"], each["owed"]) for each in alerts] == [
        (50, 0, 60),
        (100, 0, 1_060),
    ]
