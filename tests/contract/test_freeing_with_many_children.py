"""A budget with many children adds them up once, and then follows only its own events."""

import random
from contextlib import suppress

import pytest

from budgetstore import Consume, Free, Grant, InvariantError, ReservationExceededError
from budgetstore.storage.sums import answering, parent_usage
from tests.contract.helpers import DAY, blocking_only, used
from tests.support.variants import slow


@pytest.fixture(autouse=True)
def full_sums(monkeypatch):
    """Any child at all counts as many. Lists the intent of each transaction that added them up."""
    monkeypatch.setattr(answering, "MOST_CHILDREN_UNDER_LOCK", 0)
    intents, read = [], parent_usage.OwnEvents.read

    def noted(events):
        intents.append(events._tx.intent.name)
        return read(events)

    monkeypatch.setattr(parent_usage.OwnEvents, "read", noted)
    return intents


def own_use_of(budget, resource="cost"):
    """As `free` has it, by the error for too much."""
    with pytest.raises(InvariantError) as caught:
        budget.free({resource: 10**9}, request_id="too much")
    return int(str(caught.value).partition("itself has ")[2].split()[0])


def test_children_are_added_up_once_and_outside_the_lock(store, open_store, org, full_sums):
    team = org.child("team")
    for n in range(3):
        team.consume({"cost": 10})
        charge = org.consume({"cost": 5})
        open_store().budget("org").free({"cost": 4}, request_id=str(n))
    store.correct(charge.hold_id, {"cost": 0}, event_id="refund", reason="asked")
    assert (used(org), own_use_of(org), full_sums) == ((30, 0), 0, ["SNAPSHOT"])


def test_a_long_way_behind_is_caught_up_outside_the_lock(org, full_sums, monkeypatch):
    monkeypatch.setattr(answering, "_UNDER_LOCK", (1, 2))
    team = org.child("team")
    assert own_use_of(org) == 0
    for spender, expected in ((team, 0), (org, 3)):
        for _ in range(3):
            spender.consume({"cost": 1})
        assert (own_use_of(org), full_sums) == (expected, ["SNAPSHOT"])


def test_calls_that_were_pruned_meanwhile_still_count(store, org, clock):
    org.child("team")
    org.consume({"cost": 5})
    org.free({"cost": 1}, request_id="f")
    assert own_use_of(org) == 4
    org.consume({"cost": 7})
    clock.advance(DAY)
    store.prune(clock())
    assert own_use_of(org) == 11


def test_an_idle_tree_is_added_up_once_though_later_calls_were_pruned(store, org, clock, full_sums):
    org.child("team")
    store.create_budget("other").consume({"cost": 1})
    clock.advance(DAY)
    store.prune(clock())
    assert (own_use_of(org), own_use_of(org), full_sums) == (0, 0, ["SNAPSHOT"])


def test_a_new_budget_has_nothing_of_an_erased_one_with_its_name(store, org):
    team, other = org.child("team"), org.child("other")
    team.child("user")
    team.consume({"cost": 5})
    other.consume({"cost": 1})
    assert own_use_of(team) == 5
    team.erase(request_id="gone")
    org.child("team").child("user").consume({"cost": 9})
    assert own_use_of(team) == 0


@blocking_only
def test_what_was_rolled_back_does_not_count(store, org):
    org.child("team").consume({"cost": 50})
    with suppress(ZeroDivisionError), store.engine.begin() as connection:
        joined = store.using(connection).budget("org")
        joined.consume({"cost": 7})
        joined.free({"cost": 1}, request_id="f")
        raise ZeroDivisionError
    org.consume({"cost": 2})
    assert own_use_of(org) == 2


def test_a_call_that_names_two_children_takes_nothing_from_the_parents_own_use(open_store, org):
    first, second = org.child("first"), org.child("second")
    org.consume({"cost": 30})
    first.consume({"cost": 20}, also=[second])
    org.free({"cost": 1}, request_id="f")
    assert own_use_of(org) == 29
    first.free({"cost": 20}, request_id="g", also=[second])
    assert own_use_of(open_store().budget("org")) == 29


def test_a_free_sees_the_rest_of_its_batch(store, open_store, org):
    team = org.child("team")
    batch = [Consume(org, {"cost": 9}), Consume(team, {"cost": 20})]
    batch += [Free(org, {"cost": 4}, request_id="f"), Consume(org, {"cost": 1})]
    assert all(store.apply(batch))
    assert own_use_of(org) == own_use_of(open_store().budget("org")) == 6


@blocking_only
@pytest.mark.parametrize(
    "path", ["org/team", *map(slow, ["org", "org/" + "/".join(["x" * 200] * 3)])], ids=len
)
def test_it_agrees_with_the_counters_whatever_happens(store, open_store, path, full_sums):
    rng, holds, grant = random.Random(len(path)), [], Grant("api")
    child, grandchild = f"{path}/a", f"{path}/a/b"
    budget = store.create_budget("org", limits={"cost": 10**6})
    for name in grandchild.split("/")[1:]:
        budget = budget.child(name)
    store.create_budget("other")
    payers = [[path], [path], [child], [grandchild], ["other", path], [path, child], ["org"]]

    def step(n):
        first, *also = rng.choice(payers)
        budget, cost = store.budget(first), rng.randint(1, 20)
        match rng.choice(["spend", "spend", "grant", "free", "free", "refund"]):
            case "spend":
                holds.append(hold := budget.spend({"cost": 10}, also=also))
                hold.commit({"cost": cost})
            case "grant":
                store.spend(grant, n, exposure=10, budget=budget).commit(cost)
            case "free":
                budget.free({"cost": cost}, request_id=n, also=also)
            case "refund" if holds:
                store.correct(rng.choice(holds).id, {"cost": cost // 4}, event_id=n, reason="r")

    def in_use(path):
        found = store.budget(path).snapshot().resources["cost"]
        return found.consumed, found.owed

    def expected():
        return sum(max(0, a - b) for a, b in zip(in_use(path), in_use(child), strict=True))

    for n in range(120):
        with suppress(InvariantError, ReservationExceededError):
            step(str(n))
        if n % 4 == 0:
            handle = store if n % 12 else open_store()
            assert own_use_of(handle.budget(path)) == expected(), n
    assert store.events(kind="free_undone")
    assert len(full_sums) < 12
