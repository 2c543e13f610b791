"""One handle remembers, another changes one thing, and the first must answer for what is stored.

Each test leans on one condition of the guard, at its very edge, where random histories seldom go.
"""

from datetime import date, timedelta

import pytest

import budgetstore as lib
from budgetstore import Allowance, Concurrent, Grant, Limit
from tests.contract.helpers import MAX, expect, raises, usage, used

HOUR = timedelta(hours=1)
GRANT = Grant("api", max_total_cost=100, max_invocations=4)
LIMITS = {
    "lifetime": 100,
    "day": Limit(100, per="day"),
    "first use": Limit(100, per=HOUR),
    "rolling": Limit(100, rolling=HOUR),
    "allowance": Allowance(100, per="day"),
    "concurrent": Concurrent(100),
}


@pytest.fixture
def both(stale, other):
    """Makes a budget, of which the stale handle remembers a hold of 1, and gives each's view."""

    def both(path="org", limit=100):
        mine = stale.create_budget(path, limits={"cost": limit})
        mine.reserve({"cost": 1})
        return mine, other.budget(path)

    return both


def owe(budget, amount):
    """Leave 1 consumed and an amount owed."""
    filler = budget.reserve({"cost": budget.remaining("cost") - 1})
    hold = budget.spend({"cost": 1})
    hold.commit({"cost": 1 + amount}, overage="charge")
    filler.release()


def test_no_kind_of_limit_is_passed_by_one_unit_that_another_handle_took(both):
    for name, limit in LIMITS.items():
        mine, theirs = both(name, limit)
        theirs.reserve({"cost": 1})
        with pytest.raises(lib.BudgetExceededError):
            mine.reserve({"cost": 99})
        mine.reserve({"cost": 98})
        assert used(theirs) == (0, 100), name


def test_one_unit_that_another_handle_refunded_can_be_spent(stale, other):
    for name in LIMITS.keys() - {"concurrent"}:
        mine = stale.create_budget(name, limits={"cost": LIMITS[name]})
        charge = mine.consume({"cost": 100})
        other.correct(charge.hold_id, {"cost": 99}, event_id=name, reason="refund")
        assert mine.consume({"cost": 1}), name


def test_a_refusal_is_judged_on_its_own_counter_and_not_on_those_beside_it(stale):
    same_span = [LIMITS["day"], Limit(200, per=24 * HOUR, anchor=date(2030, 1, 1))]
    org = stale.create_budget("org", limits={"cost": Limit(500, per="day")})
    team = org.child("team", limits={"cost": same_span, "tokens": LIMITS["day"]})
    team.consume({"cost": 60, "tokens": 7})
    with raises(lib.BudgetExceededError, consumed=60):
        team.consume({"cost": 41})


def test_what_another_handle_consumed_or_owes_counts_against_a_limit(both):
    mine, theirs = both("consumed")
    theirs.consume({"cost": 90})
    with pytest.raises(lib.BudgetExceededError):
        mine.consume({"cost": 10})
    mine, theirs = both("owed")
    owe(theirs, 9)
    with pytest.raises(lib.BudgetExceededError):
        mine.consume({"cost": 90})


def test_the_tightest_of_several_decisions_in_a_batch_is_guarded(stale, both):
    _, theirs = both()
    theirs.consume({"cost": 10})
    batch = [lib.Reserve("org", {"cost": amount}) for amount in (40, 50, 1)]
    assert [each.allowed for each in stale.apply(batch)] == [True, False, True]


def test_a_batch_on_a_grant_is_guarded_for_all_that_it_adds(stale, other):
    for name, mine, theirs, allowed in [
        ("one over", [40, 50], [6], [True, False]),
        ("exactly fits", [40, 49], [6], [True, True]),
        ("one call over", [0, 0], [0, 0], [True, False]),
    ]:
        grant = Grant(name, max_total_cost=100, max_invocations=4)
        stale.authorize(grant, "first", exposure=5)
        for number, amount in enumerate(theirs):
            other.authorize(grant, f"theirs {number}", exposure=amount)
        batch = [lib.Authorize(grant, f"mine {n}", exposure=each) for n, each in enumerate(mine)]
        assert [each.allowed for each in stale.apply(batch)] == allowed, name


