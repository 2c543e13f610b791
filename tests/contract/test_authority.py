"""Who may finish a hold, and the fence that `claim` puts up."""

from budgetstore import Authority, Authorize, ConflictError, FencedError
from tests.contract.helpers import GRANT, authorized, captured, expect, raises, usage, used

OTHER = Authority("other", "lease", 3)


def test_the_default_authority_is_the_same_for_every_handle(store, open_store):
    expect(store.authority, lease_id="single-node", epoch=1)
    open_store().reconcile(captured(store), 1)
    assert {each.authority for each in store.events() + store.holds()} == {store.authority}


def test_a_step_or_a_replay_needs_the_holds_own_authority(store, open_store, clock):
    hold_id = authorized(open_store(authority=OTHER))
    assert store.hold(hold_id).authority == store.events()[0].authority == OTHER
    for call in [
        lambda: store.authorize(GRANT, "r"),
        lambda: store.capture(hold_id),
        lambda: store.release(hold_id, 1, event_id="e"),
        lambda: store.reverse(hold_id),
        lambda: store.reconcile(hold_id, 1),
        lambda: store.mark_reserved(hold_id, clock()),
        lambda: store.correct(hold_id, 0, event_id="e", reason="refund"),
        lambda: store.attach(hold_id).commit(1),
        lambda: store.attach(hold_id).release(),
        lambda: open_store(authority=Authority("other", "lease", 4)).capture(hold_id),
    ]:
        with raises(ConflictError, hold_id=hold_id):
            call()
    assert open_store(authority=OTHER).capture(hold_id)


def test_reapers_finish_any_authoritys_hold(store, open_store):
    other = open_store(authority=OTHER)
    authorized(other, "expired", ttl=0)
    authorized(other, "orphaned")
    assert store.reap_expired() == 1
    assert store.reap_orphaned({}, older_than=0).reversed == 1


def test_a_claim_fences_every_read_and_write_of_other_handles(store, open_store, clock):
    other = open_store()
    hold_id = authorized(other)
    budget = other.create_budget("org")
    budget.consume({"cost": 1})
    claimed = store.claim("owner")
    assert claimed == store.authority
    assert claimed.epoch > 1
    assert claimed.lease_id != "single-node"
    for call in [
        lambda: other.capture(hold_id),
        lambda: budget.consume({"cost": 1}),
        lambda: budget.consume({}),
        lambda: other.authorize(GRANT, "r"),
        lambda: other.apply([Authorize(GRANT, "new")]),
        lambda: other.usage(GRANT),
        lambda: other.hold(hold_id),
        lambda: other.reap_orphaned({}, older_than=0),
        lambda: other.prune(clock()),
        lambda: other.claim("rival"),
        lambda: budget.history("cost"),
        lambda: open_store().create_budget("new"),
        *(other.usages, other.holds, other.events, other.follow, other.budgets, other.verify),
        *(other.reap_expired, other.unclaim, budget.snapshot, budget.children, budget.cancel),
    ]:
        with raises(FencedError, owner_id="owner", epoch=claimed.epoch):
            call()
    other.migrate()
    other.check()
    assert (usage(store), used(store.budget("org"))) == ((1, 50, 0), (1, 0))


def test_the_owner_finishes_older_holds_and_can_share_its_authority(store, open_store):
    hold_id = authorized(open_store(authority=OTHER))
    claimed = store.claim("owner")
    store.capture(hold_id)
    open_store(authority=claimed).reconcile(hold_id, 1)
    assert [event.authority for event in store.events()] == [OTHER, claimed, claimed]


def test_a_takeover_needs_force_and_fences_the_old_owner(store, open_store):
    old = open_store()
    first = old.claim("owner")
    hold_id = captured(old)
    for handle in (old, store):
        with raises(FencedError):
            handle.claim("owner")
    second = store.claim("owner", force=True)
    assert second.epoch > first.epoch
    assert second.lease_id != first.lease_id
    for handle in (old, open_store(authority=first)):
        with raises(FencedError, epoch=second.epoch):
            handle.reconcile(hold_id, 1)
    assert store.reconcile(hold_id, 1)


def test_after_unclaim_anyone_finishes_the_open_holds_but_not_later_ones(store, open_store):
    owner, other = open_store(), open_store(authority=OTHER)
    first = owner.claim("owner")
    earlier = captured(owner, "earlier")
    owner.unclaim()
    later = captured(owner, "later")
    assert other.reconcile(earlier, 1)
    with raises(ConflictError):
        other.reconcile(later, 1)
    assert store.reconcile(later, 1)
    assert store.claim("next").epoch > first.epoch
