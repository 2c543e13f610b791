"""An event id names one mutation, and repeating it gives the recorded answer."""

from dataclasses import replace
from itertools import product

import pytest

from budgetstore import (
    ConflictError,
    DeadlineExceededError,
    DuplicateRequestError,
    Grant,
    InvariantError,
)
from tests.contract.helpers import (
    GRANT,
    authorized,
    captured,
    nothing_written,
    raises,
    usage,
    used,
    utc,
)


def test_every_mutation_replays_its_first_answer_from_any_handle(store, open_store, org):
    a, b, c = (GRANT.hold_id(name) for name in "abc")
    authorized(store, "b", exposure=1)
    captured(store, "c", exposure=1)
    calls = [
        lambda s: s.authorize(GRANT, "a"),
        lambda s: s.release(a, 10, event_id="release"),
        lambda s: s.mark_reserved(a, utc("2031-01-01"), event_id="mark"),
        lambda s: s.attach(a).extend(5, event_id="extend"),
        lambda s: s.capture(a),
        lambda s: s.reconcile(a, 30),
        lambda s: s.correct(a, 20, event_id="correct", reason="refund"),
        lambda s: s.reverse(b),
        lambda s: s.cancel_before_dispatch(c),
        lambda s: s.budget("org").consume({"cost": 1}, request_id="r"),
        lambda s: s.budget("org").set_limits({"cost": 5}, event_id="limits"),
        lambda s: s.budget("org").top_up("cost", 1, request_id="r"),
        lambda s: s.budget("org").cancel(),
    ]
    answers = [call(store) for call in calls]
    assert not any(answer.replayed for answer in answers)
    with nothing_written(store):
        for handle in (store, open_store()):
            assert [call(handle) for call in calls] == [replace(x, replayed=True) for x in answers]


def test_a_denial_stays_a_denial_until_a_new_event_id_asks_again(store):
    blocker = authorized(store, "a")
    authorized(store, "b")
    denied = store.authorize(GRANT, "r")
    store.reverse(blocker)
    assert store.authorize(GRANT, "r") == replace(denied, replayed=True)
    assert store.authorize(GRANT, "r", event_id="second try")
    assert not store.authorize(GRANT, "r")


def test_requests_that_authorize_refused_can_each_be_spent_once_later(store):
    blockers = authorized(store, "a"), authorized(store, "b")
    assert not store.authorize(GRANT, "c") and not store.authorize(GRANT, "d")
    for hold_id in blockers:
        store.reverse(hold_id)
    store.spend(GRANT, "c").commit(7)
    store.spend(GRANT, "d").commit(11)
    with raises(DuplicateRequestError):
        store.spend(GRANT, "c")
    assert usage(store) == (2, 0, 18)


def test_a_hold_that_was_given_back_cannot_be_settled(store):
    hold_id = authorized(store)
    store.reverse(hold_id)
    with nothing_written(store):
        with raises(InvariantError, "already reversed"):
            store.reconcile(hold_id, 5)
        with raises(InvariantError, "already reversed"):
            store.attach(hold_id).commit(5)


def test_an_authorize_that_differs_in_anything_conflicts(store, org):
    store.authorize(GRANT, "r", exposure=5, event_id="e")
    changes = [
        {"grant": replace(GRANT, max_invocations=None)},
        {"grant": replace(GRANT, max_cost_per_invocation=51)},
        {"grant": replace(GRANT, max_total_cost=101)},
        {"request_id": "other"},
        {"exposure": 6},
        {"exposure": 0},
        {"budget": org},
    ]
    same = {"grant": GRANT, "request_id": "r", "exposure": 5, "event_id": "e"}
    with nothing_written(store):
        for change in changes:
            with raises(ConflictError, event_id="e"):
                store.authorize(**same | change)


def test_a_later_step_that_differs_in_anything_conflicts(store, clock):
    hold, other = authorized(store), authorized(store, "other")
    store.release(hold, 10, event_id="release")
    store.mark_reserved(hold, utc("2031-01-01"), event_id="mark")
    store.capture(hold, event_id="capture")
    store.reconcile(hold, 30, event_id="reconcile")
    with nothing_written(store):
        for call in [
            lambda: store.release(hold, 11, event_id="release"),
            lambda: store.release(other, 10, event_id="release"),
            lambda: store.reverse(hold, 10, event_id="release"),
            lambda: store.mark_reserved(hold, clock(), event_id="mark"),
            lambda: store.capture(other, event_id="capture"),
            lambda: store.cancel_before_dispatch(hold, event_id="capture"),
            lambda: store.reconcile(hold, 31, event_id="reconcile"),
            lambda: store.reconcile(hold, 30, exposed=50, event_id="reconcile"),
            lambda: store.reconcile(other, 30, event_id="reconcile"),
            lambda: store.correct(hold, 30, event_id="reconcile", reason="refund"),
        ]:
            with raises(ConflictError):
                call()


