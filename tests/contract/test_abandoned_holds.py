"""A hold that nobody settles gives its capacity back with no reaper, and is charged only once."""

from datetime import timedelta

import pytest

from budgetstore import BudgetExceededError, DuplicateRequestError, HoldExpiredError, Reserve
from tests.contract.helpers import DAY, GRANT, expect, kinds, raises, usage, used


def test_a_hold_expires_after_a_day_unless_told_otherwise(store, open_store, org, clock):
    never = open_store(default_ttl=None).budget("org").reserve({"cost": 1})
    assert store.hold(never.id).reserved_until is None
    assert store.hold(org.reserve({"cost": 1}).id).reserved_until == clock() + timedelta(days=1)


def test_a_tree_closes_expired_holds_before_it_refuses(store, org, clock):
    crashed = org.child("a").reserve({"cost": 100})
    clock.advance(DAY - 1)
    with raises(BudgetExceededError, reserved=100):
        org.consume({"cost": 100})
    clock.advance(1)
    assert org.consume({"cost": 100})
    expect(store.hold(crashed.id), disposition="released", reaped=True)
    assert used(org) == (100, 0)


def test_an_expired_hold_that_was_dispatched_is_charged_and_the_refusal_stands(store, org):
    org.spend({"cost": 60}, ttl=0)
    with raises(BudgetExceededError, consumed=60, reserved=0):
        org.consume({"cost": 50})
    assert kinds(store)[-2:] == ["reconcile", "consume"]


@pytest.mark.parametrize("other", ["a-first", "z-last"])
def test_expired_holds_of_other_trees_that_count_through_also_are_closed(store, org, other):
    elsewhere = store.create_budget(other)
    crashed = elsewhere.reserve({"cost": 100}, ttl=0, also=[org.child("a")])
    unrelated = elsewhere.reserve({"cost": 5}, ttl=0)
    assert org.consume({"cost": 100})
    assert [store.hold(each.id).reaped for each in (crashed, unrelated)] == [True, False]


def test_a_call_stops_closing_holds_once_it_has_room(store):
    budget = store.create_budget("b", limits={"cost": 250})
    store.apply([Reserve(budget, {"cost": 1}, ttl=0)] * 250)
    assert budget.consume({"cost": 1})
    assert used(budget) == (1, 150)
    assert budget.consume({"cost": 249})


def test_growing_makes_room_too_but_never_from_itself(store, org):
    growing, crashed = org.reserve({"cost": 10}, ttl=0), org.reserve({"cost": 90}, ttl=0)
    growing.grow({"cost": 90})
    assert store.hold(crashed.id).reaped and used(org) == (0, 100)


def test_only_a_chosen_deadline_shields_a_hold_from_reap_orphaned(store, open_store, org):
    implied, extended = org.reserve({"cost": 1}), org.reserve({"cost": 1})
    extended.extend(DAY)
    org.reserve({"cost": 1}, ttl=DAY)
    open_store(default_ttl=timedelta(days=1)).budget("org").reserve({"cost": 1})
    assert store.reap_orphaned({}, older_than=0).reversed == 1
    assert store.hold(implied.id).reaped


@pytest.mark.parametrize("releases", [0, 101])
def test_a_late_figure_does_not_charge_a_request_that_a_retry_has_paid(store, org, releases):
    slow = org.reserve({"cost": 5}, request_id="r", ttl=0)
    store.reap_expired()
    for _ in range(releases):
        org.reserve({"cost": 5}, request_id="r").release()
    org.spend({"cost": 5}, request_id="r").commit({"cost": 4})
    slow.commit({"cost": 3})
    assert (used(org), org.remaining("cost")) == ((4, 0), 96)
    expect(store.hold(slow.id), realized={}, unaccounted={"cost": 3}, owed={})


def test_an_attempt_revived_long_after_still_stops_a_retry(store, org):
    org.reserve({"cost": 5}, request_id="r").release()
    slow = org.reserve({"cost": 5}, request_id="r", ttl=0)
    store.reap_expired()
    for _ in range(102):
        org.reserve({"cost": 5}, request_id="r").release()
    slow.commit({"cost": 3})
    with raises(DuplicateRequestError, hold_id=slow.id):
        org.spend({"cost": 5}, request_id="r")


def test_a_late_figure_ends_a_retry_that_has_not_been_dispatched(store, org):
    slow = org.reserve({"cost": 5}, request_id="r", ttl=0)
    store.reap_expired()
    retry = org.reserve({"cost": 5}, request_id="r")
    slow.commit({"cost": 3})
    with raises(HoldExpiredError):
        retry.capture()
    retry.commit({"cost": 5})
    assert used(org) == (3, 0)


def test_a_grant_counts_one_invocation_for_a_request_whose_attempts_both_report(store):
    slow = store.attach(store.authorize(GRANT, "r").hold_id)
    store.reap_orphaned({}, older_than=0)
    store.spend(GRANT, "r").commit(4)
    slow.commit(3)
    assert usage(store) == (1, 0, 4)


def test_making_room_spares_a_hold_until_the_instant_of_its_deadline(store, org, clock):
    clock.advance(0.25)
    hold = org.reserve({"cost": 100}, ttl=0.5)
    with raises(BudgetExceededError):
        org.consume({"cost": 1})
    assert store.hold(hold.id).disposition == "open"
    clock.advance(0.5)
    assert org.consume({"cost": 1})


def test_a_hold_that_was_extended_is_no_orphan(store, org):
    hold = org.spend({"cost": 10})
    hold.extend(60)
    store.reap_orphaned({}, older_than=0)
    assert store.hold(hold.id).disposition == "open"
