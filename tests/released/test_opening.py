"""A database or export that release 0.1.0 made opens whole, and goes on working."""

from datetime import timedelta

import pytest

from budgetstore import (
    BudgetCancelledError,
    BudgetExceededError,
    BudgetStore,
    DuplicateRequestError,
    Grant,
    HistoryPrunedError,
    InvariantError,
)
from budgetstore.operations.audit import temporary_storage
from tests.released.history import ACME_LIMITS, NOW, ODD, ODD_GRANT, SEARCH, TEAM_LIMITS, WORKER
from tests.released.loading import EXPORT, opened, recorded
from tests.released.reading import plain, reads


@pytest.fixture
def store(request, source, budgetstore_db, budget_clock):
    budget_clock.set(NOW)
    yield from opened(request, source, budget_clock, "0.1.0")


@pytest.fixture
def release(source, budgetstore_db):
    return recorded(budgetstore_db if source == "database" else "sqlite")


def test_reads_and_cursors_give_what_they_gave(store, release):
    then, kept = release
    for section, records in reads(store).items():
        assert records == then[section], section
    assert plain(store.follow().events) == then["events"]
    unread = [event for event in then["events"] if event["commit_index"] > kept["cursor_after"]]
    assert plain(store.follow(kept["cursor"]).events) == unread != []
    with pytest.raises(HistoryPrunedError):
        store.follow(kept["stale_cursor"])


def test_repeated_calls_replay_or_are_duplicates_and_write_nothing(store, release):
    then, kept = release
    acme = store.create_budget("acme", limits=ACME_LIMITS)
    team = acme.child("team", limits=TEAM_LIMITS)
    stepwise = SEARCH.hold_id("stepwise")
    events = {event["event_id"]: event for event in then["events"]}
    for decision in (
        store.authorize(SEARCH, "stepwise"),
        store.release(stepwise, 5, event_id="cheaper"),
        store.capture(stepwise),
        store.reconcile(stepwise, 9),
        store.authorize(SEARCH, "refused", exposure=21),
        store.correct(SEARCH.hold_id("paid"), 6, event_id="refund", reason=ODD),
        store.attach(ODD_GRANT.hold_id(ODD)).commit(2**62 - 1),
        team.consume({"cost": 120, "tokens": 30, "zero": 0}, request_id="used", also=[ODD]),
        team.consume({"tokens": 1}, request_id=store.hold(kept["made_hold"]).request_id),
        acme.top_up("cost", 50, request_id="boost", per="month"),
    ):
        event = events[decision.event_id]
        assert decision.replayed
        for field in ("commit_index", "allowed", "usage", "denial"):
            assert plain(getattr(decision, field)) == event.get(field)
    for duplicate in (
        lambda: store.spend(SEARCH, "retried"),
        lambda: team.reserve({"cost": 2, "tokens": 5}, request_id="retried"),
        lambda: team.spend({"cost": 1}, request_id="open-retried"),
        lambda: store.spend(SEARCH, "pruned", budget=team),
        lambda: store.authorize(SEARCH, "pruned-refusal", exposure=21),
        lambda: store.authorize(Grant("other"), "new", event_id="pruned-event"),
        lambda: team.consume({"cost": 6, "tokens": 8}, request_id="pruned", also=[ODD]),
    ):
        with pytest.raises(DuplicateRequestError):
            duplicate()
    with pytest.raises(HistoryPrunedError):
        store.hold(SEARCH.hold_id("pruned"))
    assert plain(store.events()) == then["events"]


def test_open_holds_settle_limits_bind_and_history_prunes(store, source, release, budget_clock):
    then, _ = release
    team, moved = store.budget("acme/team"), store.budget("moved")
    before = store.usage(SEARCH)
    held = {
        (hold.request_id, hold.capability_id): store.attach(hold.hold_id)
        for hold in store.holds(disposition="open")
    }
    assert (moved.remaining("cost"), store.budget(ODD).remaining(ODD)) == (5, 0)

    first = held["open-captured", "search"].commit(2)
    assert first.commit_index > then["events"][-1]["commit_index"]
    held["open-part", "search"].commit(15)
    held["adopted", "search"].commit(1)
    held["open", None].commit({"cost": 4, "tokens": 20})
    held["open-retried", None].release()
    store.attach(SEARCH.hold_id("reaped")).commit(5)  # the reaper had charged 20
    if source == "database":  # an import lets anyone finish a hold
        with pytest.raises(InvariantError):
            held["theirs", "search"].commit(3)
    BudgetStore(store.engine, clock=budget_clock, authority=WORKER).reconcile(
        SEARCH.hold_id("theirs"), 3
    )
    budget_clock.advance(61)
    assert store.reap_expired() == 1
    assert store.holds(disposition="open") == []
    after = store.usage(SEARCH)
    assert (after.exposed, after.realized - before.realized) == (0, 2 + 15 + 1 - 15 + 3 + 20)

    assert (moved.remaining("cost"), team.remaining("tokens")) == (11, 70)
    with pytest.raises(BudgetExceededError):
        moved.consume({"cost": 12})
    with pytest.raises(BudgetCancelledError):
        store.budget("acme/ended").consume({"cost": 1})
    assert store.spend(SEARCH, "cancelled").id == SEARCH.hold_id("cancelled") + "#2"
    team.consume({"cost": 1})
    assert len(store.events(kind="threshold")) == 3  # none is given again
    assert store.verify().problems == []

    budget_clock.advance(timedelta(days=1))
    assert store.prune(budget_clock()).holds > 25
    assert (moved.remaining("cost"), store.usage(SEARCH).realized) == (11, after.realized)


def test_an_export_too_large_for_memory_opens_just_as_well(budget_store, budget_clock, monkeypatch):
    monkeypatch.setattr(temporary_storage, "IN_MEMORY", 1)
    budget_clock.set(NOW)
    budget_store.import_from(EXPORT)
    assert reads(budget_store) == recorded("sqlite")[0]
    assert budget_store.verify().problems == []


def test_a_top_up_that_the_release_carried_is_revoked_where_it_went(store):
    moved = store.budget("moved")
    assert moved.remaining("cost") == 5  # of 125, with 110 consumed and 10 held
    moved.revoke("carried")
    assert moved.remaining("cost") == 0
