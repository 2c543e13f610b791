"""Stock, such as stored bytes, that is given back without a hold."""

import io
from datetime import timedelta

import pytest

from budgetstore import (
    Allowance,
    ConflictError,
    Consume,
    Free,
    InvalidInputError,
    InvariantError,
    Limit,
)
from tests.contract.helpers import DAY, expect, nothing_written, raises, used


@pytest.fixture
def team(org):
    return org.child("team")


def refund(store, decision, to):
    store.correct(decision.hold_id, {"cost": to}, event_id=f"refund-{to}", reason="goodwill")


def test_freeing_lowers_lifetime_usage_here_and_above_and_leaves_windows_alone(org, team):
    team.set_limits({"cost": Limit(70, "day")})
    team.consume({"cost": 60})
    assert [team.free({"cost": 45}, request_id="f").replayed for _ in "ab"] == [False, True]
    assert (org.remaining("cost"), team.remaining("cost")) == (85, 10)
    with raises(ConflictError):
        team.free({"cost": 1}, request_id="f")


def test_no_more_can_be_freed_than_the_budget_itself_has_in_use(store, org, team):
    team.consume({"cost": 10})
    org.consume({"cost": 5})
    team.reserve({"cost": 20})
    with nothing_written(store):
        for budget, amounts in [(team, {"cost": 11}), (org, {"cost": 6}), (team, {"tokens": 1})]:
            with raises(InvariantError, "in use"):
                budget.free({"cost": 1} | amounts, request_id="f")
        with raises(InvalidInputError):
            team.free({"cost": -1}, request_id="f")
    org.free({"cost": 5}, request_id="f")
    team.free({"cost": 10, "tokens": 0}, request_id="f")
    assert used(org) == (0, 20)


def test_a_refund_lowers_usage_only_by_what_is_still_in_use(store, open_store, org, team, clock):
    org.child("other").consume({"cost": 30})
    charge = team.consume({"cost": 50})
    open_store().budget("org/team").free({"cost": 40}, request_id="f")
    refund(store, charge, 45)
    assert (used(team), used(org)) == ((5, 0), (35, 0))
    refund(store, charge, 0)
    assert (used(team), used(org)) == ((0, 0), (30, 0))
    clock.advance(DAY)
    store.prune(clock())


def test_a_late_figure_allows_for_what_was_freed_of_a_forfeit(store, org):
    hold = org.spend({"cost": 50}, ttl=0)
    store.reap_expired()
    org.free({"cost": 50}, request_id="f")
    hold.commit({"cost": 20})
    assert used(org) == (0, 0)


def test_what_is_owed_can_be_freed_and_then_refunded(store, org):
    charge = org.spend({"cost": 90}).commit({"cost": 130}, overage="charge")
    org.free({"cost": 40}, request_id="f")
    expect(org.snapshot().resources["cost"], consumed=90, owed=0, remaining=10)
    refund(store, charge, 0)
    expect(org.snapshot().resources["cost"], consumed=0, owed=0, remaining=100)


def test_a_refund_of_what_was_owed_and_freed_still_lowers_what_is_in_use(store, org):
    charge = org.spend({"cost": 90}).commit({"cost": 130}, overage="charge")
    org.free({"cost": 40}, request_id="f")
    refund(store, charge, 105)
    expect(org.snapshot().resources["cost"], consumed=65, owed=0, remaining=35)


def test_freeing_reaches_the_budgets_named_in_also(store, org, team):
    person = store.create_budget("person")
    charge = team.consume({"cost": 30}, also=[person])
    team.free({"cost": 10}, request_id="both", also=[person])
    team.free({"cost": 5}, request_id="one")
    assert (used(org), used(person)) == ((15, 0), (20, 0))
    with raises(InvariantError):
        person.free({"cost": 20}, request_id="too much", also=[team])
    refund(store, charge, 0)
    assert used(org) == used(person) == (0, 0)


def test_freeing_needs_no_hold(store, org, clock):
    org.consume({"cost": 100})
    clock.advance(DAY)
    assert store.prune(clock()).holds == 1
    org.free({"cost": 100}, request_id="f")
    assert org.consume({"cost": 100})