@pytest.mark.not_on_citus
def test_an_event_id_that_another_account_has_used_conflicts(store):
    store.capture(authorized(store, event_id="e"), event_id="capture")
    others = [replace(GRANT, grant_index=1), Grant("elsewhere")]
    with nothing_written(store):
        for grant, event_id in product(others, ("e", "capture")):
            with raises(ConflictError, event_id=event_id):
                store.authorize(grant, "r", event_id=event_id)


def test_none_matches_the_recorded_amount_and_ttl_is_not_compared(store):
    hold_id = authorized(store, exposure=5, ttl=1)
    deadline = store.hold(hold_id).reserved_until
    assert store.authorize(GRANT, "r", ttl=99).replayed
    assert store.hold(hold_id).reserved_until == deadline
    store.reverse(hold_id, 5)
    assert store.reverse(hold_id).replayed
    settled = captured(store, "settled")
    store.reconcile(settled, 1)
    assert store.reconcile(settled, 1, exposed=50).replayed


def test_allowed_is_not_replayed_once_nothing_covers_it(store):
    store.reverse(authorized(store, "reversed"))
    store.release(authorized(store, "released"), 50, event_id="all")
    store.cancel_before_dispatch(cancelled := captured(store, "cancelled"))
    for request_id in ("reversed", "released", "cancelled"):
        with raises(InvariantError, hold_id=GRANT.hold_id(request_id)):
            store.authorize(GRANT, request_id)
    with raises(InvariantError, hold_id=cancelled):
        store.capture(cancelled)


def test_a_step_that_failed_does_not_use_up_its_event_id(store):
    hold_id = captured(store)
    with raises(InvariantError):
        store.reconcile(hold_id, 51, event_id="e")
    assert not store.reconcile(hold_id, 5, event_id="e").replayed
    assert usage(store) == (1, 0, 5)


def test_consume_ignores_the_order_of_amounts_and_of_also(store, org):
    x, y = store.create_budget("x"), store.create_budget("y")
    org.consume({"cost": 2, "tokens": 1}, request_id="r", also=[x, y])
    pairs = [("tokens", 1), ("cost", 1), ("cost", 1)]
    assert org.consume(pairs, request_id="r", also=["y", "x", "y"]).replayed
    for amounts, also in [({"cost": 2}, [x, y]), (pairs, [x]), ({}, [x, y])]:
        with raises(ConflictError):
            org.consume(amounts, request_id="r", also=also)
    assert used(org) == used(x) == (2, 0)


def test_replay_comes_before_deadline_and_cancellation(store, clock):
    job = store.create_budget("job", timeout=1)
    job.consume({"cost": 1}, request_id="r")
    store.authorize(GRANT, "r", budget=job)
    clock.advance(1)
    with raises(DeadlineExceededError):
        job.consume({"cost": 1}, request_id="new")
    assert job.consume({"cost": 1}, request_id="r").replayed
    job.cancel()
    assert job.consume({"cost": 1}, request_id="r").replayed
    assert store.authorize(GRANT, "r", budget=job).replayed


def test_growth_repeated_with_another_amount_conflicts(org):
    hold = org.spend({"cost": 10})
    hold.grow({"cost": 5}, event_id="more")
    with raises(ConflictError):
        hold.grow({"cost": 50}, event_id="more")
    assert org.remaining("cost") == 85


def test_an_event_id_that_the_store_would_choose_is_never_taken_for_its_own_step(store, org):
    hold = org.spend({"cost": 10}, request_id="first", ttl=0)
    hold.grow({"cost": 5}, event_id=f"{hold.id}:reap:reconcile")
    hold.grow({"cost": 5}, event_id=hold.id.replace("first", "r") + ":authorize")
    with raises(ConflictError):
        org.spend({"cost": 1}, request_id="r")
    with nothing_written(store), raises(ConflictError):
        store.reap_expired()


def test_a_release_is_not_taken_for_a_replay_of_a_step_that_used_its_id(store, org):
    hold = org.reserve({"cost": 10})
    event_id = f"{hold.id}:authorize:rollback:{store.hold(hold.id).commit_index}"
    hold.grow({"cost": 5}, event_id=event_id)
    with nothing_written(store), raises(ConflictError, event_id=event_id):
        hold.release()
