"""Actors and reasons may name the customer, wherever they were recorded."""

from io import StringIO

import pytest

from budgetstore import Allowance, BudgetStore, Limit
from tests.erasing.person import CHILD, LONG, MARK, ROOT, live, traces
from tests.operations.history import exported


@pytest.fixture
def no_traces(budget_url):
    def check(*paths):
        with BudgetStore(budget_url) as plain:
            assert traces(plain, *paths) == []

    return check


@pytest.mark.parametrize("path", [ROOT, CHILD], ids=["root", "child"])
def test_they_go_with_the_rest(store, clock, path, no_traces):
    store.define_plan("seat", {"cost": 20})
    store.create_budget("org", limits={"cost": [10_000, Limit(900, per="month")]})
    store.create_budget("other", limits={"cost": 50})
    theirs = store.acting(f"{MARK}@example.com", f"{MARK} asked")
    person = theirs.budget(live(store, clock, path).path)
    person.credit("tokens", 9, request_id="pack")
    person.consume({"cost": 1, "tokens": 9}, also=["other"])
    person.suspend()
    store.budget(path).erase(request_id="ticket")
    no_traces(path)


@pytest.mark.parametrize("name", [MARK, f"{LONG}/{LONG}"], ids=["short", "long"])
def test_they_go_from_other_budgets_events_even_after_a_prune(store, clock, name, no_traces):
    limits = {"cost": [Allowance(100, per="month"), Limit(100, alert_at=(10,))]}
    person = store.create_budget("org", limits=limits).child("team")
    for each in name.split("/"):
        person = person.child(each)
    store.create_budget("project", limits=limits)
    theirs = store.acting(f"{MARK}@example.com", f"{MARK} asked")
    for own, also in ((person.path, "project"), ("project", person.path)):
        charge = theirs.budget(own).consume({"cost": 30}, also=[also])
        theirs.correct(charge.hold_id, {"cost": 20}, event_id=f"refund-{len(own)}")
    store.acting("ann", "a gift").budget("org").credit("cost", 5, request_id="gift")
    clock.advance(60)
    store.prune(clock())

    def theirs_too():
        return [each for each in store.events() if each.budget in ("org", "project")]

    before = theirs_too()
    assert {(each.budget, each.kind) for each in before if MARK in (each.actor or "")} == {
        (budget, kind) for budget in ("org", "project") for kind in ("threshold", "balance")
    }

    store.budget("org/team").erase(request_id="ticket")

    no_traces()
    assert [each.event_id for each in theirs_too()] == [each.event_id for each in before]
    assert {(each.actor, each.reason) for each in theirs_too()} == {(None, None), ("ann", "a gift")}
    assert store.budget("org").balance("cost").available == 65


@pytest.mark.parametrize(("actor", "kept"), [("ann", "ann"), (f"{MARK.title()}@example.com", None)])
def test_the_erasure_keeps_its_actor_unless_that_has_the_name(store, no_traces, actor, kept):
    store.create_budget(MARK)
    store.acting(actor, f"{MARK} asked").budget(MARK).erase(request_id="ticket")
    [erased] = store.events(kind="budget_erased")
    assert (erased.actor, erased.reason) == (kept, None)
    no_traces(MARK)


def test_export_import_and_prune_remove_neither(store, clock, new_url):
    ann = store.acting("ann", "ticket 7")
    ann.define_plan("pro", {"cost": Allowance(100, per="month")})
    bob = ann.create_budget("acme", plan="pro").child("bob")
    ann.correct(bob.consume({"cost": 9}).hold_id, {"cost": 1}, event_id="refund")
    ann.budget("acme").credit("cost", 5, request_id="pack")
    clock.advance(60)
    store.prune(clock())
    with BudgetStore(new_url(), clock=clock) as copy:
        copy.import_from(StringIO(exported(store)))
        assert copy.verify().problems == []
        assert copy.events() == store.events()
        assert {(each.actor, each.reason) for each in (*copy.events(), *copy.plans())} == {
            ("ann", "ticket 7")
        }
        assert [each.kind for each in copy.events(request_id="pack")] == ["credit"]
