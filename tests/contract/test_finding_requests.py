"""Finding a call, a refusal or a credit by its request id."""

from contextlib import suppress

import pytest

from budgetstore import (
    Allowance,
    BudgetExceededError,
    Consume,
    CreateBudget,
    Grant,
    InvalidInputError,
    NotFoundError,
)
from budgetstore.storage.queries import request_ids
from tests.contract.helpers import GRANT, kinds, raises


@pytest.fixture(params=["by the request's index", "by the budget's"], autouse=True)
def either_index(request, monkeypatch):
    if request.param == "by the budget's":
        monkeypatch.setattr(request_ids, "is_best_index", lambda *_: False)


def budgets(found):
    return [each.budget for each in found]


def test_every_refusal_and_attempt_is_found(store, org):
    ann = org.child("ann")
    with suppress(BudgetExceededError):
        ann.reserve({"cost": 101}, request_id="r")
    ann.reserve({"cost": 5}, request_id="r").release()
    ann.consume({"cost": 1}, request_id="other")
    hold = ann.spend({"cost": 5}, request_id="r")
    hold.commit({"cost": 4})
    store.correct(hold.id, {"cost": 3}, event_id="refund", reason="slow")

    assert [each.disposition for each in org.holds(request_id="r")] == ["released", "reconciled"]
    events = org.events(request_id="r")
    assert [each.kind for each in events] == [
        *("authorize", "authorize", "release"),
        *("authorize", "capture", "reconcile", "correction"),
    ]
    assert events == store.events(request_id="r") == ann.events(request_id="r")
    assert store.events(request_id="r", allowed=False) == events[:1]
    assert org.events(request_id="r", after=events[1].commit_index, limit=2) == events[2:4]
    assert org.events(request_id="r", newest_first=True, limit=2) == events[:-3:-1]
    assert [each.hold_id for each in store.holds(request_id="r", disposition="reconciled")] == [
        hold.id
    ]


def test_a_subtree_sees_its_own_calls_and_those_that_named_it(store, org):
    team, lookalike = org.child("team"), org.child("team-2")
    ann, other = team.child("ann"), store.create_budget("other")
    for budget in (org, ann, lookalike, other):
        budget.consume({"cost": 1}, request_id="r")
    other.child("guest").consume({"cost": 1}, request_id="r", also=[ann])
    with suppress(BudgetExceededError):
        lookalike.child("refused").consume({"cost": 999}, request_id="r")
    store.spend(Grant("search"), "r", exposure=1, budget=team)
    store.spend(GRANT, "r")

    seen = ["org/team/ann", "other/guest", "org/team"]
    assert budgets(team.holds(request_id="r")) == seen
    assert budgets(team.events(request_id="r")) == [*seen, "org/team"]
    assert budgets(other.holds(request_id="r")) == ["other", "other/guest"]
    assert len(store.holds(request_id="r")) == 7
    assert budgets(store.holds(request_id="r", grant=GRANT)) == [None]
    assert kinds(store, request_id="r", capability_id="search") == ["authorize", "capture"]


def test_only_the_whole_id_matches(store, org):
    names = [
        "a",
        "a:org",
        "a:",
        ":a",
        "A",
        "a%",
        "a_",
        "ab",
        "a#2",
        "é",
        "a:api:0",
        "/a",
        "x" * 255,
    ]
    for name in names:
        org.consume({"cost": 1}, request_id=name)
        org.top_up("cost", 1, request_id=name)
        store.authorize(GRANT, name, exposure=101)
    for name in names:
        assert [each.request_id for each in store.holds(request_id=name)] == [name]
        found = [(each.kind, each.request_id) for each in store.events(request_id=name)]
        assert found == [("consume", name), ("top_up", name), ("authorize", name)]


def test_credits_top_ups_and_their_revokes_are_found(store):
    org = store.create_budget("org")
    for name in ("ann", "bob"):
        member = org.child(name, limits={"cost": Allowance(0), "bytes": 100})
        member.credit("cost", 5, request_id="order")
        member.top_up("bytes", 5, request_id="order")
        member.credit("cost", 5, request_id="another")
        member.consume({"bytes": 9})
        member.free({"bytes": 1}, request_id="order")
    member.revoke("order")
    assert kinds(store, request_id="order", budget="org/ann") == ["credit", "top_up", "free"]
    assert budgets(store.events(request_id="order", kind="revoke")) == ["org/bob"] * 2
    assert len(org.events(request_id="order")) == 8
    assert org.holds(request_id="order") == []


def test_prune_takes_calls_and_leaves_credits_and_erase_takes_both(store, org, clock):
    org.consume({"cost": 1}, request_id="r")
    org.top_up("cost", 1, request_id="r")
    clock.advance(60)
    store.prune(clock())
    assert (org.holds(request_id="r"), kinds(store, request_id="r")) == ([], ["top_up"])
    org.erase(request_id="ticket")
    assert store.events(request_id="r") == []


def test_bad_input(store, org):
    for bad in ("", "a\0", "x" * 256, 7):
        with raises(InvalidInputError, argument="request_id"):
            org.events(request_id=bad)
    with raises(NotFoundError):
        store.budget("nobody").holds(request_id="r")


def test_an_id_that_many_budgets_share_is_found_under_each(store, org):
    names = [f"org/{number}" for number in range(5)]
    store.apply([CreateBudget(name) for name in names])
    store.apply([Consume(name, {"cost": 1}, request_id="signup") for name in names])
    assert budgets(store.events(budget="org/3", request_id="signup")) == ["org/3"]
    assert budgets(org.holds(request_id="signup", limit=4)) == names[:4]
