"""A zero in a hold means "not known yet", so it is admitted only where there is some room."""

from datetime import timedelta

import pytest

from budgetstore import (
    Allowance,
    BudgetCancelledError,
    BudgetExceededError,
    BudgetSuspendedError,
    Concurrent,
    DeadlineExceededError,
    Grant,
    Limit,
)
from tests.contract.helpers import DAY, HOUR, expect, raises, used

UNKNOWN_TOKENS = {"cost": 10, "tokens": 0}


@pytest.mark.parametrize(
    "limit",
    [
        Limit(1_000),
        Limit(1_000, per="day"),
        Limit(1_000, per=timedelta(hours=1)),
        Limit(1_000, rolling=timedelta(hours=1)),
        Allowance(1_000, per="day"),
    ],
    ids=["lifetime", "calendar", "first use", "rolling", "balance"],
)
def test_a_limit_that_is_used_up_refuses_a_zero(store, limit):
    team = store.create_budget("org", limits={"tokens": limit}).child("team")
    growing = team.spend({"cost": 1})
    for tokens in (999, 1):
        team.spend(UNKNOWN_TOKENS).commit({"cost": 1, "tokens": tokens}, overage="charge")
    for ask in (team.spend, team.reserve, growing.grow):
        with raises(
            BudgetExceededError,
            "'org' has no 'tokens' left",
            resource="tokens",
            requested=0,
            remaining=0,
            reason="exhausted",
        ):
            ask(UNKNOWN_TOKENS)
    with raises(BudgetExceededError):
        team.spend({"tokens": 0})
    assert team.consume(UNKNOWN_TOKENS)  # this zero is known


def test_a_refused_zero_is_told_when_there_will_be_room(store, clock):
    budget = store.create_budget("b", limits={"tokens": Limit(10, per="day"), "calls": 0})
    budget.consume({"tokens": 10})
    with raises(BudgetExceededError, retry_at=clock() + timedelta(hours=12)):
        budget.spend({"tokens": 0})
    with raises(BudgetExceededError, "; raise the limit$", reason="exhausted", retry_at=None):
        budget.spend({"calls": 0})
    clock.advance(DAY)
    assert budget.spend({"tokens": 0})


@pytest.mark.parametrize("limit", [Limit(5), Concurrent(5)], ids=["limit", "concurrent"])
def test_a_zero_waits_for_open_holds_that_have_all_the_room(store, clock, limit):
    budget = store.create_budget("b", limits={"tokens": limit})
    full = budget.reserve({"tokens": 5}, ttl=HOUR)
    with raises(BudgetExceededError, requested=0, reserved=5, reason="in_flight"):
        budget.spend(UNKNOWN_TOKENS)
    assert full.grow(UNKNOWN_TOKENS)  # it has tokens already, and asks for no more
    clock.advance(HOUR)
    assert budget.spend(UNKNOWN_TOKENS)


def test_a_trial_that_is_used_up_warns_of_a_zero(store):
    budget = store.create_budget("b", limits={"tokens": Limit(5, enforce=False)})
    budget.consume({"tokens": 5})
    [warning] = budget.spend(UNKNOWN_TOKENS).warnings
    expect(warning, resource="tokens", requested=0, reason="exhausted")


@pytest.mark.parametrize(
    "error", [BudgetSuspendedError, BudgetCancelledError, DeadlineExceededError]
)
def test_a_stopped_budget_takes_only_a_consume_or_reserve_of_nothing(store, clock, error):
    budget = store.create_budget("b", timeout=HOUR)
    hold = budget.spend({"cost": 1})
    if error is DeadlineExceededError:
        clock.advance(HOUR)
    else:
        budget.suspend() if error is BudgetSuspendedError else budget.cancel()
    for ask in (budget.spend, hold.grow):
        for amounts in ({"cost": 0}, {}):
            with raises(error):
                ask(amounts)
    assert budget.consume({"cost": 0})
    assert budget.reserve({"cost": 0}).release()


def test_a_grant_of_unknown_cost_stops_at_its_total(store):
    grant = Grant("api", max_total_cost=100)
    for request_id, cost in (("a", 99), ("b", 1)):
        store.spend(grant, request_id, exposure=0).commit(cost, overage="charge")
    denial = store.authorize(grant, "c", exposure=0).denial
    expect(denial, resource="cost", requested=0, remaining=0, reason="exhausted")


def test_a_commit_captures_and_charges_a_grants_hold_of_zero(store):
    grant = Grant("api")
    free, paid = (store.attach(store.authorize(grant, name).hold_id) for name in ("free", "paid"))
    assert not free.commit(0).replayed
    assert paid.commit(9, overage="charge").usage.realized == 9
    assert store.usage(grant).invocation_count == 2
    assert store.holds(disposition="open") == []


def test_a_grant_of_unknown_cost_stops_at_its_budgets_limit(store, org):
    store.spend(Grant("api"), "a", exposure=0, budget=org).commit(100, overage="charge")
    with raises(BudgetExceededError, scope="org", requested=0):
        store.spend(Grant("api"), "b", exposure=0, budget=org)


@pytest.mark.parametrize("block", [0, 300, 5_000])
def test_a_lease_refuses_a_zero_once_the_limit_is_used_up(store, block):
    budget = store.create_budget("b", limits={"tokens": 1_000})
    with budget.lease({"cost": 1_000, "tokens": block}) as lease:
        for _ in range(10):
            lease.spend(UNKNOWN_TOKENS).commit({"cost": 1, "tokens": 100}, overage="charge")
        for _ in ("asked", "remembered"):
            with raises(BudgetExceededError, resource="tokens", requested=0, reason="exhausted"):
                lease.spend(UNKNOWN_TOKENS)
        lease.consume(UNKNOWN_TOKENS)
        lease.spend({"cost": 5}).commit_all()
        with raises(BudgetExceededError, resource="tokens"):
            lease.spend(UNKNOWN_TOKENS)
    assert (used(budget), used(budget, "tokens")) == ((25, 0), (1_000, 0))


def test_an_open_inner_hold_does_not_hide_its_blocks_overrun(store):
    budget = store.create_budget("b", limits={"tokens": 1_000})
    with budget.lease({"cost": 1_000, "tokens": 0}) as lease, lease.spend({"cost": 1}):
        lease.spend(UNKNOWN_TOKENS).commit({"tokens": 1_500}, overage="charge")
        with raises(BudgetExceededError, resource="tokens", consumed=1_000, owed=500):
            lease.spend(UNKNOWN_TOKENS)
    expect(budget.snapshot().resources["tokens"], consumed=1_000, owed=500)
