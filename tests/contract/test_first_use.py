import pytest

from budgetstore import (
    BudgetCancelledError,
    BudgetExceededError,
    Consume,
    Limit,
    NotFoundError,
)
from tests.contract.helpers import GRANT, expect, kinds, nothing_written, raises, used


@pytest.fixture
def acme(store):
    store.define_plan("seat", {"cost": Limit(100, per="month")})
    store.define_plan("team", {"cost": 1_000}, each_child="seat")
    return store.create_budget("acme", plan="team")


def names(budget):
    return [child.name for child in budget.children()]


def test_a_child_is_made_by_its_first_admission(store, acme):
    ann = store.budget("acme/ann")
    with ann.spend({"cost": 60}) as hold:
        hold.commit({"cost": 40})
    assert (names(acme), ann.remaining("cost"), used(acme)) == (["ann"], 60, (40, 0))
    assert kinds(store, budget=ann) == ["budget_created", "authorize", "capture", "reconcile"]


def test_reads_answer_as_if_it_existed(store, acme):
    ann = store.budget("acme/ann")
    with nothing_written(store):
        assert (ann.remaining("cost"), used(ann), ann.snapshot().plan) == (100, (0, 0), "seat")
        assert ann.children() == ann.history("cost") == store.holds(budget=ann) == []
        assert ann.limits() == {}
    assert names(acme) == []


def test_a_revised_default_reaches_old_and_new_children(store, acme):
    store.budget("acme/p").consume({"cost": 100})
    store.define_plan("seat", {"cost": Limit(200, per="month")})
    assert [store.budget(f"acme/{name}").remaining("cost") for name in ("p", "new")] == [100, 200]


def test_a_refusal_is_journaled_and_makes_no_child(store, acme):
    ann = store.budget("acme/ann")
    with raises(BudgetExceededError, scope="acme/ann", limit=100):
        ann.consume({"cost": 101})
    acme.consume({"cost": 990})
    assert not store.authorize(GRANT, "r", budget=ann)
    assert (names(acme), kinds(store, budget=ann)) == ([], ["consume", "authorize"])


def test_neither_an_error_nor_a_call_that_does_nothing_makes_a_child(store, acme):
    ann = store.budget("acme/ann")
    with nothing_written(store):
        ann.consume({"cost": 0})
        ann.resume()
        with raises(NotFoundError, name="nobody"):
            ann.consume({"cost": 1}, also=["nobody"])
        with raises(NotFoundError, name="acme/ann/bot"):
            store.budget("acme/ann/bot").consume({"cost": 1})
    acme.cancel()
    with raises(BudgetCancelledError):
        ann.consume({"cost": 1})
    assert names(acme) == []


def test_in_a_batch_only_the_admitted_are_made(store, acme):
    asked = [("ann", 101), ("bob", 60), ("bob", 60), ("cy", 101), ("ann", 100)]
    results = store.apply([Consume(f"acme/{name}", {"cost": n}) for name, n in asked])
    assert [*map(bool, results)] == [False, True, False, False, True]
    journaled = [(each.commit_index, each.event_id) for each in store.events(kind="consume")]
    assert [(each.commit_index, each.event_id) for each in results] == journaled
    assert names(acme) == ["ann", "bob"]


def test_a_change_to_a_child_makes_it(store, acme):
    store.budget("acme/ann").top_up("cost", 5, request_id="boost")
    store.budget("acme/bob").suspend()
    store.budget("acme/cy").child("bot")
    assert (names(acme), store.budget("acme/ann").remaining("cost")) == (["ann", "bob", "cy"], 105)


def test_a_child_made_by_hand_has_the_default_unless_it_names_a_plan(store, acme):
    assert acme.child("ann").snapshot().plan == "seat"
    assert acme.child("ops", plan="team").snapshot().plan == "team"


def test_whole_lineages_and_budgets_in_also_are_made(store, acme):
    store.create_budget("orgs", each_child="team", tz="Asia/Tokyo")
    store.budget("orgs/x/ann").consume({"cost": 7}, also=["acme/ann"])
    expect(store.budget("orgs/x").snapshot(), plan="team", each_child="seat")
    expect(store.budget("orgs/x/ann").snapshot(), plan="seat", tz="Asia/Tokyo")
    assert (names(store.budget("orgs/x")), used(store.budget("acme/ann"))) == (["ann"], (7, 0))


def test_a_survey_shows_every_member_as_it_is_about_to_be(store, acme):
    store.apply([Consume(f"acme/{n}", {"cost": n}) for n in (1, 2, 3)])
    store.define_plan("seat", {"cost": Limit(50, per="day")})
    with nothing_written(store):
        left = [each.resources["cost"].remaining for each in store.snapshots()]
        assert left == [994, 49, 48, 47]
        assert [each.plan for each in store.snapshots(budget="acme/new")] == ["seat"]


def test_the_default_follows_the_parent_and_a_child_keeps_its_plan(store, acme):
    store.budget("acme/ann").consume({"cost": 1})
    store.define_plan("team", {}, each_child="team")
    assert [store.budget(f"acme/{n}").snapshot().plan for n in ("ann", "b/c")] == ["seat", "team"]
    acme.set_plan(None)
    with raises(NotFoundError, name="acme/bob"):
        store.budget("acme/bob").remaining("cost")
