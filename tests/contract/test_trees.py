"""Spending in a tree: every ancestor binds, and a refusal says which."""

from budgetstore import (
    BudgetExceededError,
    BudgetOverflowError,
    InvalidInputError,
    InvariantError,
    NotFoundError,
)
from tests.contract.helpers import GRANT, MAX, expect, nothing_written, raises, used


def test_a_nodes_counters_include_its_subtree(org):
    team = org.child("team")
    key, sibling = team.child("key"), org.child("sibling")
    key.consume({"cost": 1})
    team.reserve({"cost": 2})
    sibling.consume({"cost": 4})
    assert [used(each) for each in (key, team, sibling, org)] == [(1, 0), (1, 2), (4, 0), (5, 2)]


def test_siblings_compete_for_their_parents_room(org):
    a, b = (org.child(name, limits={"cost": 80}) for name in "ab")
    a.reserve({"cost": 70})
    with raises(BudgetExceededError, scope="org", remaining=30):
        b.reserve({"cost": 40})
    assert [used(each) for each in (org, a, b)] == [(0, 70), (0, 70), (0, 0)]
    assert [each.remaining("cost") for each in (org, a, b)] == [30, 10, 30]
    assert b.consume({"cost": 30})


def test_a_refusal_is_journaled_with_every_figure_and_a_snapshot_agrees(store):
    team = store.create_budget("org").child("team", limits={"cost": 100})
    team.consume({"cost": 20})
    team.reserve({"cost": 75})
    key = team.child("key")
    figures = {"limit": 100, "consumed": 20, "reserved": 75, "remaining": 5, "resets_at": None}
    for admit in (key.consume, key.reserve, key.spend):
        with raises(
            BudgetExceededError, scope="org/team", resource="cost", requested=10, **figures
        ):
            admit({"cost": 10})
        expect(store.events()[-1].denial, scope="org/team", **figures)
    expect(team.snapshot().resources["cost"], **figures)
    assert len(store.events(allowed=False)) == 3


def test_the_first_refusal_is_from_the_root_down_and_then_by_name(store):
    root = store.create_budget("root", limits={"y": 1, "z": 1})
    leaf = root.child("leaf", limits={"a": 0, "y": 0})
    with raises(BudgetExceededError, scope="root", resource="y", remaining=1):
        leaf.consume({"z": 2, "y": 2, "a": 2})
    with raises(BudgetExceededError, scope="root/leaf", resource="a"):
        leaf.consume({"z": 1, "y": 1, "a": 1})
    assert used(root, "z") == (0, 0)


def test_a_resource_with_no_limit_is_unlimited_but_tracked(org):
    org.consume({"tokens": MAX})
    expect(org.snapshot().resources["tokens"], limit=None, consumed=MAX, remaining=None)
    assert org.remaining("tokens") is org.remaining("never used") is None


def test_duplicate_entries_are_added_before_the_check(org):
    with raises(BudgetExceededError, requested=101):
        org.consume([("cost", 100), ("cost", 1)])
    org.consume(("cost", n) for n in (60, 40))
    assert used(org) == (100, 0)


def test_a_consume_or_reserve_of_zeros_always_passes_and_makes_no_resource_observed(store):
    budget = store.create_budget("spent", limits={"cost": 0}, timeout=0)
    budget.cancel()
    with nothing_written(store):
        assert budget.consume({"cost": 0, "tokens": 0})
        assert budget.consume({})
    with budget.reserve({"cost": 0, "tokens": 0}), budget.reserve({}) as hold:
        hold.commit({})
    assert [*budget.snapshot().resources] == ["cost"]


def test_a_counter_overflows_ahead_of_its_limit(store, org):
    org.consume({"cost": 1})
    with nothing_written(store), raises(BudgetOverflowError, field="cost"):
        org.consume({"cost": MAX})


def test_an_earlier_refusal_outranks_a_later_overflow(org):
    org.consume({"tokens": 1})
    with raises(BudgetExceededError, resource="cost"):
        org.consume({"cost": 101, "tokens": MAX})


