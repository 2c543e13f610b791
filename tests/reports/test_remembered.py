"""A store brings its large reports up to date from later events, and they stay exact."""

import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from budgetstore import AsyncBudgetStore, BudgetStore
from budgetstore.operations.reports import ranking, totals
from budgetstore.storage.queries import changes, spending
from budgetstore.testing import Clock
from tests.reports.test_against_holds import LONG, live

START = datetime(2030, 5, 29, tzinfo=UTC)
DAY = timedelta(days=1)


@pytest.fixture(autouse=True)
def keep_small_reports(monkeypatch):
    monkeypatch.setattr(totals, "WORTH_KEEPING", 1)
    monkeypatch.setattr(totals, "_EVENTS_FOR_A_CALL", 1_000)
    monkeypatch.setattr(ranking, "WORTH_KEEPING", 1)


@pytest.fixture
def ranges_read(monkeypatch):
    """The range of each report that reads calls other than the newest."""
    read, make = [], spending.ReportSums.__init__

    def noting(self, tx, chosen, grouping, only=(), among=None):
        read.extend([] if among else [(chosen.since, chosen.until)])
        make(self, tx, chosen, grouping, only, among)

    monkeypatch.setattr(spending.ReportSums, "__init__", noting)
    return read


def afresh(store, **asked):
    """A joined call uses nothing that the store remembers."""
    with store.engine.begin() as connection:
        return store.using(connection).spending(**asked)


def test_reports_stay_exact_through_a_history(budget_url):
    steps, corrected = count(), []

    class Watched(Clock):
        def advance(self, by):
            super().advance(by)
            if next(steps) % 20 == 19:
                compare()

    def compare():
        midnight = clock().replace(hour=0, minute=0, second=0, microsecond=0)
        for asked in (
            {"by": ["day", "tag:model"], "tz": "Asia/Kathmandu", "since": midnight - 3 * DAY},
            {"by": "budget", "depth": 2, "since": midnight - 3 * DAY, "until": midnight + DAY},
            {"by": ["budget", "day"], "budget": "a/t", "depth": 3, "top": 2},
            {"by": "budget", "budget": LONG, "tags": {"team": "x"}},
            {"by": "grant", "capability_id": "g"},
        ):
            assert store.spending(**asked) == afresh(store, **asked), asked
        corrected.append(len(store.events(kind="correction")))

    clock = Watched(START)
    with BudgetStore(budget_url, clock=clock) as store:
        live(store, clock, "UTC")
        compare()
    assert len({*corrected}) > 3


def test_calls_that_only_named_a_budget_can_be_left_out(budget_store):
    org, other = budget_store.create_budget("org"), budget_store.create_budget("other")
    org.child("ann").consume({"cost": 1}, also=[other])
    other.consume({"cost": 10}, also=[org])
    slow = other.spend({"cost": 100}, also=[org])

    def costs():
        return [org.spending(also=also).total.amounts["cost"] for also in (True, False)]

    assert costs() == [11, 1]
    slow.commit({"cost": 100})
    assert costs() == [111, 1]


def test_only_what_changed_is_read_again(budget_url, ranges_read):
    clock = Clock(START)
    with BudgetStore(budget_url, clock=clock) as store:
        org = store.create_budget("org")
        calls = []
        for _ in range(10):
            calls.append(org.consume({"cost": 10}))
            clock.advance(DAY)
        slow = org.spend({"cost": 50})

        def cost(since):
            return store.spending(by="day", since=since).total.amounts["cost"]

        assert cost(START) == 100
        slow.commit({"cost": 7})
        store.correct(calls[3].hold_id, {"cost": 4}, event_id="refund", reason="refund")
        org.record({"cost": 1000}, request_id="late", at=START + DAY)
        assert cost(START) == 1101
        assert len(ranges_read) == 1
        assert cost(START + DAY) == 1091
        [(since, until)] = ranges_read[1:]
        assert until - since == DAY // timedelta(microseconds=1)


