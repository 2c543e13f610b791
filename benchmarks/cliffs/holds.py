"""Calls that meet very many holds or children."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from statistics import median

from benchmarks.filling import at_rest
from benchmarks.harness import DATABASES, Lab, Row, milliseconds, new_id, sized, timed
from budgetstore import Budget, BudgetExceededError, BudgetStore, BusyError, Reserve
from budgetstore.testing import Clock

EXPIRED = sized(20_000)
CHILDREN, FEW_CHILDREN = sized(1_000_000), 100
_BATCH, _TIMES = 1_000, 7


def expired_holds(lab: Lab) -> Iterator[Row]:
    """A request needs all the room that expired holds have, and is repeated until admitted."""
    for database, title in DATABASES.items():
        clock = Clock(datetime.now(UTC))
        with lab.migrated(database) as url, BudgetStore(url, clock=clock) as store:
            budget = store.create_budget("acme", limits={"cost": EXPIRED})
            for start in range(0, EXPIRED, _BATCH):
                count = min(_BATCH, EXPIRED - start)
                assert all(store.apply([Reserve(budget, {"cost": 1}, ttl=1)] * count))
            at_rest(store)
            clock.advance(2)
            busy, refused, started = 0, 0, time.perf_counter()
            while True:
                try:
                    budget.consume({"cost": EXPIRED})
                    break
                except BusyError:
                    busy += 1
                except BudgetExceededError:
                    refused += 1
            seconds = time.perf_counter() - started
        result = f"admitted in {seconds:.1f} s, after {refused} refusals and {busy} BusyError"
        yield f"A call behind {EXPIRED:,} expired holds", title, result, "no refusal"


def _add_children(store: BudgetStore, count: int) -> None:
    """Copies of the one child's rows. They have no journal, which `free` does not miss."""
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
    # As long as real ids, and in order so that filling is quick.
    budget_id = f"'{'0' * 22}' || CAST(1000000000 + i AS TEXT)"
    budget = "parent_id, made_with, limits, cancelled, account, version"
    counter = "resource, ends_at, starts_at, consumed, reserved, unaccounted, per, account"
    first_child = "SELECT budget_id FROM budgetstore_budgets WHERE path = 'acme/first'"
    with store.engine.begin() as connection:
        run = connection.exec_driver_sql
        run(
            f"INSERT INTO budgetstore_budgets (budget_id, name, path, {budget}) {numbers} "
            f"SELECT {budget_id}, CAST(i AS TEXT), 'acme/' || CAST(i AS TEXT), {budget} "
            f"FROM n, budgetstore_budgets WHERE budget_id = ({first_child})"
        )
        run(
            f"INSERT INTO budgetstore_counters (budget_id, {counter}) {numbers} "
            f"SELECT {budget_id}, {counter} "
            f"FROM n, budgetstore_counters WHERE budget_id = ({first_child})"
        )
        run(
            f"UPDATE budgetstore_counters SET consumed = consumed + {count} "
            "WHERE budget_id = (SELECT budget_id FROM budgetstore_budgets WHERE path = 'acme')"
        )


def _longest_wait(url: str, work: Callable[[], object]) -> tuple[float, float]:
    """How long the work took, and the longest that a child's calls took meanwhile."""
    with BudgetStore(url, lock_timeout=60) as other, ThreadPoolExecutor(1) as pool:
        call = partial(other.budget("acme/first").consume, {"bytes": 1})
        waits, took = [timed(call)], pool.submit(timed, work)
        while not took.done():
            waits.append(timed(call))
            time.sleep(0.01)
        return took.result(), max(waits[1:] or waits)


def _frees(lab: Lab, database: str, children: int) -> dict[str, float]:
    with lab.migrated(database) as url, BudgetStore(url) as store:
        root = store.create_budget("acme")
        charges = [root.consume({"bytes": 100}).hold_id for _ in range(_TIMES)]
        root.child("first").consume({"bytes": 1})
        _add_children(store, children - 1)
        at_rest(store)

        def free(budget: Budget = root) -> None:
            budget.free({"bytes": 1}, request_id=new_id())

        def on_a_new_handle() -> float:
            with BudgetStore(url) as new:
                new.budget("acme").remaining("bytes")
                return timed(partial(free, new.budget("acme")))

        def refund(hold_id: str) -> None:
            store.correct(hold_id, {"bytes": 50}, event_id=new_id(), reason="asked")

        first, longest_wait = _longest_wait(url, free)
        return {
            "The first `free` ever": first,
            "A child's longest call during that first `free`": longest_wait,
            "A later `free`": median(timed(free) for _ in range(_TIMES)),
            "A new handle's `free`": median(on_a_new_handle() for _ in range(_TIMES)),
            "A refund after a `free`": median(timed(partial(refund, each)) for each in charges),
        }


def free_with_many_children(lab: Lab) -> Iterator[Row]:
    for database, title in DATABASES.items():
        few, many = _frees(lab, database, FEW_CHILDREN), _frees(lab, database, CHILDREN)
        for work, seconds in many.items():
            reference = f"{milliseconds(few[work])} with {FEW_CHILDREN} children"
            result = milliseconds(seconds)
            yield f"{work}, on a root with {CHILDREN:,} children", title, result, reference
