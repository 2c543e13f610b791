"""Statements beside writers, in a caller's transaction, and after a long history."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import create_engine, event

from budgetstore import Allowance, BudgetStore, BusyError, Consume
from tests.operations.test_plans import Meter

START, DAY = datetime(2031, 1, 1, tzinfo=UTC), timedelta(days=1)
COST = {"cost": 1}


def used(statement):
    return [line.amount for line in statement.lines if line.kind == "used"]


@pytest.fixture
def acme(budget_store, budget_clock):
    budget_clock.set(START)
    return budget_store.create_budget("acme", limits={"cost": Allowance(10_000)})


@pytest.mark.not_on_citus
def test_a_statement_is_of_one_instant_and_keeps_no_writer_waiting(
    acme, budget_store, budget_clock, budget_url
):
    calls = []
    for day in (1, 2):
        budget_clock.set(START + day * DAY)
        calls.append(acme.consume({"cost": 10 * day}).hold_id)
    engine = create_engine(budget_url)

    @event.listens_for(engine, "before_cursor_execute")
    def refund_meanwhile(connection, cursor, statement, *_):
        if "spans" in statement:
            budget_store.correct(calls[1], COST, event_id="refund", reason="too slow")

    found = BudgetStore(engine, clock=budget_clock).budget("acme").statement("cost")
    engine.dispose()
    assert (used(found), found.closing) == ([-10, -20], 9970)
    assert acme.balance("cost").net == 9989


def test_joined_reads_see_the_callers_work(acme, budget_store, budget_clock):
    budget_clock.set(START + 40 * DAY)
    with budget_store.engine.connect() as connection:
        joined = budget_store.using(connection)
        joined.budget("acme").consume(COST)
        assert used(joined.budget("acme").statement("cost")) == [-1]
        assert [row.used for row in joined.credit_report("cost")] == [0, -1]
        connection.rollback()
    assert used(acme.statement("cost")) == []


def test_a_report_does_not_count_a_budget_that_is_erased_meanwhile(acme, budget_store, monkeypatch):
    monkeypatch.setattr("budgetstore.operations.statements.credit_report._AT_ONCE", 1)
    with pytest.raises(BusyError, match="erased while the report was read"):
        budget_store.credit_report("cost", progress=lambda _: acme.erase(request_id="ticket"))
    assert budget_store.credit_report("cost").total.granted == 10_000


@pytest.mark.parametrize("analyzed", [False, True])
def test_a_statement_passes_over_no_earlier_calls_and_no_others(
    acme, budget_store, budget_clock, budget_url, analyzed
):
    monthly = {"cost": Allowance(10_000, per="month")}
    root, member = (
        budget_store.create_budget("root", limits=monthly),
        acme.child("ann", limits=monthly),
    )
    calls = [Consume(member, COST), Consume(root, COST), Consume("acme", COST, also=[root])]
    assert all(budget_store.apply(calls * 600))
    other, shared = map(budget_store.create_budget, ("other", "shared"))
    for day in (100, 101):
        budget_clock.set(START + day * DAY)
        assert all(budget_store.apply(calls + [Consume(other, COST, also=[shared])] * 300))
    if analyzed:
        with budget_store.engine.begin() as connection:
            connection.exec_driver_sql("ANALYZE")
    engine = create_engine(budget_url, pool_size=1)
    meter, store, found = Meter(engine), BudgetStore(engine, clock=budget_clock), {}
    store.check()  # SQLite loads its statistics once, which is no call's work
    for path, amount in (("acme", -2), ("root", -2), ("acme/ann", -1)):
        with meter.noting(path, found):
            statement = store.budget(path).statement("cost", since=START + 95 * DAY)
        assert used(statement) == [amount, amount]
    engine.dispose()
    assert {name: rows for name, rows in found.items() if not 0 < rows < 300} == {}
