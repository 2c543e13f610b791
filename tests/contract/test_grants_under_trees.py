"""A grant's hold counts as `cost` and `invocations` on the budget that it is put under."""

from budgetstore import Grant
from tests.contract.helpers import GRANT, authorized, captured, expect, usage, used


def test_every_step_moves_the_whole_lineage(store, org):
    steps = {
        "capture": store.capture,
        "some": lambda hold: store.release(hold, 4, event_id=f"{hold} some"),
        "rest": lambda hold: store.release(hold, 6, event_id=f"{hold} rest"),
        "reverse": store.reverse,
        "cancel": store.cancel_before_dispatch,
        "reconcile": lambda hold: store.reconcile(hold, 3),
        "refund": lambda hold: store.correct(hold, 1, event_id=hold, reason="refund"),
    }
    for path, cost, invocations in [
        ("some", (0, 6), (0, 1)),
        ("some rest", (0, 0), (1, 0)),
        ("reverse", (0, 0), (0, 0)),
        ("capture", (0, 10), (1, 0)),
        ("capture cancel", (0, 0), (0, 0)),
        ("capture reconcile", (3, 0), (1, 0)),
        ("capture reconcile refund", (1, 0), (1, 0)),
    ]:
        parent = org.child(path)
        hold_id = authorized(store, path, exposure=10, budget=parent.child("key"))
        for step in path.split():
            steps[step](hold_id)
        assert (used(parent), used(parent, "invocations")) == (cost, invocations), path


def test_the_tree_refuses_as_a_result_and_nothing_moves(store):
    org = store.create_budget("org", limits={"cost": 60, "invocations": 2})
    captured(store, "a", budget=org)
    expect(store.authorize(GRANT, "b", budget=org).denial, scope="org", resource="cost")
    captured(store, "c", exposure=0, budget="org")
    other = store.authorize(Grant("other"), "d", exposure=0, budget=org)
    expect(other.denial, scope="org", resource="invocations", consumed=2)
    assert (usage(store), usage(store, Grant("other"))) == ((2, 50, 0), None)


def test_the_grants_own_caps_refuse_first(store, org):
    assert store.authorize(GRANT, "r", exposure=101, budget=org).denial.scope == "api"
    assert used(org) == (0, 0)


def test_a_handle_that_knows_only_the_hold_id_settles_both(store, open_store, org):
    org.consume({"cost": 80})
    hold_id = authorized(store, exposure=10, budget=org)
    open_store().attach(hold_id).commit(30, overage="charge")
    assert (usage(store), used(org)) == ((1, 0, 20), (100, 0))
    expect(store.hold(hold_id), budget="org", unaccounted=10)
