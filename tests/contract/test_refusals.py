"""A refusal names every limit in the way, why, and when to try again."""

from datetime import timedelta

import pytest

from budgetstore import BudgetExceededError, Concurrent, Grant, Limit
from tests.contract.helpers import DAY, expect, raises, utc


def refusal(call, *arguments, **options):
    with pytest.raises(BudgetExceededError) as caught:
        call(*arguments, **options)
    return caught.value


def test_a_retry_is_due_when_the_last_blocker_has_room(store, clock):
    org = store.create_budget("org", limits={"cost": Limit(10, "day")})
    user = org.child("ann", limits={"cost": Limit(10, "month")})
    user.consume({"cost": 10})
    error = refusal(user.consume, {"cost": 1})
    expect(error, scope="org", resets_at=utc("2030-05-16"), retry_at=utc("2030-06-01"))
    assert [(b.scope, b.kind, b.per, b.reason, b.retry_at) for b in error.blockers] == [
        ("org", "periodic", "day", "exhausted", utc("2030-05-16")),
        ("org/ann", "periodic", "month", "exhausted", utc("2030-06-01")),
    ]
    assert "wait until 2030-06-01" in str(error)
    expect(store.events()[-1].denial, blockers=error.blockers, retry_at=error.retry_at)
    clock.set(error.retry_at)
    assert user.consume({"cost": 1})


def test_room_that_open_holds_have_is_no_reason_to_wait_for_the_reset(store):
    budget = store.create_budget("b", limits={"cost": Limit(100, "month")})
    budget.reserve({"cost": 90})
    error = refusal(budget.consume, {"cost": 20})
    assert error.reason == "in_flight"
    assert "once they have settled" in str(error)
    assert "wait until" not in str(error)


def test_no_reset_helps_a_request_that_is_larger_than_the_limit(store):
    budget = store.create_budget("b", limits={"cost": Limit(100, "month")})
    error = refusal(budget.consume, {"cost": 5_000})
    expect(error, reason="too_large", retry_at=None, resets_at=utc("2030-06-01"))
    assert "wait until" not in str(error)
    budget.top_up("cost", 50, request_id="t")
    budget.consume({"cost": 40})
    expect(refusal(budget.consume, {"cost": 120}), reason="exhausted", retry_at=None)


def test_no_reset_helps_a_lifetime_limit_a_growing_hold_or_a_budget_that_ends_first(store, org):
    daily = {"cost": Limit(100, "day")}
    team = org.child("team", limits=daily)
    hold = team.spend({"cost": 100})
    assert refusal(team.consume, {"cost": 1}).retry_at is None
    hold.release()
    org.set_limits({"cost": None})
    hold = team.spend({"cost": 100})
    assert refusal(team.consume, {"cost": 1}).retry_at == utc("2030-05-16")
    assert refusal(hold.grow, {"cost": 1}).retry_at is None
    run = store.create_budget("run", limits=daily, timeout=60)
    run.consume({"cost": 100})
    assert refusal(run.consume, {"cost": 1}).retry_at is None


def test_the_gravest_reason_stands_for_all_of_a_grants_caps_and_its_budgets(store, org):
    grant = Grant("api", max_cost_per_invocation=60, max_total_cost=100)
    store.authorize(grant, "first", exposure=60, budget=org)
    first, again = (store.authorize(grant, "r", exposure=70, budget=org) for _ in "ab")
    assert again.replayed
    for denial in (first.denial, again.denial):
        assert denial.reason == "too_large"
        assert [(b.scope, b.resource, b.reason) for b in denial.blockers] == [
            ("api", "cost_per_invocation", "too_large"),
            ("api", "cost", "in_flight"),
            ("org", "cost", "in_flight"),
        ]


def test_of_very_many_blockers_those_that_decide_the_advice_are_listed(store):
    limits = {f"r{n:03}": Limit(1, "day") for n in range(100)} | {"z": Limit(1, "year")}
    budget = store.create_budget("b", limits=limits)
    budget.consume(dict.fromkeys(limits, 1))
    error = refusal(budget.consume, dict.fromkeys(limits, 1))
    assert len(error.blockers) <= 64
    assert error.retry_at == utc("2031-01-01")


def test_a_leases_refusal_gives_the_same_advice(store):
    budget = store.create_budget("b", limits={"cost": Limit(10, "day")})
    with budget.lease({"cost": 50}) as lease:
        lease.consume({"cost": 10})
        with raises(BudgetExceededError, reason="exhausted", retry_at=utc("2030-05-16")):
            lease.consume({"cost": 1})


def test_a_trial_admits_and_says_what_it_would_have_refused(store, clock):
    limits = [Limit(100, "day"), Limit(10, "day", enforce=False, alert_at=[50])]
    budget = store.create_budget("b", limits={"cost": limits})
    assert budget.consume({"cost": 8}).warnings == ()
    first, again = (budget.consume({"cost": 5}, request_id="r") for _ in "ab")
    [warning] = first.warnings
    expect(warning, scope="b", limit=10, consumed=8, requested=5, retry_at=utc("2030-05-16"))
    assert again.warnings == store.events()[-1].details["warnings"] == (warning,)
    hold = budget.spend({"cost": 1})
    expect(hold.warnings[0], consumed=13, remaining=0)
    assert hold.grow({"cost": 1}).warnings
    hold.commit({"cost": 20}, overage="charge")
    cost = budget.snapshot().resources["cost"]
    expect(cost, limit=100, consumed=33, remaining=67, unaccounted=0)
    assert [(w.limit, w.enforced) for w in cost.windows] == [(100, True), (10, False)]
    assert [b.limit for b in refusal(budget.consume, {"cost": 68}).blockers] == [100]
    [alert] = store.events(kind="threshold")
    assert (alert.details["trial"], alert.details["limit"]) == (True, 10)
    budget.set_limits({"cost": Limit(None, "day", enforce=False)})
    assert budget.limits() == {"cost": [Limit(100, "day")]}


@pytest.mark.parametrize(
    "window", [{}, {"per": "week"}, {"per": timedelta(hours=5)}, {"rolling": timedelta(hours=5)}]
)
def test_a_trial_of_any_kind_limits_nothing(store, window):
    budget = store.create_budget("b", limits={"cost": Limit(1, **window, enforce=False)})
    assert [len(budget.consume({"cost": 1}).warnings) for _ in "ab"] == [0, 1]
    assert budget.remaining("cost") is None
    expect(budget.snapshot().resources["cost"], limit=None, remaining=None, consumed=2)


def test_a_trial_counts_history_that_was_pruned_and_fails_no_call(store, clock):
    budget = store.create_budget("b")
    budget.consume({"cost": 5})
    clock.advance(DAY)
    store.prune(clock())
    budget.set_limits({"cost": [Limit(1, "month", enforce=False), Concurrent(9)]})
    assert budget.consume({"cost": 2}).warnings[0].consumed == 5