def test_erasing_and_pruning_are_noticed(budget_url):
    clock = Clock(START)
    with BudgetStore(budget_url, clock=clock) as store:
        org = store.create_budget("org")
        for name in ("ann", "bob"):
            org.child(name, limits={"cost": 10}).consume({"cost": 5}, tags={"by": name})

        def named():
            ranked = [each.path for each in store.snapshots(order="use")]
            return repr([*store.spending(by=["budget", "tag:by"], since=START), *ranked])

        assert "ann" in named()
        store.budget("org/ann").erase(request_id="gone")
        assert "ann" not in named()
        assert "bob" in named()
        clock.advance(DAY)
        late = org.consume({"cost": 3})
        assert store.spending(since=clock()).total.amounts == {"cost": 3}
        store.correct(late.hold_id, {"cost": 1}, event_id="refund", reason="refund")
        assert store.prune(START + DAY / 2).holds == 2
        assert store.spending(since=clock()).total.amounts == {"cost": 1}


@pytest.mark.budgetstore_db("sqlite")
def test_a_restored_backup_is_noticed(budget_url):
    with (
        BudgetStore(budget_url) as store,
        closing(sqlite3.connect(store.engine.url.database)) as database,
        closing(sqlite3.connect(":memory:")) as backup,
    ):
        org = store.create_budget("org")
        database.backup(backup)
        org.consume({"cost": 1})
        assert store.spending().total.amounts == {"cost": 1}
        backup.backup(database)
        org.consume({"cost": 10})  # this gets the commit index of the call that was lost
        assert store.spending().total.amounts == {"cost": 10}


def test_an_async_store_keeps_its_reports_too(async_budget_url, ranges_read):
    async def leaders():
        async with AsyncBudgetStore(async_budget_url) as store:
            for name, used in {"ann": 3, "bob": 7}.items():
                budget = await store.create_budget(name, limits={"cost": 10})
                await budget.consume({"cost": used})
                [fullest] = await store.snapshots(order="use", limit=1)
                [largest] = await store.spending(by="budget", top=1)
                assert (fullest.path, *largest.key) == (name, name)

    asyncio.run(leaders())
    assert len(ranges_read) == 1


def test_a_rolled_back_call_is_not_remembered(budget_url):
    with BudgetStore(budget_url) as store:
        store.create_budget("org").consume({"cost": 1})
        with store.engine.connect() as connection:
            joined = store.using(connection)
            joined.budget("org").consume({"cost": 10})
            assert joined.spending().total.amounts == {"cost": 11}
            connection.rollback()
        store.budget("org").consume({"cost": 100})
        assert store.spending().total.amounts == {"cost": 101}


@pytest.mark.budgetstore_db("postgresql")
def test_a_call_that_commits_after_later_ones_is_counted_once(budget_url, ranges_read):
    with BudgetStore(budget_url) as store:
        _, _, quick = (store.create_budget(name, limits={"cost": 1000}) for name in "abc")
        quick.consume({"cost": 1})
        with store.engine.connect() as first, store.engine.connect() as second:
            store.using(first).budget("a").consume({"cost": 10})
            store.using(second).budget("b").consume({"cost": 100})
            quick.consume({"cost": 1})

            def seen():
                ranked = "".join(each.path for each in store.snapshots(order="use"))
                return store.spending().total.amounts["cost"], ranked

            assert seen() == seen() == (2, "c")
            second.commit()
            assert seen() == seen() == (102, "bc")
            first.commit()
            assert seen() == seen() == (112, "bac")
        assert len(ranges_read) == 1


@pytest.mark.budgetstore_db("postgresql")
@pytest.mark.parametrize("watched", ["_EVENTS_WATCHED", "_GAPS_WATCHED"])
@pytest.mark.parametrize("reported_before", [False, True])
def test_a_transaction_that_outlasts_the_watched_gaps_is_counted(
    budget_url, monkeypatch, watched, reported_before
):
    monkeypatch.setattr(changes, watched, 2)
    with BudgetStore(budget_url) as store:
        _, quick = (store.create_budget(name, limits={"cost": 1000}) for name in "ab")
        quick.consume({"cost": 1})

        def seen():
            ranked = "".join(each.path for each in store.snapshots(order="use"))
            return store.spending().total.amounts["cost"], ranked

        assert not reported_before or seen() == (1, "b")
        with store.engine.connect() as slow, store.engine.connect() as failing:
            store.using(slow).budget("a").consume({"cost": 100})
            for _ in range(3):
                quick.consume({"cost": 1})
                store.using(failing).budget("b").consume({"cost": 10})
                failing.rollback()
            quick.consume({"cost": 1})
            assert seen() == (5, "b")
            slow.commit()
        assert seen() == (105, "ab")
