"""What may follow an authorize, and what each step moves."""

from datetime import timedelta, timezone

import pytest

from budgetstore import ConflictError, InvariantError, NotFoundError, Usage
from tests.contract.helpers import (
    FREE,
    GRANT,
    authorized,
    captured,
    expect,
    nothing_written,
    raises,
    usage,
    utc,
)

STEPS = {
    "capture": lambda store, hold, id: store.capture(hold, event_id=id),
    "release": lambda store, hold, id: store.release(hold, 50, event_id=id),
    "reverse": lambda store, hold, id: store.reverse(hold, event_id=id),
    "cancel": lambda store, hold, id: store.cancel_before_dispatch(hold, event_id=id),
    "reconcile": lambda store, hold, id: store.reconcile(hold, 20, event_id=id),
    "mark": lambda store, hold, id: store.mark_reserved(hold, utc("2031-01-01"), event_id=id),
}


@pytest.mark.parametrize(
    ("steps", "disposition", "counters", "may_follow"),
    [
        ("mark", "open", (1, 50, 0), "capture release reverse mark"),
        ("capture", "open", (1, 50, 0), "cancel reconcile mark"),
        ("release", "released", (1, 0, 0), ""),
        ("reverse", "reversed", (0, 0, 0), ""),
        ("capture cancel", "reversed", (0, 0, 0), ""),
        ("capture mark reconcile", "reconciled", (1, 0, 20), ""),
    ],
)
def test_each_state_allows_only_its_own_steps(store, steps, disposition, counters, may_follow):
    hold_id = authorized(store)
    for step in steps.split():
        decision = STEPS[step](store, hold_id, step)
    assert decision.usage == store.usage(GRANT) == Usage("api", 0, *counters)
    expect(
        store.hold(hold_id),
        disposition=disposition,
        captured="capture" in steps,
        remaining=counters[1],
        realized=counters[2],
    )
    with nothing_written(store):
        for step in sorted(STEPS.keys() - may_follow.split()):
            with raises(InvariantError, hold_id=hold_id):
                STEPS[step](store, hold_id, "new")


def test_release_gives_back_part_and_closes_only_at_zero(store):
    hold_id = authorized(store)
    store.release(hold_id, 0, event_id="none")
    store.release(hold_id, 20, event_id="some")
    expect(store.hold(hold_id), disposition="open", remaining=30)
    with raises(InvariantError):
        store.release(hold_id, 31, event_id="rest")
    store.release(hold_id, 30, event_id="rest")
    expect(store.hold(hold_id), disposition="released", remaining=0)
    assert usage(store) == (1, 0, 0)


def test_reverse_takes_exactly_the_remainder(store):
    hold_id = authorized(store)
    store.release(hold_id, 20, event_id="some")
    for wrong in (0, 29, 31, 50):
        with raises(InvariantError, "does not match the reverse amount"):
            store.reverse(hold_id, wrong)
    store.reverse(hold_id, 30)
    assert usage(store) == (0, 0, 0)


def test_reconcile_refuses_rather_than_clamps(store):
    hold_id = authorized(store)
    store.release(hold_id, 20, event_id="some")
    with raises(InvariantError, "not captured"):
        store.reconcile(hold_id, 1)
    store.capture(hold_id)
    with nothing_written(store):
        for realized, exposed in [(1, 29), (1, 50), (0, 0), (31, None), (31, 31)]:
            with raises(InvariantError):
                store.reconcile(hold_id, realized, exposed=exposed)
    store.reconcile(hold_id, 30, exposed=30)
    assert usage(store) == (1, 0, 30)


def test_capture_closes_a_hold_with_nothing_remaining(store, clock):
    hold_id = captured(store, grant=FREE)
    expect(store.hold(hold_id), disposition="reconciled", captured=True, closed_at=clock())
    assert store.reconcile(hold_id, 0)
    with raises(InvariantError):
        store.reconcile(hold_id, 1)
    assert usage(store, FREE) == (1, 0, 0)
    store.cancel_before_dispatch(hold_id)
    assert usage(store, FREE) == (0, 0, 0)


def test_mark_reserved_moves_the_deadline_either_way_and_is_journaled(store, clock):
    hold_id = authorized(store)
    soon = clock().astimezone(timezone(timedelta(hours=9))) + timedelta(microseconds=1)
    deadlines = [utc("2031-01-01"), soon, utc("2031-01-01")]
    for until in deadlines:
        assert not store.mark_reserved(hold_id, until).replayed
        assert store.hold(hold_id).reserved_until == until
    assert [e.details["until"] for e in store.events(kind="mark_reserved")] == deadlines


def test_reverse_and_cancel_share_one_default_id(store):
    hold_id = captured(store)
    store.cancel_before_dispatch(hold_id)
    with raises(ConflictError):
        store.reverse(hold_id)


def test_an_unknown_hold_is_not_found_by_any_call(store):
    authorized(store)
    refused = store.authorize(GRANT, "refused", exposure=51).hold_id
    with nothing_written(store):
        for hold_id in ("nonsense", refused, FREE.hold_id("r"), "tree-hold:r:org:0"):
            for step in STEPS.values():
                with raises(NotFoundError, kind="hold", name=hold_id):
                    step(store, hold_id, "new")
            for read in (store.hold, store.attach):
                with raises(NotFoundError, name=hold_id):
                    read(hold_id)


def test_a_release_leaves_the_resources_that_it_does_not_name(store, org):
    hold = org.reserve({"cost": 10})
    hold.grow({"tokens": 10})
    store.release(hold.id, {"tokens": 4}, event_id="some")
    assert store.hold(hold.id).remaining == {"cost": 10, "tokens": 6}
