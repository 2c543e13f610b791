"""Listing usage, holds, events and budgets: filters, order and paging."""

from budgetstore import Grant, Usage
from tests.contract.helpers import GRANT, authorized, captured, expect

# In code point order, which no locale's collation and no UTF-16 comparison gives.
NAMES = [" z", "B", "Z", "_", "a", "a b", "a-", "ab", "\u00e9", "\uff5e", "\U0001f600"]


def paged(read, position):
    found = read(limit=2)
    while page := read(limit=2, after=position(found[-1])):
        assert len(page) <= 2
        found += page
    return found


def test_usages_page_by_code_point_and_then_index(store, org):
    keys = [(name, 0) for name in NAMES[:-1]] + [(NAMES[-1], index) for index in (2, 10, 11)]
    for name, index in reversed(keys):
        authorized(store, grant=Grant(name, grant_index=index))
    expected = [Usage(*key, 1, 0, 0) for key in keys]
    assert store.usages() == paged(store.usages, lambda last: last) == expected
    assert store.usages(capability_id="a") == [Usage("a", 0, 1, 0, 0)]


def test_budgets_and_children_page_by_code_point(store):
    for name in reversed(NAMES):
        store.create_budget(name)
    parent = store.budget("a")
    for name in reversed(NAMES):
        parent.child(name)
    for read in (store.budgets, parent.children):
        assert [each.name for each in paged(read, lambda last: last.name)] == NAMES


def test_holds_and_events_page_by_commit_index(store):
    made = [captured(store, name, exposure=1) for name in "cab"]
    assert [hold.hold_id for hold in store.holds()] == made
    indexes = [event.commit_index for event in store.events()]
    assert indexes == sorted(set(indexes))
    for read in (store.holds, store.events):
        assert paged(read, lambda last: last.commit_index) == read()


def test_filters_combine(store, org):
    second = Grant("api", grant_index=1)
    a, b = captured(store, "a", budget=org), authorized(store, "b")
    c, d = authorized(store, "c", second), authorized(store, "d", Grant("API"))
    store.reverse(b)
    refused = store.authorize(GRANT, "e", exposure=51).hold_id
    last_four = [event.commit_index for event in store.events()[-4:]]
    for read, filters, expected in [
        (store.holds, {"grant": GRANT}, [a, b]),
        (store.holds, {"capability_id": "api"}, [a, b, c]),
        (store.holds, {"disposition": "open"}, [a, c, d]),
        (store.holds, {"disposition": "reversed", "grant": GRANT}, [b]),
        (store.holds, {"budget": org}, [a]),
        (store.events, {"grant": second}, [c]),
        (store.events, {"hold_id": b}, [b, b]),
        (store.events, {"kind": "capture"}, [a]),
        (store.events, {"allowed": False}, [refused]),
        (store.events, {"allowed": True, "kind": "authorize", "capability_id": "api"}, [a, b, c]),
        (store.events, {"budget": "org"}, [None, a, a]),
        (store.events, {"hold_id": "unknown"}, []),
        (store.events, {"among": last_four}, [c, d, b, refused]),
        (store.events, {"among": last_four, "grant": GRANT, "allowed": True}, [b]),
        (store.events, {"among": last_four, "budget": org}, []),
        (store.events, {"among": []}, []),
    ]:
        assert [each.hold_id for each in read(**filters)] == expected, filters


def test_the_budget_filter_takes_the_subtree_and_no_lookalike(store, org):
    names = ["a", "A", "ab", "a%", "_", "\U0001f600"]
    for name in names:
        org.child(name).child("key").consume({"cost": 1})
    for name in names:
        assert [hold.budget for hold in store.holds(budget=f"org/{name}")] == [f"org/{name}/key"]
    assert len(store.holds(budget=org)) == len(names)


def test_an_event_records_its_figures_and_the_counters_after_it(store, clock):
    hold_id = captured(store)
    clock.advance(1.000001)
    decision = store.reconcile(hold_id, 12)
    authorized(store, "later")
    expect(
        store.events(kind="reconcile")[0],
        event_id=decision.event_id,
        commit_index=decision.commit_index,
        recorded_at=clock(),
        capability_id="api",
        grant_index=0,
        exposure=50,
        realized=12,
        unaccounted=0,
        usage=Usage("api", 0, 1, 0, 12),
    )


def test_changing_an_argument_or_a_result_afterwards_changes_nothing(store, org):
    amounts = {"cost": 5}
    hold = org.reserve(amounts)
    amounts["cost"] = store.hold(hold.id).remaining["cost"] = 99
    hold.commit_all()
    assert org.remaining("cost") == 95


def test_a_holds_events_are_found_whatever_their_ids(store):
    hold_id = authorized(store, "a")
    lookalike = authorized(store, "a:api:0", exposure=1)
    assert lookalike.startswith(f"{hold_id}:")
    named = ["anything", hold_id, f"{hold_id}:", f"{hold_id};", f"{hold_id};x", f"{lookalike}:x"]
    for event_id in named:
        store.release(hold_id, 1, event_id=event_id)
    store.release(lookalike, 1, event_id=f"{hold_id}:theirs")

    def ids_of(hold_id):
        return [event.event_id for event in store.events(hold_id=hold_id)]

    assert ids_of(hold_id) == [f"{hold_id}:authorize", *named]
    assert ids_of(lookalike) == [f"{lookalike}:authorize", f"{hold_id}:theirs"]
