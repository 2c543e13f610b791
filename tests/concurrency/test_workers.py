"""Workers as they are deployed: each with its own engine, and every setting left alone."""

import pytest
from sqlalchemy import create_engine, text
from sqlalchemy.orm import Session

from budgetstore import BudgetStore, Limit
from tests.concurrency.observing import connected
from tests.concurrency.racing import counters
from tests.integration.workloads import in_threads
from tests.support.processes import run_in_processes

CYCLES = 30


def spend_on_one_budget(_index, url):
    engine = create_engine(url)
    with BudgetStore(engine) as store:
        for _ in range(CYCLES):
            store.budget("org").spend({"cost": 2}).commit({"cost": 1})


def test_six_workers_on_one_budget_neither_deadlock_nor_time_out(budget_url):
    with BudgetStore(budget_url) as store:
        org = store.create_budget("org", limits={"cost": Limit(10**6, per="month")})
        run_in_processes(spend_on_one_budget, 6, budget_url, timeout=100)
        assert counters(org) == (6 * CYCLES, 0)
        assert store.verify().problems == []


def test_a_repeat_replays_whether_or_not_it_is_joined(budget_url, org):
    engine = create_engine(budget_url)
    store = BudgetStore(engine, lock_timeout=60)
    store.budget("org").consume({"cost": 1}, request_id="paid")

    def repeat(index):
        replays = 0
        for _ in range(40):
            with Session(engine) as session, session.begin():
                budget = (store.using(session) if index % 2 else store).budget("org")
                replays += budget.consume({"cost": 1}, request_id="paid").replayed
        return replays

    assert in_threads(4, repeat) == [40] * 4
    assert counters(org) == (1, 0)
    engine.dispose()


@pytest.mark.budgetstore_db("postgresql")
@pytest.mark.parametrize("pruned", [False, True], ids=["whole", "pruned"])
@pytest.mark.parametrize("handle", ["old", "new"])
def test_commit_indexes_go_on_rising_when_the_sequence_was_not_copied(
    budget_url, budget_store, budget_clock, org, pruned, handle
):
    """As after a cutover by logical replication."""
    highest = max(org.consume({"cost": 1}).commit_index for _ in range(5))
    if pruned:
        budget_clock.advance(3_600)
        budget_store.prune(budget_clock())
    with connected(budget_url) as connection:
        connection.execute(text("ALTER SEQUENCE budgetstore_events_commit_index_seq RESTART"))
        connection.commit()
    with BudgetStore(budget_url, clock=budget_clock) as fresh:
        budget = org if handle == "old" else fresh.budget("org")
        first, second = (budget.consume({"cost": 1}).commit_index for _ in range(2))
    assert highest < first < second
    assert counters(org) == (7, 0)
    assert budget_store.verify().problems == []
