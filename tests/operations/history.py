"""A short history with a row in every table, and ways to read and disturb a store."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from io import StringIO
from itertools import count
from threading import Event, Semaphore

from budgetstore import Grant, Limit

NOON = datetime(2025, 3, 10, 12, tzinfo=UTC)
SECOND, DAY = timedelta(seconds=1), timedelta(days=1)
GRANT = Grant("search", max_cost_per_invocation=10, max_total_cost=100)
OPEN_HOLD = "budget-hold:open:search:0"


def write_history(store, clock):
    daily = Limit(20, per="day", alert_at=(50,))
    team = store.create_budget("acme", limits={"cost": [100, daily]}).child("équipe")
    person = store.create_budget("ann", limits={"tokens": 50})
    store.spend(GRANT, "pruned", budget=team).commit(4)
    clock.advance(DAY)
    store.prune(clock())
    store.spend(GRANT, "paid").commit(7)
    store.correct("budget-hold:paid:search:0", 6, event_id="refund", reason="goodwill")
    store.authorize(GRANT, "open", ttl=60)
    store.authorize(GRANT, "refused", exposure=11)
    store.budget("acme").top_up("cost", 5, request_id="boost", per="day")
    team.consume({"cost": 13, "tokens": 2}, request_id="used", also=[person])
    team.reserve({"cost": 1}, request_id="twice").release()
    held = team.reserve({"cost": 2}, request_id="twice")
    held.grow({"cost": 1}, event_id="more")
    held.extend(600, event_id="longer")
    person.set_limits({"tokens": 40}, event_id="lower")
    person.cancel()
    store.follow()


def balances(store):
    found, budgets = [store.usages()], store.budgets()
    for budget in budgets:
        budgets += budget.children()
        snapshot = budget.snapshot()
        found.append((snapshot, [budget.history(name) for name in snapshot.resources]))
    return found


def everything(store):
    return balances(store), store.holds(), store.events()


def exported(store):
    stream = StringIO()
    store.export_to(stream)
    return stream.getvalue()


def run_sql(store, statement):
    with store.engine.begin() as connection:
        connection.exec_driver_sql(statement)


@contextmanager
def traffic(store, writers=3):
    """Threads that each spend 1 at a time, on a grant of their own and one shared tree.

    Gives a function that sets off some more calls, and the list of those that have finished.
    """
    tree, stopping, done = store.create_budget("busy"), Event(), []
    allowance, finished = Semaphore(0), Semaphore(0)

    def write(name):
        for number in count():
            allowance.acquire()
            if stopping.is_set():
                return
            store.spend(Grant(name), str(number), exposure=2, budget=tree).commit(1)
            done.append((name, str(number)))
            finished.release()

    def keep_busy(calls=12):
        """Returns once half of them are done, so that the rest overlap what comes next."""
        while finished.acquire(blocking=False):
            pass
        allowance.release(calls)
        for _ in range(calls // 2):
            assert finished.acquire(timeout=60)

    with ThreadPoolExecutor(writers) as pool:
        running = [pool.submit(write, f"writer-{number}") for number in range(writers)]
        try:
            yield keep_busy, done
        finally:
            stopping.set()
            allowance.release(writers)
            for each in running:
                each.result()
