"""Closing holds that were left open, by deadline and by age."""

from datetime import timedelta

from budgetstore import Authorize, Grant, HoldExpiredError, InvalidInputError, Reaped
from tests.contract.helpers import (
    FREE,
    GRANT,
    authorized,
    captured,
    expect,
    nothing_written,
    raises,
    usage,
    used,
)


def test_a_hold_expires_exactly_at_its_deadline_and_once(store, clock):
    authorized(store, ttl=10)
    forever = authorized(store, "no deadline")
    assert store.reap_expired(clock() + timedelta(seconds=10, microseconds=-1)) == 0
    assert store.reap_expired(clock() + timedelta(seconds=10)) == 1
    clock.advance(10**9)
    with nothing_written(store):
        assert store.reap_expired() == 0
    assert store.hold(forever).disposition == "open"


def test_a_grants_expired_hold_is_forfeited_at_what_remains(store):
    holds = [authorized(store, "a", ttl=0), captured(store, "b", ttl=0)]
    store.release(holds[0], 20, event_id="some")
    holds.append(authorized(store, "zero", exposure=0, ttl=0))
    assert store.reap_expired() == 3
    assert usage(store) == (3, 0, 80)
    for hold_id in holds:
        expect(store.hold(hold_id), disposition="reconciled", captured=True, reaped=True)
        assert store.events(hold_id=hold_id)[-1].event_id.startswith(f"{hold_id}:reap:")


def test_a_trees_expired_hold_is_charged_only_if_it_was_captured(store, org):
    reserved, _ = org.reserve({"cost": 30}, ttl=0), org.spend({"cost": 20}, ttl=0)
    authorized(store, exposure=5, budget=org, ttl=0)
    assert store.reap_expired() == 3
    assert store.hold(reserved.id).disposition == "released"
    assert used(org) == (25, 0)


def test_a_reaped_hold_covers_no_more_work(store, org, clock):
    tree = org.reserve({"cost": 1}, ttl=0)
    hold_ids = [tree.id, authorized(store, ttl=0), authorized(store, grant=FREE, ttl=0)]
    store.reap_expired()
    with nothing_written(store):
        for hold_id in hold_ids:
            for call in [
                store.capture,
                lambda each: store.mark_reserved(each, clock()),
                lambda each: store.attach(each).capture(),
                lambda each: store.attach(each).extend(5),
            ]:
                with raises(HoldExpiredError, hold_id=hold_id):
                    call(hold_id)
        with raises(HoldExpiredError):
            tree.grow({"cost": 1})


def test_an_overdue_hold_lives_until_it_is_reaped(store, clock):
    hold, settled = store.spend(GRANT, "a", ttl=1), store.spend(GRANT, "b", ttl=1)
    clock.advance(5)
    hold.extend(10)
    settled.commit(1)
    clock.advance(9)
    assert store.reap_expired() == 0
    clock.advance(1)
    assert store.reap_expired() == 1


def test_default_ttl_gives_every_handle_a_deadline(store, open_store, org, clock):
    timed = open_store(default_ttl=60)
    budget = timed.budget("org")
    timed.spend(GRANT, "r"), budget.spend({"cost": 1}), budget.reserve({"cost": 1})
    budget.reserve({"cost": 1}, ttl=0)
    assert [(h.reserved_until - clock()).seconds for h in store.holds()] == [60, 60, 60, 0]


def test_orphans_are_settled_by_the_map_or_else_by_whether_they_were_captured(store):
    grant = Grant("api", max_cost_per_invocation=10)
    known, known_free = authorized(store, "a", grant), captured(store, "b", grant)
    over, missing = captured(store, "c", grant), captured(store, "d", grant)
    unsent, zero = authorized(store, "e", grant), authorized(store, "f", grant, exposure=0)
    realized = {known: 3, known_free: 0, over: 14, zero: 2, "no such hold": 1}
    assert store.reap_orphaned(realized, older_than=0) == Reaped(reconciled=5, reversed=1)
    assert {h.hold_id: (h.disposition, h.realized, h.unaccounted) for h in store.holds()} == {
        known: ("reconciled", 3, 0),
        known_free: ("reconciled", 0, 0),
        over: ("reconciled", 10, 4),
        missing: ("reconciled", 10, 0),
        unsent: ("reversed", 0, 0),
        zero: ("reconciled", 0, 2),
    }
    assert usage(store) == (5, 0, 23)
    assert store.reap_orphaned(realized, older_than=0) == Reaped(0, 0)


def test_a_young_hold_or_one_with_a_deadline_ahead_is_no_orphan(store, clock):
    authorized(store, "old", exposure=1)
    authorized(store, "overdue", exposure=1, ttl=60)
    alive = authorized(store, "alive", exposure=1, ttl=61)
    clock.advance(1)
    young = authorized(store, "young", exposure=1)
    clock.advance(59)
    assert store.reap_orphaned({alive: 1, young: 1}, older_than=60) == Reaped(0, 2)
    assert [hold.hold_id for hold in store.holds(disposition="open")] == [alive, young]


def test_a_trees_orphans_take_amounts_by_resource(store, org):
    known, odd = org.reserve({"cost": 10}), org.reserve({"cost": 20})
    org.spend({"cost": 30}), org.reserve({"cost": 40})
    with nothing_written(store), raises(InvalidInputError):
        store.reap_orphaned({odd.id: 1}, older_than=0)
    realized = {known.id: {"cost": 1}, odd.id: {"typo": 1}}
    assert store.reap_orphaned(realized, older_than=0) == Reaped(3, 1)
    assert used(org) == (51, 0)


def test_reapers_go_on_past_one_batch(store):
    grant = Grant("many", max_cost_per_invocation=1)
    store.apply([Authorize(grant, f"r{n}", ttl=0 if n % 2 else None) for n in range(402)])
    assert store.reap_expired() == 201
    assert store.reap_orphaned({}, older_than=0) == Reaped(0, 201)
    assert usage(store, grant) == (201, 0, 201)
