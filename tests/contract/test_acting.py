"""Who made each change, and why."""

from datetime import timedelta

import pytest

from budgetstore import (
    Allowance,
    BudgetExceededError,
    BudgetSuspendedError,
    ConflictError,
    Consume,
    Correct,
    Credit,
    InvalidInputError,
    Limit,
    Suspend,
)
from tests.contract.helpers import DAY, GRANT, nothing_written, raises

ANN, NOBODY = ("ann", "ticket 7"), (None, None)


@pytest.fixture
def ann(store):
    return store.acting(*ANN)


@pytest.fixture
def news(store):
    """Each event since the last look, as its kind, actor and reason."""
    seen = 0

    def news():
        nonlocal seen
        events = store.events(after=seen)
        seen = events[-1].commit_index if events else seen
        return [(event.kind, event.actor, event.reason) for event in events]

    return news


def by(who, kinds):
    return [(kind, *who) for kind in kinds.split()]


def test_every_change_to_a_budget_carries_both(store, ann, news, clock):
    store.define_plan("pro", {"tokens": Allowance(50, per="month")})
    limits = {"cost": Limit(100, alert_at=(50,)), "tokens": Allowance(10, per="month")}
    acme = ann.create_budget("acme", limits=limits)
    assert news() == by(ANN, "budget_created balance")
    acme.credit("tokens", 5, request_id="pack")
    acme.revoke("pack")
    acme.set_limits({"tokens": Allowance(20, per="month")})
    assert news() == by(ANN, "credit balance revoke balance limits_set balance")
    acme.top_up("cost", 10, request_id="boost")
    acme.consume({"cost": 60})
    acme.free({"cost": 1}, request_id="deleted")
    with pytest.raises(BudgetExceededError):
        acme.consume({"cost": 999})
    assert news() == by(ANN, "top_up consume threshold free consume")
    bob = acme.child("bob")
    bob.set_plan("pro")
    bob.set_plan(None, at=clock() + timedelta(days=1))
    assert news() == by(ANN, "budget_created plan_set balance plan_scheduled")
    bob.suspend()
    bob.resume()
    bob.cancel()
    assert news() == by(ANN, "budget_suspended budget_resumed budget_cancelled")
    store.budget("acme").consume({"cost": 1})
    assert news() == by(NOBODY, "consume")


def test_each_step_of_a_hold_is_by_whoever_took_it(store, org, ann, news):
    news()
    with ann.budget("org").reserve({"cost": 5}) as hold:
        hold.grow({"cost": 1})
        hold.extend(60)
        hold.capture()
    assert news() == by(ANN, "authorize grow mark_reserved capture reconcile")
    stuck = ann.spend(GRANT, "stuck")
    store.acting("bob").attach(stuck.id).release()
    assert news() == by(ANN, "authorize capture") + by(("bob", None), "cancel_before_dispatch")


def test_a_lease_carries_them(org, ann, news):
    news()
    with ann.budget("org").lease({"cost": 10}) as lease:
        lease.consume({"cost": 1})
    assert news() == by(ANN, "authorize capture reconcile")


def test_a_reason_stays_with_its_own_command_in_a_batch(store, org, ann, news):
    news()
    ann.apply([Consume("org", {"cost": 1}), Suspend("org", "fraud"), Suspend("org")])
    assert [reason for _, _, reason in news()] == ["ticket 7", "fraud", "ticket 7"]
    store.apply([Suspend("org", "unpaid"), Suspend("org")])
    assert [reason for _, _, reason in news()] == ["unpaid", None]


def test_what_a_budget_had_missed_is_nobodys_doing(store, ann, news, clock):
    store.define_plan("small", {"cost": Allowance(10, per="day")})
    store.define_plan("large", {"cost": Allowance(99, per="day")})
    acme = store.create_budget("acme", plan="small", each_child="small")
    acme.credit("cost", 5, request_id="brief", expires=clock() + timedelta(hours=1))
    acme.set_plan("large", at=clock() + timedelta(days=1))
    clock.advance(3 * DAY)
    news()
    ann.apply([Credit("acme/new", "cost", 5, request_id="pack")])
    *missed, credit, balance = news()
    assert [credit, balance] == by(ANN, "credit balance")
    assert {*missed} == {*by(NOBODY, "plan_set balance budget_created")}


def test_reaping_is_by_the_reaper_but_not_by_a_call_that_needed_the_room(org, ann, news, clock):
    org.spend({"cost": 10}, ttl=5)
    clock.advance(10)
    news()
    ann.reap_expired()
    assert news() == by(ANN, "reconcile")
    org.reserve({"cost": 90}, ttl=5)
    clock.advance(10)
    news()
    ann.budget("org").consume({"cost": 50})
    assert news() == by(NOBODY, "release") + by(ANN, "consume")


def test_a_repeat_by_someone_else_is_a_replay_that_keeps_the_first(store, org, ann):
    def change(budget, handle):
        charge = budget.consume({"cost": 9}, request_id="call")
        refund = handle.correct(charge.hold_id, {"cost": 1}, event_id="refund")
        return [charge, refund, budget.suspend(event_id="stop"), budget.resume(event_id="go")]

    change(ann.budget("org"), ann)
    bob = store.acting("bob", "ticket 8")
    with nothing_written(store):
        assert all(each.replayed for each in change(bob.budget("org"), bob))
        with raises(ConflictError):  # a call's own reason is one of its arguments
            org.suspend("another", event_id="stop")


def test_a_refund_gives_its_reason_to_the_balance_that_it_changes(store, ann, news):
    acme = store.create_budget("acme", limits={"cost": Allowance(100, per="month")})
    hold_id = acme.child("bob").consume({"cost": 30}).hold_id
    news()
    ann.correct(hold_id, {"cost": 20}, event_id="first")
    assert news() == by(ANN, "correction balance")
    ann.correct(hold_id, {"cost": 10}, event_id="second", reason="outage")
    assert news() == by(("ann", "outage"), "correction balance")
    store.apply([Correct(hold_id, {"cost": 5}, event_id="third", reason="goodwill")])
    assert news() == by((None, "goodwill"), "correction balance")
    assert [event.kind for event in store.events(budget="acme/bob")].count("balance") == 0
    with nothing_written(store), raises(InvalidInputError, "reason is required"):
        store.acting("ann").correct(hold_id, {"cost": 0}, event_id="fourth")


def test_a_suspension_shows_the_reason_of_its_handle(org, ann):
    ann.budget("org").suspend()
    with raises(BudgetSuspendedError, reason="ticket 7"):
        org.consume({"cost": 1})


def test_acting_again_replaces_both(org, ann, news):
    news()
    with ann.acting("bob") as bob:
        bob.budget("org").consume({"cost": 1})
    ann.budget("org").consume({"cost": 1})
    assert news() == [("consume", "bob", None), ("consume", *ANN)]


@pytest.mark.parametrize("bad", ["", "a\0b", "\ud800", 7, "x" * 2_001], ids=range(5))
def test_bad_text_is_refused_at_once(store, bad):
    with raises(InvalidInputError, argument="actor"):
        store.acting(bad)
    with raises(InvalidInputError, argument="reason"):
        store.acting("ann", bad)


def test_a_rewind_is_by_its_caller(store, open_store, ann, news, clock):
    store.create_budget("acme", limits={"cost": Allowance(100, per="month")}).child("bob")
    ahead = open_store(clock=lambda: clock() + timedelta(days=400))
    ahead.budget("acme").consume({"cost": 1})
    news()
    ann.budget("acme/bob").rewind()
    assert news() == by(ANN, "debt_paid balance")