def test_a_refusal_has_the_stored_figures_though_their_sum_is_the_same(stale, other, both):
    mine, _ = both()
    on_budget, on_grant = mine.spend({"cost": 60}), stale.spend(GRANT, "a", exposure=60)
    other.attach(on_budget.id).commit_all()
    other.attach(on_grant.id).commit_all()
    [refused] = stale.apply([lib.Reserve("org", {"cost": 50})])
    expect(refused.denial, consumed=60, reserved=1)
    expect(stale.authorize(GRANT, "b", exposure=50).denial, consumed=60, reserved=0)


def test_an_overage_takes_only_the_room_that_is_left_now(stale, other, both):
    mine, theirs = both()
    on_budget, on_grant = mine.spend({"cost": 9}), stale.spend(GRANT, "a", exposure=10)
    theirs.consume({"cost": 30})
    other.spend(GRANT, "b", exposure=30)
    on_budget.commit({"cost": 200}, overage="charge")
    on_grant.commit(200, overage="charge")
    assert (used(theirs), usage(other, GRANT)) == ((99, 1), (2, 30, 70))


def test_a_grants_total_is_not_passed_by_one_unit_that_another_handle_took(stale, other):
    for name in ("exposed", "realized", "owed"):
        grant = Grant(name, max_total_cost=100)
        stale.authorize(grant, "first", exposure=1)
        hold = other.spend(grant, "theirs", exposure=10 if name != "owed" else 1)
        if name == "realized":
            hold.commit_all()
        if name == "owed":
            filler = other.spend(grant, "filler", exposure=98)
            hold.commit(10, overage="charge")
            filler.release()
        assert not stale.authorize(grant, "too much", exposure=90), name
        assert stale.authorize(grant, "the rest", exposure=89), name


def test_a_grants_last_invocation_goes_to_one_handle(stale, other):
    for number in range(3):
        stale.authorize(GRANT, f"r{number}", exposure=1)
    assert other.authorize(GRANT, "theirs", exposure=1)
    assert not stale.authorize(GRANT, "mine", exposure=1)


def test_a_grants_first_use_by_another_handle_is_not_overlooked(stale, other):
    assert not stale.authorize(GRANT, "too much", exposure=101)
    assert other.authorize(GRANT, "theirs", exposure=60)
    expect(stale.authorize(GRANT, "still too much", exposure=101).denial, reserved=60)
    assert not stale.authorize(GRANT, "mine", exposure=60)


def test_each_handle_adds_its_own_use_of_a_grant_to_the_others(stale, other):
    stale.spend(GRANT, "a", exposure=1).commit(1)
    other.spend(GRANT, "b", exposure=20).commit(7)
    other.spend(GRANT, "c", exposure=30)
    told = stale.authorize(GRANT, "d", exposure=5).usage
    expect(told, invocation_count=4, exposed=35, realized=8)
    assert usage(other, GRANT) == (4, 35, 8)


def test_a_change_to_a_budget_binds_a_handle_that_remembers_it_as_it_was(both):
    for name, change, error in [
        ("lowered", lambda budget: budget.set_limits({"cost": 5}), lib.BudgetExceededError),
        ("suspended", lambda budget: budget.suspend(), lib.BudgetSuspendedError),
        ("cancelled", lambda budget: budget.cancel(), lib.BudgetCancelledError),
    ]:
        mine, theirs = both(name)
        change(theirs)
        with pytest.raises(error):
            mine.consume({"cost": 10})


def test_a_plan_that_was_lowered_binds_a_handle_that_remembers_the_old_one(stale, other):
    stale.define_plan("pro", {"cost": 100})
    member = stale.create_budget("org", plan="pro")
    member.consume({"cost": 1})
    other.define_plan("pro", {"cost": 5})
    with pytest.raises(lib.BudgetExceededError):
        member.consume({"cost": 10})


