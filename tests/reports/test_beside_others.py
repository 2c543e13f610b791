"""Reports beside writers, in a caller's transaction, beside others' history, and on old data."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from sqlalchemy import create_engine, event

from budgetstore import BudgetStore, Consume, HistoryPrunedError
from tests.docs.test_pages import ROOT, blocks_of
from tests.operations.test_plans import Meter
from tests.released.history import NOW
from tests.released.loading import EXPORT, load_dump
from tests.support.unused_database import unused_database  # noqa: F401

COST = {"cost": 1}


def test_a_report_reads_one_snapshot_and_keeps_no_writer_waiting(org, budget_url):
    org.consume(COST)
    engine = create_engine(budget_url)

    @event.listens_for(engine, "after_cursor_execute")
    def write_meanwhile(connection, cursor, statement, *_):
        if "count(" in statement:
            org.consume(COST)

    assert BudgetStore(engine).spending().total.amounts == COST
    engine.dispose()
    assert org.spending().total.calls == 3


def test_a_joined_report_sees_the_callers_work_and_leaves_its_settings(org, budget_store):
    with budget_store.engine.connect() as connection:
        if on_postgres := connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        joined = budget_store.using(connection)
        joined.budget("org").consume(COST, tags={"a": "b"})
        assert [row.key[1] for row in joined.spending(by=["day", "tag:a"])] == ["b"]
        if on_postgres:
            assert connection.exec_driver_sql("SHOW enable_seqscan").scalar() == "off"
        connection.rollback()
    assert org.spending(by="day") == []


@pytest.mark.parametrize("analyzed", [False, True])
def test_a_budgets_reads_pass_over_no_others_rows(org, budget_store, budget_url, analyzed):
    for name in ("quiet", "quiet-2", "shared"):
        org.child(name).child("leaf")
    history = [Consume("org/quiet-2/leaf", COST, also=["org/shared"]) for _ in range(1_500)]
    assert all(budget_store.apply(history))
    budget_store.budget("org/quiet/leaf").consume(COST)
    org.consume(COST, also=["org/quiet/leaf"])
    if analyzed:
        with budget_store.engine.begin() as connection:
            connection.exec_driver_sql("ANALYZE")

    engine = create_engine(budget_url, pool_size=1)
    meter, store, found = Meter(engine), BudgetStore(engine), {}
    store.check()  # SQLite loads its statistics once, which is no call's work
    for path in ("org/quiet", "org/quiet/leaf"):
        with meter.noting(f"spending of {path}", found):
            assert store.spending(budget=path, by=["month", "budget"]).total.calls == 2
    for path in ("org/quiet", "org/quiet/leaf", "org/quiet-2", "org/quiet-2/leaf"):
        for read in (store.holds, store.events):
            for backwards in (False, True):
                with meter.noting(f"{read.__name__} of {path}, {backwards=}", found):
                    assert len(read(budget=path, limit=2, newest_first=backwards)) == 2
    engine.dispose()
    assert {name: rows for name, rows in found.items() if not 0 < rows < 400} == {}


@pytest.mark.parametrize("source", ["database", "export"])
def test_what_the_release_pruned_is_not_reported_short(request, source, budgetstore_db):
    url = request.getfixturevalue("empty_url" if source == "database" else "budget_url")
    with BudgetStore(url, clock=lambda: NOW) as store:
        if source == "database":
            load_dump(url)
            store.migrate()
        else:
            store.import_from(EXPORT)
        with pytest.raises(HistoryPrunedError):
            store.spending()
        shared = next(hold for hold in store.holds() if hold.also)
        assert shared in store.holds(budget=shared.also[0])
        assert store.spending(budget=shared.also[0], since=shared.admitted_at).total.calls


def test_the_documented_loop_bills_each_charge_once_in_its_month(
    org, budget_store, budget_clock, tmp_path
):
    [block] = [
        code for code in blocks_of(ROOT / "docs/spending.md", "python") if "def bill" in code
    ]
    loop = {}
    exec("from __future__ import annotations\n" + block.partition("store.correct")[0], loop)
    send, sent = loop["send"], []

    def send_and_sometimes_crash(key, *charge):
        send(key, *charge)
        sent.append(key)
        if sent.count(key) == 1:
            raise ConnectionError

    def bill():
        while True:
            with suppress(ConnectionError):
                return loop["bill"](budget_store, tmp_path / "cursor")

    loop["send"] = send_and_sometimes_crash
    slow, late = org.spend({"cost": 50}, ttl=10**7), org.spend({"cost": 30}, ttl=60)
    refunded = org.consume({"cost": 7})
    bill()
    budget_clock.advance(timedelta(days=2))
    assert budget_store.reap_expired() == 1
    slow.commit({"cost": 40})
    bill()
    late.commit({"cost": 20})
    budget_store.correct(refunded.hold_id, {"cost": 2}, event_id="refund", reason="goodwill")
    org.consume({"cost": 100})
    over = org.child("capped", limits={"cost": 10}).spend({"cost": 10})
    over.commit({"cost": 410}, overage="charge")
    bill()
    budget_store.correct(over.id, {"cost": 10}, event_id="forgiven", reason="goodwill")
    over = org.child("other", limits={"cost": 10}).spend({"cost": 10})
    over.commit({"cost": 30}, overage="charge")
    bill()

    months = {"2030-05": Counter(), "2030-06": Counter()}
    for _, used_at, parts in loop["invoices"][0]:
        months[f"{used_at:%Y-%m}"].update(parts)
    reported = {
        f"{row.key[0]:%Y-%m}": Counter(charged=row.amounts["cost"], owed=row.owed.get("cost", 0))
        for row in org.spending(by="month")
    }
    assert months == reported
    assert months == {"2030-05": Counter(charged=62), "2030-06": Counter(charged=120, owed=20)}
