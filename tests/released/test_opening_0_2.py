"""A database or export that release 0.2.0 made opens whole, and goes on working."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import inspect, text

from budgetstore import (
    BudgetExceededError,
    BudgetStore,
    BudgetSuspendedError,
    ClockError,
    DuplicateRequestError,
)
from tests.released.corrections import CORRECTIONS, HISTORIES, REQUEST_IDS
from tests.released.history_0_2 import AHEAD, KINDS, MARCH, NOW, PRO, TAGS, YEAR
from tests.released.loading import load_dump, opened, recorded
from tests.released.reading import changed, reads_0_2

TABLES = """accounts budgets checkpoints counters events fence holds journal mentions plans
    pruned_ids"""
EVENT_KINDS = """authorize capture release reverse cancel_before_dispatch reconcile consume
    mark_reserved grow correction budget_created budget_cancelled budget_suspended budget_resumed
    budget_erased plan_set plan_scheduled limits_set top_up threshold threshold_armed free
    free_undone credit revoke debt_paid balance"""


@pytest.fixture
def store(request, source, budgetstore_db, budget_clock):
    budget_clock.set(NOW)
    yield from opened(request, source, budget_clock, "0.2.0")


@pytest.fixture
def release(source, budgetstore_db):
    return recorded(budgetstore_db if source == "database" else "sqlite", "0.2.0")


def lots(budget):
    return [(lot.request_id, lot.remaining) for lot in budget.balance("cost").lots]


def test_the_dump_has_rows_in_every_table_and_events_of_every_kind(empty_url):
    load_dump(empty_url, "0.2.0")
    with BudgetStore(empty_url) as store, store.engine.connect() as connection:
        tables = inspect(connection).get_table_names()
        assert {f"budgetstore_{name}" for name in TABLES.split()} <= set(tables)
        for table in tables:
            assert connection.scalar(text(f"SELECT count(*) FROM {table}")), table
        kinds = connection.scalars(text("SELECT kind FROM budgetstore_events"))
        assert set(kinds) == set(EVENT_KINDS.split())


def test_reads_and_cursors_give_what_they_gave_but_for_known_corrections(store, release):
    then, kept = release
    differences = changed(then, reads_0_2(store, without=AHEAD, since=MARCH))
    for budget, periods in HISTORIES.items():
        history = differences.pop(("histories", budget, "cost"))
        assert [(window["limit"], window["consumed"]) for window in history] == periods
    named = {differences.pop(key) for key in [*differences] if key[::2] == ("events", "request_id")}
    assert named == REQUEST_IDS
    assert differences == CORRECTIONS
    unread = [each.commit_index for each in store.follow(kept["cursor"]).events]
    assert unread == [each.commit_index for each in store.events(after=kept["cursor_after"])] != []


def test_repeated_calls_replay_or_are_duplicates_and_write_nothing(store, release):
    _, kept = release
    before, plans = store.events(), store.plans(history=True)
    wallet, kinds = store.budget("lots"), store.create_budget("kinds", limits=KINDS)
    store.define_plan("pro", {each.name: each for each in plans}["pro"].limits)
    store.create_budget("member", plan="pro")
    assert plans[1].limits["cost"] == [PRO["cost"]]
    for decision in (
        wallet.credit("cost", 500, request_id="live", expires=NOW + YEAR),
        wallet.credit("cost", 30, request_id="spent", priority=1),
        wallet.credit(
            "cost", 40, request_id="lapsed", priority=2, expires=MARCH + timedelta(days=1)
        ),
        wallet.revoke("revoked"),
        wallet.consume({"cost": 45}, request_id="two-lots"),
        kinds.consume({"calls": 60, "tokens": 40, "cost": 25}, request_id="warned", tags=TAGS),
        kinds.top_up("tokens", 15, request_id="kept"),
        kinds.revoke("charged-back"),
        store.correct(
            kept["refunded"], {"cost": 15}, event_id="wallet-refund", reason="billed twice"
        ),
        store.attach(kept["unpaid"]).commit(
            {"cost": 130}, overage="charge", tags={"outcome": "long"}
        ),
        store.budget("disk/photos").free({"bytes": 500}, request_id="delete-some"),
        store.budget("upgraded").set_plan("pro", event_id="upgrade"),
        store.budget("paused").resume(event_id="paid"),
    ):
        assert decision.replayed
    with pytest.raises(DuplicateRequestError):
        store.budget("rolled").consume({"cost": 80}, request_id="pruned", tags=TAGS)
    with pytest.raises(DuplicateRequestError):
        store.budget("org/eve@example.com").consume({"cost": 7}, request_id="eve-chat")
    assert (store.events(), store.plans(history=True)) == (before, plans)


def test_wallets_settle_refund_and_pay_their_debts(store, release, budget_clock):
    _, kept = release
    for name, left in {
        "claimed-period": [(None, 99)],
        "claimed-idle": [(None, 100)],
        "claimed-credit": [("pack", 499)],
    }.items():
        store.attach(kept[name]).commit({"cost": 80})  # paid by what lapsed while it was open
        assert lots(store.budget(name)) == left
        assert store.budget(name).remaining("cost") == left[0][1]

    store.correct(kept["refunded"], {"cost": 5}, event_id="again", reason="goodwill")
    assert lots(store.budget("refunded")) == [("first", 12), ("second", 100)]
    store.correct(kept["drew_on_two_lots"], {"cost": 20}, event_id="back", reason="goodwill")
    assert lots(store.budget("lots")) == [("spent", 10), ("live", 499)]  # 15 went to a lapsed lot
    store.correct(kept["partly-paid"], {"cost": 95}, event_id="less", reason="goodwill")
    assert lots(store.budget("partly-paid")) == [("pack", 5), ("too-little", 10)]

    unpaid = store.budget("unpaid")
    assert unpaid.balance("cost").debt == 30
    unpaid.credit("cost", 50, request_id="another")
    assert (unpaid.balance("cost").debt, lots(unpaid)) == (0, [("another", 20)])
    assert lots(store.budget("removed")) == [("kept", 40)]

    budget_clock.set(datetime(2025, 5, 1, tzinfo=UTC))
    for name, left in {
        "rolled": [(None, 149)],
        "lots": [("spent", 9), ("live", 499), ("upcoming", 90)],
        "member": [(None, 1499)],
    }.items():
        store.budget(name).consume({"cost": 1})
        assert lots(store.budget(name)) == left


def test_a_wallet_that_a_wrong_clock_wrote_is_rewound(store, budget_clock):
    wallet = store.budget(AHEAD)
    with pytest.raises(ClockError):
        wallet.consume({"cost": 1})
    wallet.rewind()
    assert wallet.remaining("cost") == 5_099
    budget_clock.set(datetime(2025, 5, 1, tzinfo=UTC))
    assert wallet.remaining("cost") == 5_100


def test_an_override_keeps_the_defaults_that_it_was_stored_with(store, budget_clock):
    budget_clock.set(datetime(2025, 5, 1, tzinfo=UTC))
    assert store.budget("overridden").remaining("cost") == 3_000


def test_plans_and_limits_bind_and_history_prunes(store, release, budget_clock):
    _, kept = release
    bob, kinds, photos = (store.budget(path) for path in ("org/bob", "kinds", "disk/photos"))
    bob.consume({"cost": 10})  # takes on two revisions and its parent's new anchor
    cost = bob.snapshot().resources["cost"]
    assert (cost.remaining, cost.resets_at) == (190, datetime(2025, 4, 24, 15, tzinfo=UTC))
    assert store.budget("org/cy").remaining("cost") == 150
    with pytest.raises(BudgetSuspendedError, match="overdue"):
        store.budget("paused").consume({"cost": 1})
    for resource, left in {"calls": 27, "tokens": 75, "runs": 2}.items():
        with pytest.raises(BudgetExceededError) as refusal:
            kinds.consume({resource: left + 1})
        assert refusal.value.remaining == left
    store.attach(kept["running"]).commit_all()
    assert kinds.remaining("runs") == 3
    photos.free({"bytes": 300}, request_id="delete-rest")
    assert photos.remaining("bytes") == 1000

    budget_clock.set(datetime(2025, 5, 1, tzinfo=UTC))
    leaving = store.budget("leaving")
    leaving.consume({"cost": 1})
    assert (leaving.snapshot().plan, leaving.remaining("calls")) == ("free", None)
    before = store.snapshots(budget="org"), store.snapshots(budget="refunded")
    assert store.verify().problems == []
    assert store.prune(budget_clock()).holds > 50
    assert (store.snapshots(budget="org"), store.snapshots(budget="refunded")) == before


def test_old_events_show_their_reasons_and_are_found_by_their_request_ids(store):
    events = store.events()
    reasons = {(each.kind, each.actor, each.reason) for each in events}
    assert ("correction", None, "billed twice") in reasons
    assert ("budget_suspended", None, "the invoice is overdue") in reasons
    named = [each for each in events if each.request_id]
    assert {"credit", "top_up", "revoke", "free", "consume"} <= {each.kind for each in named}
    for request_id in {each.request_id for each in named}:
        its = [each for each in named if each.request_id == request_id]
        assert store.events(request_id=request_id) == its
