"""However many expired holds are in the way, they cause no refusal."""

import pytest

from budgetstore import BudgetExceededError, BusyError, Consume, Extend, Reserve, Spend
from budgetstore.rules.holds import reaping
from tests.contract.helpers import blocking_only, raises, used

MANY = 23


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(reaping, "MOST_CLOSED", 2)


def abandon(store, *paths, how=Reserve, ttl=0, also=()):
    assert all(store.apply([how(path, {"cost": 1}, ttl=ttl, also=also) for path in paths]))


def test_a_request_that_needs_all_their_room_is_admitted(store, org):
    abandon(store, *[org.child("team")] * MANY)
    assert org.consume({"cost": 100})


def test_holds_from_other_trees_are_closed_too(store, org):
    abandon(store, *(store.create_budget(str(n)) for n in range(MANY)), also=[org])
    assert org.consume({"cost": 100})


def test_a_batch_is_admitted_and_applied_once(store, org):
    abandon(store, *[org] * MANY)
    assert all(store.apply([Consume(org, {"cost": 25})] * 4))
    assert used(org) == (100, 0)


def test_a_hold_that_grows_is_spared(store, org):
    hold = org.reserve({"cost": 1}, ttl=0)
    abandon(store, *[org] * MANY)
    assert hold.grow({"cost": 99})


def test_holds_that_the_batch_itself_extends_are_spared(store, org):
    holds = [org.reserve({"cost": 1}, ttl=0) for _ in range(5)]
    abandon(store, *[org] * MANY)
    extending = [Extend(hold.id, 600) for hold in holds]
    *extended, too_much, enough = store.apply(
        [*extending, Consume(org, {"cost": 96}), Consume(org, {"cost": 95})]
    )
    assert [bool(each) for each in (too_much, enough)] == [False, True]
    assert not any(isinstance(each, Exception) for each in extended)
    assert used(org) == (95, 5)


def test_a_refusal_comes_only_once_they_are_all_closed(store, org):
    abandon(store, *[org] * MANY, how=Spend)
    with raises(BudgetExceededError, consumed=MANY, reserved=0):
        org.consume({"cost": 100})


def test_holds_about_to_expire_neither_hide_the_expired_nor_delay_a_refusal(store, org, clock):
    clock.advance(0.25)
    abandon(store, *[org.child("a")] * 5, ttl=0.5)
    abandon(store, *[org.child("b")] * 5)
    with raises(BudgetExceededError, reserved=5):
        org.consume({"cost": 96})


def test_a_call_that_runs_out_of_time_is_busy_and_its_work_is_kept(store, open_store, org):
    abandon(store, *[org] * MANY)
    hurried, left = open_store(lock_timeout=0).budget("org"), MANY
    while left > 2:
        with raises(BusyError, "expired holds"):
            hurried.consume({"cost": 100})
        assert used(org)[1] < left
        left = used(org)[1]
    assert hurried.consume({"cost": 100})


@blocking_only
def test_a_joined_call_closes_them_in_its_own_transaction(store, org):
    abandon(store, *[org] * MANY)
    with store.engine.begin() as connection:
        assert store.using(connection).budget("org").consume({"cost": 100})
    assert used(org) == (100, 0)