def test_freeing_sees_the_rest_of_its_batch_and_rolls_back_with_its_transaction(store, org, team):
    batch = [
        Consume(team, {"cost": 9}),
        *(Free(b, {"cost": 9}, request_id="f") for b in (org, team)),
    ]
    assert [isinstance(each, InvariantError) for each in store.apply(batch)] == [False, True, False]
    team.consume({"cost": 7})
    with pytest.raises(ZeroDivisionError), store.engine.begin() as connection:
        store.using(connection).budget("org/team").free({"cost": 7}, request_id="undone")
        raise ZeroDivisionError
    assert used(org) == (7, 0)


def test_freeing_arms_a_lifetime_alert_again(store):
    disk = store.create_budget("disk", limits={"cost": Limit(100, alert_at=[80])})
    for n in range(2):
        disk.consume({"cost": 90})
        disk.free({"cost": 90}, request_id=str(n))
    assert len(store.events(kind="threshold")) == 2


def test_freeing_gives_no_credit_back_and_a_refund_does(store):
    budget = store.create_budget("b", limits={"cost": [100, Allowance(500)]})
    charge = budget.consume({"cost": 80})
    budget.free({"cost": 60}, request_id="f")
    assert (budget.balance("cost").available, budget.remaining("cost")) == (420, 80)
    refund(store, charge, 10)
    assert (budget.balance("cost").available, budget.remaining("cost")) == (490, 100)


def test_a_refund_of_what_was_freed_leaves_a_journal_that_verifies(store, clock):
    budget = store.create_budget("b", limits={"cost": Allowance(0)})
    budget.credit("cost", 10, request_id="first")
    budget.credit("cost", 50, request_id="later", starts=clock() + timedelta(hours=1))
    charge = budget.spend({"cost": 10}).commit({"cost": 30}, overage="charge")
    budget.free({"cost": 30}, request_id="f")
    clock.advance(timedelta(hours=1))  # the later lot pays the debt, and no write has said so
    refund(store, charge, 25)
    assert budget.balance("cost").available == 35
    assert store.verify().problems == []


def test_a_budget_frees_all_its_own_use_whatever_its_batch_did_below_it(store):
    org = store.create_budget("company").child("org")
    team = org.child("team")
    org.consume({"cost": 5})
    team.consume({"cost": 10})
    batch = [Consume(team, {"cost": 9}), Consume(team.child("user"), {"cost": 2})]
    batch += [Free(org, {"cost": amount}, request_id=str(amount)) for amount in (6, 5)]
    failed = [isinstance(each, InvariantError) for each in store.apply(batch)]
    assert (failed, used(org)) == ([False, False, True, False], (21, 0))


def test_a_refund_allows_for_what_was_freed_of_each_resource_apart(store, org):
    charge = org.consume({"cost": 50, "tokens": 50})
    org.free({"cost": 50, "tokens": 10}, request_id="f")
    store.correct(charge.hold_id, {"cost": 20, "tokens": 20}, event_id="refund", reason="asked")
    assert (used(org), used(org, "tokens")) == ((0, 0), (10, 0))


def test_a_refund_of_freed_use_comes_off_what_is_owed_since(store, open_store, org):
    charge = org.consume({"cost": 50})
    org.free({"cost": 50}, request_id="f")
    hold, filler = org.spend({"cost": 0}), org.reserve({"cost": 100})
    hold.commit({"cost": 30}, overage="charge")
    filler.release()
    refund(store, charge, 40)
    expect(org.snapshot().resources["cost"], consumed=0, owed=20, remaining=80)
    store.export_to(file := io.StringIO())
    copy = open_store("sqlite://")
    copy.migrate()
    copy.import_from(io.StringIO(file.getvalue()))
    assert copy.budget("org").remaining("cost") == 80


def test_what_is_owed_can_be_freed_though_nothing_is_consumed(org):
    hold, filler = org.spend({"cost": 0}), org.reserve({"cost": 100})
    hold.commit({"cost": 30}, overage="charge")
    filler.release()
    org.free({"cost": 30}, request_id="f")
    assert org.remaining("cost") == 100
