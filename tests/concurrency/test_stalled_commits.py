"""A thread that stalls in the middle of a commit, for so long that another takes over its line."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Event, current_thread, main_thread

from budgetstore import BudgetStore
from budgetstore.work.waiting import threads
from tests.support.waiting import PATIENCE


def test_the_stalled_call_is_not_made_for_it_as_well(budget_url, monkeypatch):
    stalled, resume = Event(), Event()

    def clock():
        if current_thread() is not main_thread():
            stalled.set()
            resume.wait(PATIENCE)
        return datetime.now(UTC)

    monkeypatch.setattr(threads, "_LONGEST_COMMIT", 0)
    with BudgetStore(budget_url, clock=clock) as store, ThreadPoolExecutor() as pool:
        acme = store.create_budget("acme", limits={"cost": 100})
        spending = pool.submit(acme.spend, {"cost": 60})
        stalled.wait(PATIENCE)
        acme.consume({"cost": 1})
        resume.set()
        spending.result().commit({"cost": 9})
        assert acme.remaining("cost") == 90
