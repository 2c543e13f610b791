from datetime import datetime, timedelta

import pytest

from budgetstore import (
    Authorize,
    BudgetExceededError,
    BudgetStore,
    Commit,
    DuplicateRequestError,
    Grant,
    HistoryPrunedError,
    InvalidInputError,
    Limit,
    Pruned,
    ReservationExceededError,
    TransactionError,
)
from budgetstore.operations.retention import pruning
from tests.model.calls import moment
from tests.operations.history import DAY, GRANT, NOON, balances, exported, traffic

LATER = NOON + timedelta(seconds=2)


def test_balances_and_open_holds_do_not_change(workload):
    workload.run("prune", 150, without=["prune"])
    store = workload.store
    before, events = (balances(store), store.holds(disposition="open")), len(store.events())
    now = moment(workload.model.now + 1)
    pruned = store.prune(now)
    assert pruned.holds > 10
    assert len(store.events()) == events - pruned.events
    assert (balances(store), store.holds(disposition="open")) == before
    assert store.verify().problems == []
    assert store.prune(now) == Pruned(0, 0)


def test_a_hold_goes_only_once_its_last_event_is_before_the_date(store, budget_clock):
    hold = store.spend(GRANT, "r")
    hold.commit(5)
    assert store.prune(NOON) == Pruned(0, 0)
    budget_clock.advance(DAY)
    store.correct(hold.id, 4, event_id="refund", reason="late")
    assert store.prune(NOON + DAY) == Pruned(0, 0)
    assert store.prune(LATER + DAY) == Pruned(1, 4)


def test_an_open_hold_keeps_its_whole_request_and_still_settles(store):
    store.spend(GRANT, "r").release()
    second = store.spend(GRANT, "r")
    assert store.prune(LATER) == Pruned(0, 0)
    second.commit(3)
    assert store.prune(LATER) == Pruned(2, 6)
    with pytest.raises(DuplicateRequestError):
        store.spend(GRANT, "r")


def test_a_pruned_request_is_never_charged_again_by_any_handle(store, budget_url):
    budget = store.create_budget("acme")
    calls = [
        lambda store: store.spend(GRANT, "a").commit(1),
        lambda store: store.budget("acme").consume({"cost": 1}, request_id="b"),
        lambda store: store.budget("acme").spend({"cost": 1}, request_id="c").commit_all(),
        lambda store: store.budget("acme").reserve({"cost": 1}, request_id="d").commit_all(),
    ]
    for call in calls:
        call(store)
    with BudgetStore(budget_url) as pruner:
        assert pruner.prune(LATER).holds == 4
        calls.append(lambda store: store.authorize(GRANT, "a", event_id="new"))
        for call in calls:
            for handle in (store, pruner):
                with pytest.raises(DuplicateRequestError):
                    call(handle)
    assert (store.usage(GRANT).committed, budget.snapshot().resources["cost"].consumed) == (1, 3)


def test_a_pruned_request_whose_id_the_store_made_is_never_charged_again(store):
    budget = store.create_budget("acme", limits={"cost": 10})
    request_id = store.hold(budget.consume({"cost": 1}).hold_id).request_id
    assert store.prune(LATER).holds == 1
    with pytest.raises(DuplicateRequestError):
        budget.consume({"cost": 1}, request_id=request_id)
    assert budget.remaining("cost") == 9


def test_a_request_that_was_only_refused_may_still_run_once(store):
    with pytest.raises(BudgetExceededError):
        store.spend(Grant("g", max_invocations=0), "r")
    store.prune(LATER)
    store.spend(Grant("g"), "r")
    for _ in range(2):
        with pytest.raises(DuplicateRequestError):
            store.spend(Grant("g"), "r")
        store.prune(LATER)
    assert store.verify().ok


def test_a_pruned_refusal_does_not_turn_into_an_admission(store):
    tight = Grant("g", max_total_cost=1)
    blocker = store.authorize(tight, "blocker", exposure=1)
    assert not store.authorize(tight, "r", exposure=1)
    assert store.prune(LATER) == Pruned(0, 1)
    store.reverse(blocker.hold_id)
    with pytest.raises(DuplicateRequestError):
        store.authorize(tight, "r", exposure=1)


@pytest.mark.parametrize("event_id", ["mine", "budget-hold:r:search:0:release-1"])
def test_a_pruned_event_id_is_never_honoured_again(store, event_id):
    hold_id = store.authorize(GRANT, "r").hold_id
    store.release(hold_id, 10, event_id=event_id)
    store.prune(LATER)
    other = store.spend(GRANT, "other")
    with pytest.raises(DuplicateRequestError):
        store.cancel_before_dispatch(other.id, event_id=event_id)


def test_a_top_up_still_replays(store):
    budget = store.create_budget("acme", limits={"cost": 5})
    budget.top_up("cost", 5, request_id="boost")
    budget.consume({"cost": 1})
    store.prune(LATER)
    assert budget.top_up("cost", 5, request_id="boost").replayed
    assert budget.remaining("cost") == 9


def test_an_alert_is_not_sent_again(store):
    budget = store.create_budget("acme", limits={"cost": Limit(10, per="day", alert_at=(50,))})
    for _ in range(2):
        budget.consume({"cost": 5})
        store.prune(LATER)
    assert len(store.events(kind="threshold")) == 1


