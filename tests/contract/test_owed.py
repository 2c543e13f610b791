"""What an overage cannot fit is owed, and counts against every limit that its hold is under."""

from budgetstore import BudgetExceededError, Grant, Limit, ReservationExceededError
from tests.contract.helpers import DAY, MAX, expect, raises


def test_an_overage_that_one_cap_stops_still_counts_under_the_others(store):
    org = store.create_budget("org", limits={"cost": 1_000})
    person = store.create_budget("person", limits={"cost": 50})
    hold = org.spend({"cost": 10}, also=[person])
    hold.commit({"cost": 200}, overage="charge")
    assert (org.remaining("cost"), person.remaining("cost")) == (800, 0)
    expect(org.snapshot().resources["cost"], consumed=50, owed=150)
    expect(
        store.hold(hold.id), realized={"cost": 50}, unaccounted={"cost": 150}, owed={"cost": 150}
    )
    with raises(BudgetExceededError, consumed=50, owed=150, remaining=800):
        org.consume({"cost": 801})


def test_a_top_up_pays_what_is_owed_first(org):
    org.spend({"cost": 90}).commit({"cost": 130}, overage="charge")
    org.top_up("cost", 50, request_id="payment")
    assert org.remaining("cost") == 20


def test_a_refund_lowers_what_is_owed_first(store, org):
    hold = org.spend({"cost": 90})
    hold.commit({"cost": 130}, overage="charge")
    store.correct(hold.id, {"cost": 110}, event_id="some", reason="asked")
    expect(org.snapshot().resources["cost"], consumed=100, unaccounted=10, owed=10)
    store.correct(hold.id, {"cost": 60}, event_id="more", reason="asked")
    expect(org.snapshot().resources["cost"], consumed=60, owed=0, remaining=40)


def test_what_is_owed_stays_in_the_window_of_its_hold(store, clock):
    budget = store.create_budget("b", limits={"cost": Limit(100, per="day")})
    budget.spend({"cost": 90}).commit({"cost": 130}, overage="charge")
    clock.advance(DAY)
    assert budget.remaining("cost") == 100
    expect(budget.history("cost")[0], consumed=100, owed=30, remaining=0)


def test_a_grant_owes_what_its_tree_had_no_room_for(store, org):
    grant = Grant("api", max_total_cost=1_000)
    settled = store.spend(grant, "a", exposure=10, budget=org).commit(900, overage="charge")
    expect(settled.usage, realized=100, owed=800, committed=900)
    expect(store.authorize(grant, "b", exposure=101).denial, owed=800, remaining=100)


def test_an_overage_that_is_waived_owes_nothing(org):
    with raises(ReservationExceededError, unaccounted=120):
        org.spend({"cost": 10}).commit({"cost": 130}, overage="waive")
    expect(org.snapshot().resources["cost"], owed=0, remaining=90)


def test_what_is_owed_stops_at_what_a_counter_can_store(store, org):
    org.consume({"cost": 50})
    org.spend({"cost": 10}).commit({"cost": MAX}, overage="charge")
    expect(org.snapshot().resources["cost"], consumed=100, unaccounted=MAX - 50, owed=MAX - 100)


def test_what_a_grant_owes_stops_at_what_its_counter_can_store(store):
    grant = Grant("api", max_total_cost=100)
    store.spend(grant, "a", exposure=50).commit(50)
    settled = store.spend(grant, "b", exposure=10).commit(MAX, overage="charge")
    expect(settled.usage, realized=100, owed=MAX - 100)


def test_a_late_figure_is_owed_in_place_of_one_that_filled_the_counter(store, org):
    hold = org.spend({"cost": 10})
    store.reap_orphaned({hold.id: {"cost": MAX}}, older_than=0)
    hold.commit({"cost": 130}, overage="charge")
    expect(org.snapshot().resources["cost"], consumed=100, owed=30)


def test_a_grant_owes_what_its_own_cap_had_no_room_for(store):
    grant = Grant("api", max_total_cost=100)
    settled = store.spend(grant, "a", exposure=10).commit(130, overage="charge")
    expect(settled.usage, realized=100, owed=30)


def test_an_overage_of_one_unit_does_not_pass_a_full_cap(store, org):
    hold = org.spend({"cost": 100})
    hold.commit({"cost": 101}, overage="charge")
    expect(store.hold(hold.id), realized={"cost": 100}, owed={"cost": 1})


def test_a_refund_of_a_hold_that_owes_it_all_charges_nothing(store, org):
    hold = org.spend({"cost": 0})
    org.consume({"cost": 100})
    hold.commit({"cost": 30}, overage="charge")
    store.correct(hold.id, {"cost": 20}, event_id="some", reason="asked")
    expect(store.hold(hold.id), realized={}, owed={"cost": 20})
