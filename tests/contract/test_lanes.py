"""The invocation lane and the monetary lane of every kind of event."""

from budgetstore import Grant, Limit
from tests.contract.helpers import GRANT, authorized, captured

AUTHORIZE = "authorize absent>authorized none>exposed"
CAPTURE = "capture authorized>captured exposed>exposed"
RECONCILE = "reconcile captured>captured exposed>reconciled"


def lanes(store, **filters):
    return [
        f"{e.kind} {e.invocation_state_before}>{e.invocation_state_after} "
        f"{e.monetary_state_before}>{e.monetary_state_after}"
        for e in store.events(**filters)
    ]


def test_a_settled_hold(store, clock):
    hold_id = captured(store)
    store.mark_reserved(hold_id, clock())
    store.reconcile(hold_id, 0)
    store.correct(hold_id, 0, event_id="fix", reason="refund")
    assert lanes(store) == [
        AUTHORIZE,
        CAPTURE,
        "mark_reserved captured>captured exposed>exposed",
        RECONCILE,
        "correction captured>captured reconciled>reconciled",
    ]


def test_holds_that_are_given_back(store):
    released = authorized(store, "released")
    store.release(released, 20, event_id="some")
    store.release(released, 30, event_id="rest")
    store.reverse(authorized(store, "reversed"))
    store.cancel_before_dispatch(captured(store, "cancelled"))
    assert [line for line in lanes(store) if line not in (AUTHORIZE, CAPTURE)] == [
        "release authorized>authorized exposed>exposed",
        "release authorized>authorized exposed>released",
        "reverse authorized>reversed exposed>reversed",
        "cancel_before_dispatch captured>reversed exposed>reversed",
    ]


def test_the_monetary_lane_of_a_hold_of_zero_never_moves(store):
    store.release(authorized(store, "released", exposure=0), 0, event_id="all")
    store.reverse(authorized(store, "reversed", exposure=0))
    store.cancel_before_dispatch(captured(store, "cancelled", exposure=0))
    assert {line.split()[2] for line in lanes(store)} == {"none>none"}


def test_a_refusal(store):
    store.authorize(GRANT, "r", exposure=51)
    store.authorize(Grant("none", max_invocations=0), "r")
    assert lanes(store) == ["authorize absent>denied none>none"] * 2


def test_a_tree_uses_the_same_table(store, org):
    org.consume({"cost": 1})
    with org.reserve({"cost": 1}) as hold:
        hold.grow({"cost": 1})
        hold.commit({"cost": 1})
    org.reserve({"cost": 1}).release()
    assert lanes(store)[1:] == [
        "consume absent>captured none>reconciled",
        AUTHORIZE,
        "grow authorized>authorized exposed>exposed",
        CAPTURE,
        RECONCILE,
        AUTHORIZE,
        "release authorized>authorized exposed>released",
    ]


def test_events_with_no_hold_stay_absent(store, org):
    org.set_limits({"cost": Limit(1, alert_at=[100])})
    org.consume({"cost": 1})
    org.top_up("cost", 1, request_id="t")
    org.cancel()
    kinds = "budget_created limits_set threshold top_up threshold_armed budget_cancelled"
    assert [line for line in lanes(store) if not line.startswith("consume")] == [
        f"{kind} absent>absent none>none" for kind in kinds.split()
    ]