def test_a_pruned_hold_says_so(store):
    hold = store.spend(GRANT, "r", ttl=1)
    store.reap_expired(LATER)
    store.prune(LATER)
    for call in (
        lambda: store.hold(hold.id),
        lambda: hold.commit(1),
        lambda: store.correct(hold.id, 0, event_id="refund", reason="late"),
    ):
        with pytest.raises(HistoryPrunedError):
            call()
    assert store.usage(GRANT).realized == 10


def test_a_handle_that_remembers_a_pruned_hold_cannot_bring_it_back(store, budget_url):
    with BudgetStore(budget_url) as pruner:
        # Twice, because a database's first prune also moves the fence.
        for request_id in "ab":
            hold = store.spend(GRANT, request_id, ttl=1)
            store.reap_expired(LATER)
            assert pruner.prune(LATER).holds == 1
            with pytest.raises(HistoryPrunedError):
                hold.commit(1)
    assert store.verify().problems == []


def test_a_new_window_counts_the_pruned_spending_that_is_in_it(store, budget_clock):
    budget = store.create_budget("acme")
    budget.consume({"cost": 3})
    budget_clock.advance(DAY)
    budget.consume({"cost": 2})
    store.prune(budget_clock())
    budget.set_limits({"cost": Limit(10, per="day")})
    assert budget.remaining("cost") == 8
    budget.set_limits({"cost": Limit(10, per="month")})
    assert budget.remaining("cost") == 5


def test_a_pruned_overage_that_consumed_nothing_does_not_bar_the_current_window(store):
    budget = store.create_budget("acme", limits={"cost": Limit(10, per="month")})
    with pytest.raises(ReservationExceededError):
        budget.spend({"cost": 0}).commit({"cost": 3}, overage="waive")
    assert store.prune(LATER).holds == 1
    budget.consume({"cost": 1})
    cost = budget.snapshot().resources["cost"]
    assert (cost.remaining, cost.unaccounted) == (9, 3)
    assert store.verify().problems == []


def test_each_request_leaves_one_digest_and_nothing_readable(store):
    budget = store.create_budget("acme")
    for _ in range(3):
        budget.consume({"cost": 1})
        hold = budget.reserve({"cost": 1})
        hold.extend(5)
        hold.grow({"cost": 1})
        hold.release()
        budget.spend({"cost": 1}).commit_all()
        budget.spend({"cost": 1}, ttl=1)
    store.reap_expired(LATER)
    budget.consume({"cost": 1}, request_id="x" * 255)
    store.prune(LATER)
    text = exported(store)
    assert (text.count('"pruned_id"'), "xxx" in text) == (13, False)


def test_an_interrupted_prune_leaves_sound_books_and_can_be_finished(store, monkeypatch):
    monkeypatch.setattr(pruning, "_BATCH", 500)
    admitted = store.apply([Authorize(Grant("g"), str(n), exposure=1) for n in range(600)])
    store.apply([Commit(each.hold_id, 1) for each in admitted])
    with pytest.raises(ZeroDivisionError):
        store.prune(LATER, progress=lambda _: 1 / 0)
    left = len(store.holds())
    assert 0 < left < 600
    assert store.verify().problems == []
    assert store.prune(LATER).holds == left
    assert store.usage(Grant("g")).realized == 600


def test_a_request_that_changes_after_it_was_chosen_stays(store, monkeypatch):
    store.spend(GRANT, "refunded").commit(5)
    store.spend(GRANT, "retried").release()
    store.spend(GRANT, "left alone").commit(1)
    start_checking_digests = pruning.start_checking_digests

    def meanwhile(executor):
        store.correct(GRANT.hold_id("refunded"), 2, event_id="refund", reason="late")
        store.spend(GRANT, "retried")
        start_checking_digests(executor)

    monkeypatch.setattr(pruning, "start_checking_digests", meanwhile)
    assert store.prune(LATER) == Pruned(1, 3)
    assert store.verify().problems == []


def test_pruning_under_traffic_loses_nothing(store):
    with traffic(store) as (keep_busy, done):
        for _ in range(6):
            keep_busy()
            assert store.follow().events
            keep_busy()
            store.prune(LATER)
            assert store.verify().problems == []
    assert len(store.holds()) < len(done)
    assert sum(usage.realized for usage in store.usages()) == len(done)
    assert store.budget("busy").snapshot().resources["cost"].consumed == len(done)
    for name, request_id in done:
        with pytest.raises(DuplicateRequestError):
            store.spend(Grant(name), request_id, exposure=2, budget="busy")


@pytest.mark.parametrize("before", [datetime(2025, 1, 1), "2025-01-01", None, 5])  # noqa: DTZ001
def test_the_date_must_be_an_aware_datetime(store, before):
    with pytest.raises(InvalidInputError) as raised:
        store.prune(before)
    assert raised.value.argument == "before"


@pytest.mark.parametrize("before", [NOON.replace(year=2099), NOON + timedelta(minutes=2)])
def test_a_date_in_the_future_removes_nothing(store, before):
    store.spend(GRANT, "r").commit(1)
    with pytest.raises(InvalidInputError, match="before is in the future"):
        store.prune(before)
    assert len(store.holds()) == 1


def test_prune_cannot_join_a_transaction(store):
    with store.engine.connect() as connection, pytest.raises(TransactionError):
        store.using(connection).prune(LATER)


@pytest.mark.anyio
async def test_the_async_store_prunes(filled, async_budget_store):
    before, reports = balances(filled), []
    assert await async_budget_store.prune(LATER + DAY, progress=reports.append) == Pruned(2, 6)
    assert (sum(reports), balances(filled)) == (6, before)
