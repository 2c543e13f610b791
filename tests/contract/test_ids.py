"""The ids that the store makes, and the room that it leaves for a caller's."""

from random import Random

from budgetstore import Authority, Authorize, ConflictError, Grant, Limit, SpendGrant
from tests.contract.helpers import GRANT, MAX, authorized, captured, expect, raises, used


def widest(seed):
    """255 characters of four bytes each, too varied for PostgreSQL to compress."""
    random = Random(seed)
    return "".join(chr(random.randrange(0x10000, 0x10FFFF)) for _ in range(255))


def test_default_ids_have_the_documented_shapes(store):
    authorized(store, "first", exposure=0)
    first = store.authorize(Grant("api", grant_index=7), "r", exposure=5)
    hold = "budget-hold:r:api:7"
    expect(first, hold_id=hold, event_id=f"{hold}:authorize")
    assert store.capture(hold).event_id == f"{hold}:capture-invocation:{first.commit_index}"
    assert store.reconcile(hold, 1).event_id == f"{hold}:reconcile"
    for make, undo in [(authorized, store.reverse), (captured, store.cancel_before_dispatch)]:
        hold = make(store, make.__name__)
        assert undo(hold).event_id == f"{hold}:authorize:rollback:{store.hold(hold).commit_index}"


def test_spend_names_its_capture_as_a_separate_capture_would(store):
    hold = store.spend(GRANT, "r")
    admitted, capture = store.events()
    assert capture.event_id == f"{hold.id}:capture-invocation:{admitted.commit_index}"
    assert store.capture(hold.id).replayed


def test_a_holds_usual_id_is_taken_once_whoever_names_it(store, open_store):
    first, second = captured(store, "first"), captured(store, "second")
    store.reconcile(first, 1)
    for handle in (store, open_store()):
        for event in store.events(hold_id=first):
            with raises(ConflictError, event_id=event.event_id):
                handle.reconcile(second, 1, event_id=event.event_id)
    store.correct(first, 0, event_id=f"{second}:reconcile", reason="named after another")
    with raises(ConflictError, event_id=f"{second}:reconcile"):
        store.reconcile(second, 1)
    assert store.reconcile(second, 1, event_id="another").allowed


def test_a_usual_id_that_another_handle_took_is_not_taken_again(store, open_store):
    first, second = captured(store, "first"), captured(store, "second")
    open_store().reconcile(first, 1)  # while `store` remembers it as open
    with raises(ConflictError, event_id=f"{first}:reconcile"):
        store.reconcile(second, 1, event_id=f"{first}:reconcile")
    assert store.reconcile(first, 1).replayed


def test_a_handle_that_knows_a_hold_but_not_its_events_does_not_take_their_ids(store, open_store):
    running, settled = authorized(store, "running", exposure=5), captured(store, "settled")
    store.reconcile(settled, 3)
    for known, taken in [(running, f"{running}:authorize"), (settled, f"{settled}:reconcile")]:
        other = open_store()
        mine = captured(other, f"after-{known}", exposure=7)
        other.capture(known)
        with raises(ConflictError, event_id=taken):
            other.reconcile(mine, 1, event_id=taken)


def test_another_account_cannot_take_a_holds_usual_id(store):
    hold = captured(store, "first")
    with raises(ConflictError, hold_id=hold):
        store.authorize(Grant("other"), "r", event_id=f"{hold}:reconcile")
    assert store.reconcile(hold, 1).event_id == f"{hold}:reconcile"


def test_no_two_holds_share_an_id(store):
    pairs = [("a:b", "c"), ("a", "b:c"), ("a", "b%3Ac"), ("a", "b%253Ac"), ("a#2", "c#2")]
    made = [authorized(store, request_id, Grant(name)) for request_id, name in pairs]
    assert made[1:3] == ["budget-hold:a:b%3Ac:0", "budget-hold:a:b%253Ac:0"]
    assert made == [Grant(name).hold_id(request_id) for request_id, name in pairs]
    assert [(h.request_id, h.capability_id) for h in map(store.hold, made)] == pairs


def test_awkward_text_comes_back_exactly(store):
    for text in ["'; --", '"\\', "%s %(a)s ? :a $1", "{a,b}", " ", "\n\t\x01", "null", "007", "#"]:
        budget = store.create_budget(text, limits={text: 5})
        budget.spend({text: 3}, request_id=text).commit({text: 2})
        hold_id = captured(store, text, Grant(text), exposure=1, budget=budget, event_id=text)
        expect(store.hold(hold_id), request_id=text, capability_id=text, budget=text)
        assert store.authorize(Grant(text), text, exposure=1, budget=text, event_id=text).replayed
        assert budget.remaining(text) == 3


def test_every_id_made_from_the_widest_names_is_accepted_back(store, clock):
    grant, request_id, resource = Grant(widest(1), grant_index=MAX), widest(2), widest(3)
    root = store.create_budget(widest(4), limits={resource: Limit(9, "day", alert_at=[1])})
    leaf = root.child(widest(5)).child(widest(6)).child(widest(7))
    root.top_up(resource, 1, request_id=request_id)
    for admit, actual in [
        (lambda: store.spend(grant, request_id, exposure=2, budget=leaf), 1),
        (lambda: leaf.spend({resource: 2}, request_id=request_id), {resource: 1}),
    ]:
        admit().release()
        hold = store.attach(admit().id)
        moved = store.mark_reserved(hold.id, clock())
        assert store.mark_reserved(hold.id, clock(), event_id=moved.event_id).replayed
        assert store.reap_expired() == 1
        assert hold.commit(actual).hold_id == store.events(hold_id=hold.id)[-1].hold_id == hold.id
    assert used(leaf, resource) == (1, 0)
    for event in store.events():
        with raises(ConflictError, event_id=event.event_id):
            if event.capability_id:
                store.authorize(grant, "r", exposure=1, event_id=event.event_id)
            else:
                root.set_limits({"rows": 1}, event_id=event.event_id)


def test_an_owner_and_an_authority_may_have_the_widest_names(store, open_store):
    authority = Authority(widest(1), widest(2), 1)
    hold_id = authorized(open_store(authority=authority), event_id=widest(3))
    assert store.hold(hold_id).authority == authority
    assert store.claim(widest(4)).authority_id == widest(4)


def test_a_capture_that_is_yet_to_come_cannot_have_its_id_taken(store):
    with raises(ConflictError, hold_id=GRANT.hold_id("r")):
        store.authorize(GRANT, "q", event_id=f"{GRANT.hold_id('r')}:capture-invocation:2")


def test_a_refusal_keeps_its_id_when_the_same_commit_admits_its_request(store):
    refused, admitted = store.apply([Authorize(GRANT, "r", exposure=MAX), SpendGrant(GRANT, "r")])
    assert (refused.allowed, admitted.allowed) == (False, True)
    assert store.authorize(GRANT, "r", exposure=MAX).replayed
    assert store.verify().problems == []