def test_a_hold_that_another_handle_settled_is_not_given_back(other, both):
    mine, theirs = both()
    hold = mine.reserve({"cost": 1})
    other.attach(hold.id).commit_all()
    with pytest.raises(lib.InvariantError):
        hold.release()
    assert used(theirs) == (1, 1)


def test_a_hold_that_another_handle_grew_is_judged_at_its_new_size(stale, other, both):
    mine, theirs = both()
    hold = mine.spend({"cost": 10})
    other.attach(hold.id).grow({"cost": 5})
    stale.reconcile(hold.id, {"cost": 15})
    assert used(theirs) == (15, 1)


def test_an_id_that_another_handle_used_is_not_paid_out_again(stale, other, both):
    mine, theirs = both()
    stale.authorize(GRANT, "first", exposure=1)
    other.authorize(GRANT, "theirs", exposure=1, event_id="shared")
    with raises(lib.ConflictError):
        stale.authorize(GRANT, "mine", exposure=1, event_id="shared")
    theirs.consume({"cost": 10}, request_id="r")
    assert mine.consume({"cost": 10}, request_id="r").replayed
    assert (used(theirs), usage(other, GRANT)) == ((10, 1), (2, 2, 0))


def test_an_id_that_another_handle_used_and_pruned_is_not_paid_out_again(stale, other, clock):
    other.reverse(other.authorize(GRANT, "r", exposure=1, event_id="e").hold_id)
    clock.advance(1)
    other.prune(clock())
    stale.authorize(GRANT, "first", exposure=1)
    for request_id, event_id in [("r", "new"), ("new", "e")]:
        with raises(lib.DuplicateRequestError):
            stale.authorize(GRANT, request_id, exposure=1, event_id=event_id)


def test_a_restored_fence_of_the_same_generation_still_tells_of_pruning(stale, other, clock):
    stale.authorize(GRANT, "first", exposure=1)
    with other.engine.connect() as connection:
        was = connection.exec_driver_sql("SELECT generation FROM budgetstore_fence").scalar()
    other.reverse(other.authorize(Grant("theirs"), "r", event_id="e").hold_id)
    clock.advance(1)
    other.prune(clock())
    with other.engine.begin() as connection:
        connection.exec_driver_sql(f"UPDATE budgetstore_fence SET generation = {was}")
    with raises(lib.DuplicateRequestError):
        stale.authorize(GRANT, "r", exposure=1, event_id="e")


def test_use_that_would_pass_64_bits_with_anothers_is_refused(both):
    mine, theirs = both(limit=MAX)
    mine.set_limits({"cost": None})
    mine.consume({"cost": 1})
    theirs.reserve({"cost": MAX - 11})
    with raises(lib.BudgetOverflowError):
        mine.consume({"cost": 10})
    mine.consume({"cost": 9})


def test_a_request_that_another_handle_paid_is_not_reported_as_refused(stale, other):
    mine = stale.create_budget("org", limits={"cost": 100})
    mine.consume({"cost": 100})
    other.budget("org").spend({"tokens": 1}, request_id="r")
    with raises(lib.ChangedRequestError):
        mine.spend({"cost": 1}, request_id="r")


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ("revision = revision + 1, oldest_writer = revision + 1", lib.SchemaTooNewError),
        ("revision = revision - 1, oldest_writer = 1", lib.SchemaError),
        ("owner_id = 'rival', lease_id = 'theirs'", lib.FencedError),
    ],
    ids=["newer", "older", "claimed"],
)
def test_a_restored_fence_of_the_same_generation_still_keeps_a_handle_out(other, change, error):
    org = other.create_budget("org")
    org.consume({"cost": 1})
    with other.engine.begin() as connection:
        connection.exec_driver_sql(f"UPDATE budgetstore_fence SET {change}")
    with pytest.raises(error):
        org.consume({"cost": 1})
