"""Eight processes on a barrier, for one cold round and two warm ones.

A cold worker locks and then reads. Warm workers all remember the same state, so each sends a
guarded write, of which only one may land. A round has a grant and a root budget of its own name.
Half of the workers have an engine with default settings, and the rest come in each other way.
"""

from contextlib import suppress

from budgetstore import BudgetExceededError, BudgetStore, Grant, NotFoundError
from tests.support.processes import CONTEXT, run_in_processes
from tests.support.waiting import PATIENCE
from tests.support.ways import way_for, way_in

WORKERS = 8
ROUNDS = ("cold", "warm", "warm-again")


def grant(name):
    return Grant(name, max_total_cost=100)


def race(url, pooled_url, clock, work, warm=None):
    """Run `work(store, round_name, index)`, and give each round's results by worker."""
    barrier = CONTEXT.Barrier(WORKERS)
    arguments = (url, pooled_url, clock, barrier, work, warm)
    results = run_in_processes(_rounds, WORKERS, *arguments, timeout=150)
    with BudgetStore(url) as store:
        assert store.verify().problems == []
    return dict(zip(ROUNDS, zip(*results, strict=True), strict=True))


def _rounds(index, url, pooled_url, clock, barrier, work, warm):
    results, way = [], way_for(index)
    given = way_in(pooled_url if way == "pgbouncer" else url, way)
    with BudgetStore(given, clock=clock, lock_timeout=PATIENCE) as store:
        store.check()
        for name in ROUNDS:
            if warm and name != "cold":
                warm(store, name, index)
            barrier.wait()
            results.append(work(store, name, index))
    return results


def warm_grant(store, name, _index):
    """One worker writes this, and the others remember the result by replaying it."""
    store.authorize(grant(name), "warm-up", exposure=0)


def warm_tree(store, path, _index):
    """A call that fails once it has read the lineage leaves it remembered, and writes nothing."""
    with suppress(NotFoundError):
        store.budget(path).consume({"cost": 1}, also=[f"{path}/missing"])


def admitted(admit, *arguments, **options):
    """What the call returns, or None if a cap refuses it."""
    with suppress(BudgetExceededError):
        return admit(*arguments, **options)
    return None


def counters(budget):
    cost = budget.snapshot().resources["cost"]
    return cost.consumed, cost.reserved
