"""A request id buys one dispatch."""

import pytest

from budgetstore import (
    BudgetExceededError,
    ChangedRequestError,
    ConflictError,
    DuplicateRequestError,
    HistoryPrunedError,
    InvariantError,
)
from tests.contract.helpers import GRANT, authorized, expect, nothing_written, raises, usage, used


@pytest.fixture(params=["grant", "tree"])
def spend(request, store, org):
    """Spends from a cap of 100."""
    if request.param == "grant":
        return lambda request_id, n=50: store.spend(GRANT, request_id, exposure=n)
    return lambda request_id, n=50: org.spend({"cost": n}, request_id=request_id)


def test_an_admitted_id_cannot_spend_again(store, spend):
    hold = spend("r")
    with raises(DuplicateRequestError, hold_id=hold.id, disposition="open", captured=True):
        spend("r")
    hold.commit_all()
    with nothing_written(store):
        with raises(DuplicateRequestError, disposition="reconciled"):
            spend("r")
        with raises(ChangedRequestError, hold_id=hold.id):
            spend("r", 1)


def test_a_refused_job_is_admitted_once_when_there_is_room(store, spend):
    blocker, _ = spend("a"), spend("b")
    for _ in range(2):
        with raises(BudgetExceededError, requested=50):
            spend("job")
    assert len({event.event_id for event in store.events(allowed=False)}) == 2
    blocker.release()
    spend("job")
    with raises(DuplicateRequestError):
        spend("job")


def test_a_released_attempt_is_followed_by_a_numbered_one(store, spend):
    first = spend("r")
    first.release()
    spend("r", 10).release()
    third = spend("r", 20)
    assert [h.hold_id for h in store.holds()] == [first.id, f"{first.id}#2", f"{first.id}#3"]
    assert first.release().replayed
    expect(store.hold(third.id), request_id="r", disposition="open")
    with raises(DuplicateRequestError, hold_id=third.id):
        spend("r", 20)


def test_reserve_and_a_handles_capture_are_not_repeatable(store, org):
    hold = org.reserve({"cost": 1}, request_id="r")
    for admit in (org.reserve, org.spend):
        with raises(DuplicateRequestError, hold_id=hold.id, disposition="open", captured=False):
            admit({"cost": 1}, request_id="r")
    hold.capture()
    with raises(DuplicateRequestError, captured=True):
        store.attach(hold.id).capture()


def test_spend_and_authorize_share_request_ids_but_authorize_stays_strict(store):
    blocker, _ = authorized(store, "a"), authorized(store, "b")
    with raises(DuplicateRequestError, captured=False):
        store.spend(GRANT, "a")
    assert not store.authorize(GRANT, "r")
    store.reverse(blocker)
    store.spend(GRANT, "r").release()
    assert not store.authorize(GRANT, "r")
    store.spend(GRANT, "a")
    with raises(InvariantError):
        store.authorize(GRANT, "a")
    assert usage(store) == (2, 100, 0)


def test_a_refused_consume_is_decided_afresh_and_then_replays(org):
    blocker = org.reserve({"cost": 100})
    with raises(BudgetExceededError):
        org.consume({"cost": 1}, request_id="r")
    blocker.release()
    assert [org.consume({"cost": 1}, request_id="r").replayed for _ in "ab"] == [False, True]
    assert used(org) == (1, 0)


def test_consume_and_reserve_cannot_share_an_id(org):
    org.consume({"cost": 1}, request_id="consumed")
    org.reserve({"cost": 1}, request_id="reserved")
    with raises(ChangedRequestError):
        org.reserve({"cost": 1}, request_id="consumed")
    with raises(ConflictError):
        org.consume({"cost": 1}, request_id="reserved")


def test_a_request_id_is_scoped_to_its_path_and_made_when_left_out(org):
    for budget in (org, org.child("a"), org.child("b"), org.child("a").child("a")):
        for request_id in ("r", None, None):
            assert not budget.consume({"cost": 1}, request_id=request_id).replayed
    assert used(org) == (12, 0)


def test_an_attempt_that_a_late_figure_revives_uses_the_id_up(store, org):
    slow = org.reserve({"cost": 5}, request_id="r", ttl=0)
    store.reap_expired()
    retry = org.reserve({"cost": 5}, request_id="r")
    slow.commit({"cost": 5})
    retry.release()
    with raises(DuplicateRequestError, hold_id=slow.id):
        org.spend({"cost": 5}, request_id="r")


def test_a_late_figure_for_any_earlier_attempt_uses_the_id_up(store, org):
    org.reserve({"cost": 5}, request_id="job").release()
    slow = org.reserve({"cost": 5}, request_id="job", ttl=0)
    store.reap_expired()
    org.reserve({"cost": 5}, request_id="job").release()
    slow.commit({"cost": 3})
    with pytest.raises(DuplicateRequestError) as raised:
        org.reserve({"cost": 5}, request_id="job")
    assert raised.value.hold_id == slow.id


def test_a_duplicate_worker_leaves_the_hold_to_the_one_that_captured_it(store, org):
    first = org.reserve({"cost": 50})
    first.capture()
    with pytest.raises(DuplicateRequestError), store.attach(first.id) as duplicate:
        duplicate.capture()
    first.commit({"cost": 12})
    assert org.remaining("cost") == 88


def test_capturing_twice_does_not_excuse_a_handle_from_its_charge(store, org):
    with pytest.raises(DuplicateRequestError), org.spend({"cost": 50}) as hold:
        hold.capture()
    assert store.hold(hold.id).realized == {"cost": 50}


def test_a_pruned_hold_id_never_goes_to_a_retry(store, org, clock):
    slow = org.reserve({"cost": 5}, request_id="job", ttl=0)
    store.reap_expired()
    clock.advance(1)
    store.prune(clock())
    with pytest.raises(DuplicateRequestError):
        org.spend({"cost": 5}, request_id="job")
    with pytest.raises(HistoryPrunedError):
        slow.commit({"cost": 3})
