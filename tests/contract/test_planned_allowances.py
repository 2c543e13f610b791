"""An allowance that a plan brings, changes and takes away, often while its member is idle."""

from datetime import date

import pytest

from budgetstore import Allowance, BudgetExceededError, Concurrent
from budgetstore.testing import Clock
from tests.contract.helpers import expect, nothing_written, raises, utc

FEBRUARY, MARCH = utc("2030-02-01"), utc("2030-03-01")


def monthly(amount, rollover=0):
    return {"cost": Allowance(amount, per="month", rollover=rollover)}


@pytest.fixture
def clock():
    return Clock(utc("2030-01-15"))


@pytest.fixture
def acme(store):
    store.define_plan("pro", monthly(100, rollover=500))
    acme = store.create_budget("acme", plan="pro")
    acme.consume({"cost": 60})
    return acme


def spends_exactly(budget, amount):
    """A read and a write agree on what is left."""
    assert budget.balance("cost").available == budget.remaining("cost") == amount
    budget.consume({"cost": amount})
    with raises(BudgetExceededError):
        budget.consume({"cost": 1})


def test_an_upgrade_keeps_what_was_used(store, acme):
    store.define_plan("max", monthly(1_000))
    acme.set_plan("max")
    spends_exactly(acme, 940)


def test_an_idle_period_keeps_the_terms_in_force_at_its_end(store, acme, clock):
    for day, amount in (("2030-02-10", 10), ("2030-02-20", 200), ("2030-03-10", 30)):
        clock.set(utc(day))
        store.define_plan("pro", monthly(amount, rollover=500))
    clock.set(utc("2030-04-02"))
    spends_exactly(acme, 40 + 200 + 30 + 30)


def test_a_downgrade_at_the_reset_carries_what_both_plans_allow(store, acme, clock):
    store.define_plan("free", monthly(25, rollover=30))
    acme.set_plan("free", at=FEBRUARY)
    assert acme.remaining("cost") == 40
    clock.set(FEBRUARY)
    spends_exactly(acme, 55)
    clock.set(MARCH)
    spends_exactly(acme, 25)


def test_nothing_is_drawn_while_the_plan_has_no_allowance(store, acme):
    acme.credit("cost", 50, request_id="pack")
    store.define_plan("pro", {"runs": Concurrent(1)})
    acme.consume({"cost": 1_000})
    store.define_plan("pro", monthly(100))
    spends_exactly(acme, 90)


def test_an_allowance_that_arrives_mid_call_starts_full(store, open_store):
    store.define_plan("pro", {})
    acme = store.create_budget("acme", plan="pro")
    hold = acme.spend({"cost": 80})
    open_store().define_plan("pro", monthly(100))
    assert acme.remaining("cost") == 100
    hold.commit({"cost": 90}, overage="charge")
    spends_exactly(acme, 90)


def test_an_allowance_resets_on_its_budgets_calendar(store):
    store.define_plan("pro", monthly(100))
    acme = store.create_budget("acme", plan="pro", anchor=utc("2030-01-10T09:30"))
    expect(acme.balance("cost").lots[0], expires=utc("2030-02-10T09:30"))


def test_a_child_that_does_not_exist_yet_has_its_allowance(store):
    store.define_plan("seat", monthly(100))
    store.create_budget("org", each_child="seat")
    ann, bob = store.budget("org/ann"), store.budget("org/bob")
    with nothing_written(store):
        assert ann.balance("cost").available == 100
    spends_exactly(ann, 100)
    bob.credit("cost", 5, request_id="pack")
    spends_exactly(bob, 105)


def test_a_suspended_budget_can_be_credited(acme):
    acme.suspend()
    acme.credit("cost", 5, request_id="pack")
    acme.resume()
    spends_exactly(acme, 45)


def test_a_budget_that_leaves_its_plan_leaves_its_limits(store):
    store.define_plan("small", {"cost": 10})
    member = store.create_budget("member", plan="small")
    member.set_plan(None)
    assert member.remaining("cost") is None


def test_a_downgrade_at_the_reset_pays_debt_from_the_smaller_allowance(store, acme, clock):
    store.define_plan("small", monthly(10))
    acme.spend({"cost": 40}).commit({"cost": 120}, overage="charge")
    acme.set_plan("small", at=FEBRUARY)
    clock.set(FEBRUARY)
    expect(acme.balance("cost"), debt=70)


def test_a_new_calendar_counts_what_an_idle_child_drew_since_its_period_began(store, clock):
    child = store.create_budget("org").child("a", limits=monthly(100))
    child.consume({"cost": 60})
    clock.set(utc("2030-01-22"))
    child.consume({"cost": 30})
    clock.set(utc("2030-01-25"))
    store.create_budget("org", anchor=date(2030, 1, 20), if_exists="update")
    assert child.remaining("cost") == 70


def test_a_revision_at_the_instant_of_a_reset_follows_the_reset_for_an_idle_member(
    store, acme, clock
):
    busy = store.create_budget("busy", plan="pro")
    busy.consume({"cost": 60})
    clock.set(FEBRUARY)
    busy.consume({"pings": 1})
    store.define_plan("pro", {"cost": Allowance(10, per="day")})
    for member in (acme, busy):
        member.consume({"cost": 5})
    clock.set(MARCH)
    for member in (acme, busy):
        assert [period.limit for period in member.history("cost", per="month")] == [100, 100]
