"""A commit that does not fit its hold fails closed, and the charge lands before the error."""

from budgetstore import (
    BudgetOverflowError,
    ConflictError,
    Grant,
    InvariantError,
    ReservationExceededError,
    UnknownResourceError,
)
from tests.contract.helpers import FREE, GRANT, MAX, authorized, expect, raises, usage, used


def test_an_omitted_resource_is_zero_and_a_zero_is_ignored_even_if_unknown(store, org):
    hold = org.reserve({"cost": 5, "tokens": 5})
    hold.commit([("cost", 1), ("typo", 0), ("cost", 2)])
    assert (used(org), used(org, "tokens")) == ((3, 0), (0, 0))
    assert "typo" not in org.snapshot().resources


def test_an_overage_settles_every_resource_and_names_the_first(store, org):
    hold = org.reserve({"a": 5, "b": 5, "c": 5})
    for _ in ("first", "replayed"):
        with raises(
            ReservationExceededError,
            resource="b",
            reserved=5,
            actual=7,
            unaccounted=2,
            hold_id=hold.id,
        ):
            hold.commit({"c": 9, "b": 7, "a": 1})
    expect(store.hold(hold.id), realized={"a": 1, "b": 5, "c": 5}, unaccounted={"b": 2, "c": 4})
    assert [r.unaccounted for r in org.snapshot().resources.values()] == [0, 2, 4, 0]
    with raises(ConflictError):
        hold.commit({"c": 5, "b": 5, "a": 1})


def test_a_resource_reserved_at_zero_is_an_overage_and_not_unknown(org):
    with raises(ReservationExceededError, resource="tokens", reserved=0, unaccounted=3):
        org.reserve({"cost": 5, "tokens": 0}).commit({"cost": 1, "tokens": 3})
    assert used(org) == (1, 0)


def test_an_unknown_resource_outranks_overflow_and_both_charge_the_whole_hold(store, org):
    for overage in ("raise", "charge"):
        for actual, error, fields in [
            ({"z": 1, "y": 1, "a": 1}, UnknownResourceError, {"resource": "y"}),
            ([("a", MAX), ("a", 1), ("z", 1)], UnknownResourceError, {"resource": "z"}),
            ([("b", MAX), ("b", 1), ("a", MAX), ("a", 1)], BudgetOverflowError, {"field": "a"}),
            ({"b": 10**5000}, BudgetOverflowError, {"field": "b"}),
        ]:
            hold = org.reserve({"a": 2, "b": 3})
            for _ in ("first", "replayed"):
                with raises(error, **fields):
                    hold.commit(actual, overage=overage)
            expect(store.hold(hold.id), realized={"a": 2, "b": 3}, unaccounted={})


def test_an_unknown_resource_charges_nothing_of_what_was_held_at_zero(store, org):
    hold = org.reserve({"cost": 5, "tokens": 0})
    with raises(UnknownResourceError):
        hold.commit({"typo": 3})
    expect(store.hold(hold.id), realized={"cost": 5}, unaccounted={}, owed={})


def test_charge_takes_the_excess_as_far_as_the_lineage_has_room(store, org):
    team = org.child("team", limits={"cost": 500})
    org.reserve({"cost": 60})
    assert team.spend({"cost": 10}).commit({"cost": 15}, overage="charge")
    with team.spend({"cost": 10, "tokens": 0}) as hold:
        hold.report({"cost": 40, "tokens": 7}, overage="charge")
    expect(store.hold(hold.id), realized={"cost": 25, "tokens": 7}, unaccounted={"cost": 15})
    expect(org.snapshot().resources["cost"], consumed=40, reserved=60, unaccounted=15, remaining=0)


def test_a_grants_handle_treats_an_overage_as_a_trees_does(store):
    with raises(ReservationExceededError, resource="cost", reserved=10, actual=12, unaccounted=2):
        store.spend(GRANT, "a", exposure=10).commit(12)
    with raises(BudgetOverflowError):
        store.spend(GRANT, "b", exposure=10).commit(MAX + 1)
    hold = store.spend(GRANT, "c", exposure=10)
    hold.commit(95, overage="charge")
    expect(store.hold(hold.id), realized=78, unaccounted=17)
    assert usage(store) == (3, 0, 98)


def test_a_cost_on_a_hold_of_zero_is_an_overage(store):
    with raises(ReservationExceededError, reserved=0, unaccounted=3):
        store.spend(FREE, "a").commit(3)
    store.spend(FREE, "b").commit(3, overage="charge")
    store.attach(authorized(store, "c", FREE)).commit(4, overage="charge")
    assert usage(store, FREE) == (3, 0, 7)


def test_an_excess_too_large_to_count_still_settles_the_hold(store):
    budget, grant = store.create_budget("big"), Grant("big")
    for n in "ab":
        budget.reserve({"cost": 1}, request_id=n), store.spend(grant, n, exposure=1)
    tree_a, grant_a, tree_b, grant_b = (store.attach(each.hold_id) for each in store.holds())
    for hold, actual in [(tree_a, {"cost": MAX}), (grant_a, MAX), (grant_b, MAX)]:
        hold.commit(actual, overage="charge")
    with raises(ReservationExceededError):
        tree_b.commit({"cost": MAX})
    with raises(BudgetOverflowError):
        budget.reserve({"cost": 0}).commit({"cost": MAX})
    assert store.holds(disposition="open") == []
    assert (used(budget), usage(store, grant)) == ((MAX, 0), (2, 0, MAX))


def test_a_hold_of_zero_that_was_charged_or_given_back_is_closed_for_good(store):
    charged, unaccounted, returned = (store.spend(GRANT, name, exposure=0) for name in "abc")
    charged.commit(5, overage="charge")
    with raises(ReservationExceededError):
        unaccounted.commit(5)
    returned.release()
    for hold in (charged, unaccounted, returned):
        with raises(InvariantError):
            store.cancel_before_dispatch(hold.id, event_id="again")
        with raises(InvariantError):
            store.reconcile(hold.id, 0, event_id="again")
    assert usage(store) == (2, 0, 5)


def test_an_excess_that_overflows_beside_another_still_charges_its_hold(org):
    first, second = org.spend({"cost": 10}), org.spend({"cost": 20})
    with raises(ReservationExceededError):
        first.commit({"cost": MAX}, overage="waive")
    with raises(BudgetOverflowError):
        second.commit({"cost": MAX})
    assert org.remaining("cost") == 70