def test_a_snapshot_lists_the_lineages_limits_and_the_subtrees_use(org):
    team = org.child("team", limits={"tokens": 9})
    team.child("key", limits={"below": 1}).reserve({"calls": 1}).release()
    org.consume({"above": 1, "cost": 30})
    with raises(BudgetExceededError):
        team.consume({"refused": 1, "tokens": 10})
    snapshot = team.snapshot()
    expect(snapshot, path="org/team", cancelled=False, deadline=None)
    assert [*snapshot.resources] == ["calls", "cost", "tokens"]
    expect(snapshot.resources["cost"], limit=None, consumed=0, remaining=70)
    expect(snapshot.resources["tokens"], limit=9, remaining=9)


def test_also_caps_a_person_across_teams(store, org):
    a, b = org.child("a"), org.child("b")
    person = store.create_budget("people").child("ann", limits={"cost": 50})
    a.consume({"cost": 30}, also=[person])
    with raises(BudgetExceededError, scope="people/ann", remaining=20):
        b.reserve({"cost": 30}, also=[person])
    assert [used(each) for each in (org, b, person)] == [(30, 0), (0, 0), (30, 0)]


def test_also_charges_a_shared_ancestor_once(org):
    a, b = org.child("a"), org.child("b")
    a.consume({"cost": 100}, also=[b, a, org, b])
    assert used(org) == used(a) == used(b) == (100, 0)


def test_every_later_step_reaches_the_budgets_named_by_also(store, open_store, org):
    person = store.create_budget("ann", limits={"cost": 20})
    hold = open_store().attach(org.reserve({"cost": 10}, also=[person]).id)
    hold.grow({"cost": 5})
    assert used(person) == (0, 15)
    hold.commit({"cost": 25}, overage="charge")
    org.reserve({"tokens": 1}, also=[person], ttl=0)
    store.reap_expired()
    store.correct(hold.id, {"cost": 18}, event_id="fix", reason="refund")
    assert used(org) == used(person) == (18, 0)
    assert used(person, "tokens") == (0, 0)
    expect(store.hold(hold.id), budget="org", also=("ann",))


def test_grow_admits_more_or_leaves_the_hold_as_it_was(store, org):
    with org.spend({}) as hold:
        hold.grow({"cost": 60})
        assert [hold.grow({"tokens": 1}, event_id="g").replayed for _ in "ab"] == [False, True]
        for _ in ("first", "replayed"):
            with raises(BudgetExceededError, requested=41, reserved=60):
                hold.grow({"cost": 41, "tokens": 1}, event_id="refused")
        hold.grow({"cost": 40})
    assert store.hold(hold.id).realized == {"cost": 100, "tokens": 1}
    for cannot_grow in (hold, store.spend(GRANT, "r")):
        with raises(InvariantError):
            cannot_grow.grow({"cost": 1})


def test_the_stores_steps_take_mappings_on_a_trees_hold(store, org):
    hold_id = org.reserve({"cost": 10, "tokens": 5}).id
    store.release(hold_id, {"tokens": 5}, event_id="some")
    assert store.hold(hold_id).remaining == {"cost": 10, "tokens": 0}
    store.capture(hold_id)
    with raises(InvariantError):
        store.reconcile(hold_id, {"typo": 1})
    store.reconcile(hold_id, {"cost": 4}, exposed={"cost": 10})
    assert (used(org), used(org, "tokens")) == ((4, 0), (0, 0))


def test_an_unknown_path_is_not_found_and_never_unlimited(store, org):
    with nothing_written(store):
        for path in ("ogr", "org/tema", "Org"):
            lost = store.budget(path)
            for call, *arguments in [
                (lost.consume, {"cost": 1}),
                (lost.consume, {}),
                (lost.reserve, {}),
                (lost.remaining, "cost"),
                (lost.history, "cost"),
                (lost.child, "new"),
                (lost.set_limits, {}),
                (lost.snapshot,),
                (lost.children,),
                (lost.cancel,),
                (lambda each: each.top_up("cost", 1, request_id="r"), lost),
                (lambda each: org.consume({"cost": 1}, also=[each]), lost),
                (lambda each: store.authorize(GRANT, "r", budget=each), lost),
                (lambda each: store.events(budget=each), lost),
            ]:
                with raises(NotFoundError, kind="budget", name=path):
                    call(*arguments)


def test_also_cannot_multiply_the_size_limits(org):
    others = [f"{tree}/" + "/".join("x" * 100) for tree in "ab"]
    with raises(InvalidInputError, argument="also"):
        org.consume({f"r{number}": 1 for number in range(1000)}, also=others)
