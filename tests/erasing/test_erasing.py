"""What `erase` leaves, on both databases and both APIs. The `store` fixture runs `verify`."""

from datetime import timedelta
from io import StringIO

import pytest

from budgetstore import (
    BudgetCancelledError,
    BudgetExceededError,
    BudgetStore,
    DuplicateRequestError,
    HistoryPrunedError,
    InvalidInputError,
    InvariantError,
    Limit,
    NotFoundError,
)
from tests.erasing.person import CHILD, GRANT, MARK, ROOT, amounts, bystanders, join, live
from tests.erasing.person import traces as traces_in
from tests.operations.history import exported

either = pytest.mark.parametrize("path", [ROOT, CHILD], ids=["root", "child"])


@pytest.fixture
def traces(budget_url):
    with BudgetStore(budget_url) as plain:
        yield lambda *paths: traces_in(plain, *paths)


@either
def test_the_text_goes_and_every_figure_stays(store, clock, path, traces, new_url):
    person = live(store, clock, path)
    first = store.follow(limit=9)
    events, before = store.events(), bystanders(store)
    places = {where.partition(".")[0].removeprefix("budgetstore_") for where, _ in traces(path)}
    assert places >= {"holds", "events", "mentions", "budgets", "counters", "checkpoints", "export"}

    person.erase(request_id=f"{MARK}-ticket")

    assert traces(path) == []
    assert bystanders(store) == before
    assert amounts(first.events + store.follow(first.cursor).events) == amounts(events)
    assert [each.path for each in store.snapshots()] == ["org", "org/bob", "other"]
    assert [each.name for each in store.budgets()] == ["org", "other"]
    assert [each.name for each in store.budget("org").children()] == ["bob"]
    with BudgetStore(new_url(), clock=clock) as copy:
        copy.import_from(StringIO(exported(store)))
        assert copy.verify().problems == []
        assert bystanders(copy) == before
    clock.advance(timedelta(days=1))
    assert store.prune(clock()).holds
    assert traces(path) == []


@either
def test_the_next_owner_starts_afresh_and_meets_no_retry(store, clock, path, traces):
    live(store, clock, path).erase(request_id="first")
    with pytest.raises(NotFoundError):
        store.budget(path).consume({"cost": 1})
    store.budget(path).erase(request_id="first")

    heir, other = join(store, path), store.budget("other")
    for retry in (
        lambda: heir.consume({"cost": 1, "bytes": 1}, request_id=f"{MARK}-pruned"),
        lambda: heir.spend({"cost": 5, "tokens": 9}, request_id=f"{MARK}-paid"),
        lambda: heir.credit("tokens", 30, request_id=f"{MARK}-pack", priority=200),
        lambda: heir.top_up("cost", 5, request_id=f"{MARK}-boost", per="day"),
        lambda: heir.set_limits({"cost": 300}, event_id=f"{MARK}-limits"),
        lambda: other.consume({"cost": 4, "bytes": 9}, request_id=f"{MARK}-also", also=[heir]),
        lambda: other.free({"bytes": 2}, request_id=f"{MARK}-deleted", also=[heir]),
        lambda: store.spend(GRANT, f"{MARK}-grant", exposure=8),
    ):
        with pytest.raises(DuplicateRequestError):
            retry()
    assert (heir.remaining("cost"), heir.remaining("tokens")) == (100, 10)

    heir.set_limits({"cost": 50})
    heir.consume({"cost": 7, "tokens": 6}, request_id=f"{MARK}-new")
    heir.child(f"{MARK}-team").cancel()
    heir.erase(request_id="first")
    assert heir.remaining("cost") == 43
    heir.erase(request_id="second")
    assert traces(path) == []


def test_it_is_refused_while_any_hold_under_it_is_open(store, org_and_person):
    org, person = org_and_person
    for admit in (
        lambda: person.child("agent").reserve({"cost": 1}),
        lambda: store.create_budget("other").reserve({"cost": 1}, also=[person]),
        lambda: store.spend(GRANT, "call", exposure=1, budget=person),
    ):
        hold = admit()
        events = store.events()
        with pytest.raises(InvariantError, match="is open") as caught:
            person.erase(request_id="ticket")
        assert (caught.value.hold_id, store.events()) == (hold.id, events)
        hold.release()
    neighbour = org.child(f"{MARK}-2").reserve({"cost": 1})
    person.erase(request_id="ticket")
    neighbour.commit({"cost": 1})
    assert [each.name for each in org.children()] == [f"{MARK}-2"]


@pytest.fixture
def org_and_person(store):
    org = store.create_budget("org", limits={"cost": 100})
    return org, org.child(MARK)


def test_a_later_attempt_elsewhere_must_settle_first(store, org_and_person, traces):
    _, person = org_and_person
    store.spend(GRANT, f"{MARK}-call", exposure=1, budget=person).release()
    retry = store.spend(GRANT, f"{MARK}-call", exposure=1)
    with pytest.raises(InvariantError, match="is open"):
        person.erase(request_id="ticket")
    retry.commit(1)
    person.erase(request_id="ticket")
    assert traces(CHILD) == []


@either
def test_no_other_handle_writes_back_what_it_remembers(store, open_store, path, traces):
    store.create_budget("org")
    stale = open_store()
    hold = join(stale, path).spend({"cost": 2}, request_id=f"{MARK}-call")
    store.reconcile(hold.id, {"cost": 1})
    store.budget(path).erase(request_id="ticket")
    with pytest.raises(HistoryPrunedError):
        hold.grow({"cost": 1})
    with pytest.raises(NotFoundError):
        stale.budget(path).consume({"cost": 1})
    with pytest.raises(NotFoundError):
        stale.budget("org").consume({"cost": 1}, also=[path])
    assert traces(path) == []


def test_a_new_window_above_counts_what_was_erased(org_and_person):
    org, person = org_and_person
    person.consume({"cost": 7})
    person.erase(request_id="ticket")
    org.set_limits({"cost": Limit(10, per="day")})
    assert org.remaining("cost") == 3


def test_a_child_that_was_only_ever_refused_is_erased_too(store, traces):
    store.define_plan("seat", {"cost": 1})
    store.create_budget("org", each_child="seat")
    person = store.budget(CHILD)
    with pytest.raises(BudgetExceededError):
        person.consume({"cost": 2}, request_id=f"{MARK}-call")
    person.erase(request_id="ticket")
    assert traces(CHILD) == []
    person.erase(request_id="ticket")
    assert traces(CHILD) == []
    assert person.consume({"cost": 1}).allowed


def test_what_is_left_of_a_budget_cannot_be_used(store, org_and_person):
    _, person = org_and_person
    person.consume({"cost": 7})
    person.erase(request_id="ticket")
    [hold] = store.holds()
    with pytest.raises(BudgetCancelledError):
        store.budget(hold.budget).resume()


def test_bad_input_writes_nothing(store, org_and_person):
    _, person = org_and_person
    before = exported(store)
    with pytest.raises(InvalidInputError, match="request_id"):
        person.erase(request_id="")
    with pytest.raises(NotFoundError):
        store.budget("nobody").erase(request_id="ticket")
    assert exported(store) == before
