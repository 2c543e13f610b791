"""A month's statement after one year and after ten, and the credit report for many customers."""

import tracemalloc
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks.filling import apply_all, at_rest
from benchmarks.harness import (
    COST,
    DATABASES,
    Lab,
    Table,
    milliseconds,
    side_by_side,
    sized,
    timed,
)
from budgetstore import Allowance, BudgetStore, Consume, CreateBudget, Credit
from budgetstore.testing import Clock

CUSTOMERS, CALLS = sized(100_000), 10_000
_CALLS_IN_OTHER_MONTHS, _BATCH = 500, 1_000
_YEAR = 2037
MONTH = {"since": datetime(_YEAR, 2, 1, tzinfo=UTC), "until": datetime(_YEAR, 3, 1, tzinfo=UTC)}
_PLAN = {"credits": Allowance(10**6, per="month", rollover=10**5)}


def _fill_years(store: BudgetStore, clock: Clock) -> None:
    """Two customers have the same last year. One has nine more before it."""
    paths = []
    for number in range(-120, 0):
        year, month = divmod(_YEAR * 12 + 2 + number, 12)
        clock.set(start := datetime(year, month + 1, 1, tzinfo=UTC))
        if number in (-120, -12):
            paths.append(store.create_budget("newer" if paths else "older", limits=_PLAN).path)
        steps, calls = (1_000, CALLS) if number == -1 else (2, _CALLS_IN_OTHER_MONTHS)
        for step in range(steps):
            clock.set(start + timedelta(days=28) * step / steps)
            apply_all(
                store, [Consume(path, {"credits": COST}) for path in paths] * (calls // steps)
            )
    clock.set(MONTH["until"] + timedelta(days=2))


def _fill_customers(store: BudgetStore, clock: Clock) -> None:
    """Each signs up on some day in January, which is its anchor. One in five spends, and buys."""
    store.define_plan("pro", _PLAN)
    starts = range(0, CUSTOMERS, _BATCH)
    for month in (1, 2, 3):
        for first in starts:
            clock.set(
                datetime(_YEAR, month, 1, tzinfo=UTC) + timedelta(days=28) * first / CUSTOMERS
            )
            paths = [f"customer-{n}" for n in range(first, min(first + _BATCH, CUSTOMERS))]
            if month == 1:
                apply_all(store, [CreateBudget(p, plan="pro", anchor=clock()) for p in paths])
            commands: list = [Consume(path, {"credits": COST}) for path in paths[::5]] * 2
            if month == 2:
                pack = partial(Credit, resource="credits", amount=500, request_id="pack", price=900)
                commands[:0] = map(pack, paths[::5])
            apply_all(store, commands)
    clock.set(datetime(_YEAR, 4, 3, tzinfo=UTC))


def _peak_memory(store: BudgetStore, balances: int) -> float:
    """The most megabytes in use while the report reads this many balances."""
    read = []

    def stop_in_time(count: int) -> None:
        read.append(count)
        if sum(read) >= balances:
            raise StopIteration

    tracemalloc.start()
    try:
        store.credit_report("credits", progress=stop_in_time, **MONTH)
    except StopIteration:
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
    raise AssertionError("the report read too few balances")


def statements(lab: Lab) -> Table:
    table = Table(["Work", "Database", "Time", "Target"])
    for database, title in DATABASES.items():
        clock = Clock()
        with lab.migrated(database) as url, BudgetStore(url, clock=clock) as store:
            _fill_years(store, clock)
            at_rest(store)
            reads = [
                partial(store.budget(p).statement, "credits", **MONTH) for p in ("newer", "older")
            ]
            assert (
                sum(line.amount for line in reads[1]().lines if line.kind == "used")
                == -CALLS * COST
            )
            times = side_by_side(*((lambda _, read=read: read(), 3) for read in reads))
        for years, seconds in zip(("one year", "ten years"), times, strict=True):
            work = f"A month with {CALLS:,} calls, after {years}"
            table.add(work, title, milliseconds(seconds), "100 ms" + ", missed" * (seconds > 0.1))
        table.publish(f"A month's statement with {CALLS:,} calls", title, milliseconds(times[1]))
        with lab.migrated(database) as url, BudgetStore(url, clock=clock) as store:
            _fill_customers(store, clock)
            at_rest(store)
            seconds = timed(partial(store.credit_report, "credits", **MONTH))
            few, many = (_peak_memory(store, CUSTOMERS // share) for share in (100, 25))
        work = f"A month's credit report, {CUSTOMERS:,} customers"
        table.add(work, title, f"{seconds:.0f} s", "60 s" + ", missed" * (seconds > 60))
        table.publish(work, title, f"{seconds:.0f} s")
        work = f"Its peak memory after {CUSTOMERS // 100:,} and {CUSTOMERS // 25:,}"
        table.add(work, title, f"{few:.0f} MB, {many:.0f} MB", "flat")
    return table
