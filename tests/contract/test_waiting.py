"""`wait=`: a call tries again while only open holds are in its way."""

from datetime import timedelta
from threading import Thread

import pytest

from budgetstore import (
    BudgetExceededError,
    BudgetStore,
    BudgetSuspendedError,
    Concurrent,
    Grant,
    InvalidInputError,
)
from budgetstore.api import waiting
from tests.support.waiting import PATIENCE


@pytest.fixture
def elsewhere(budget_url, clock):
    with BudgetStore(budget_url, clock=clock) as store:
        yield store


@pytest.fixture
def meanwhile(monkeypatch):
    """Have another worker act while the caller is between its third and fourth tries."""

    def arrange(act):
        pauses_until = waiting.pauses_until

        def pauses(deadline):
            for tries, pause in enumerate(pauses_until(deadline)):
                if tries == 3:
                    worker = Thread(target=act)
                    worker.start()
                    worker.join()
                assert tries <= 3, "the call went on waiting"
                yield pause

        monkeypatch.setattr(waiting, "pauses_until", pauses)

    return arrange


def refusals(store):
    return [event.denial.reason for event in store.events() if not event.allowed]


@pytest.mark.parametrize("how", ["spend", "reserve"])
def test_a_call_gets_the_room_that_a_hold_gives_back(store, elsewhere, meanwhile, how):
    jobs = store.create_budget("jobs", limits={"runs": Concurrent(1)})
    meanwhile(elsewhere.budget("jobs").spend({"runs": 1}).commit_all)

    hold = getattr(jobs, how)({"runs": 1}, request_id="second", wait=PATIENCE)

    assert [each.hold_id for each in store.holds(disposition="open")] == [hold.id]
    assert refusals(store) == []


def test_a_grants_call_waits_too(store, elsewhere, meanwhile):
    grant = Grant("api", max_total_cost=10)
    first = elsewhere.spend(grant, "first", exposure=8)
    meanwhile(lambda: first.commit(2))

    assert store.spend(grant, "second", exposure=8, wait=PATIENCE).commit(8).usage.realized == 10
    assert refusals(store) == []


def test_a_wait_that_ends_journals_one_refusal(store):
    jobs = store.create_budget("jobs", limits={"runs": Concurrent(1)})
    jobs.spend({"runs": 1})

    with pytest.raises(BudgetExceededError, match="open holds have the room"):
        jobs.spend({"runs": 1}, wait=timedelta(milliseconds=60))
    assert refusals(store) == ["in_flight"]


def test_waiting_stops_once_the_room_is_spent(store, elsewhere, meanwhile):
    acme = store.create_budget("acme", limits={"cost": 10})
    meanwhile(elsewhere.budget("acme").spend({"cost": 8}).commit_all)

    with pytest.raises(BudgetExceededError):
        acme.spend({"cost": 8}, wait=PATIENCE)
    assert refusals(store) == ["exhausted"]


def test_waiting_stops_once_the_budget_is_suspended(store, elsewhere, meanwhile):
    acme = store.create_budget("acme", limits={"cost": 10})
    acme.spend({"cost": 8})
    meanwhile(elsewhere.budget("acme").suspend)

    with pytest.raises(BudgetSuspendedError):
        acme.spend({"cost": 8}, wait=PATIENCE)


def test_a_waiter_takes_the_slot_of_a_worker_that_died(store, clock, meanwhile):
    jobs = store.create_budget("jobs", limits={"runs": Concurrent(1)})
    jobs.spend({"runs": 1}, ttl=60)
    meanwhile(lambda: clock.advance(timedelta(seconds=61)))

    jobs.spend({"runs": 1}, wait=PATIENCE)

    assert [hold.reaped for hold in store.holds()] == [True, False]


@pytest.mark.parametrize("wait", [-1, "30", None, True, float("nan")])
def test_a_wait_must_be_a_duration(store, wait):
    acme = store.create_budget("acme")
    with pytest.raises(InvalidInputError, match="wait"):
        acme.spend({"cost": 1}, wait=wait)
    assert store.holds() == []
