"""A cycle under each kind of limit, and adding a window to a budget with a long history."""

import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from multiprocessing import get_context

from sqlalchemy import create_engine

from benchmarks.harness import COST, DATABASES, PLENTY, Lab, Table, side_by_side, sized
from budgetstore import BudgetStore, Concurrent, Consume, Limit
from budgetstore.testing import Clock

HOLDS = sized(100_000)
HOURS_5 = timedelta(hours=5)
MONTHLY = Limit(PLENTY, per="month")
KINDS = {
    "a monthly limit": MONTHLY,
    "a rolling limit with every bucket in use": Limit(PLENTY, rolling=HOURS_5),
    "a window from first use": Limit(PLENTY, per=HOURS_5),
    "a concurrency limit": Concurrent(PLENTY),
}


def _cycle(store: BudgetStore, path: str, request_id: str) -> None:
    store.budget(path).spend({"cost": 10}, request_id=request_id).commit({"cost": COST})


def _cycles(url: str) -> list[float]:
    clock = Clock(datetime.now(UTC))
    with BudgetStore(create_engine(url), clock=clock) as store:
        budgets = [store.create_budget(name, limits={"cost": KINDS[name]}) for name in KINDS]
        for _ in range(130):
            clock.advance(HOURS_5 / 60)
            for budget in budgets:
                budget.consume({"cost": COST})
        return side_by_side(*((partial(_cycle, store, name), 60) for name in KINDS))


def _add_window(url: str, path: str) -> float:
    with BudgetStore(create_engine(url)) as store:
        store.budget(path).snapshot()  # which connects
        started = time.perf_counter()
        store.budget(path).set_limits({"cost": MONTHLY})
        return time.perf_counter() - started


def _adding(url: str, store: BudgetStore, path: str) -> tuple[float, float]:
    """How long it takes, and the slowest call meanwhile of another process on the same budget."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        adding, slowest = pool.submit(_add_window, url, path), 0.0
        while not adding.done():
            started = time.perf_counter()
            store.budget(path).consume({"cost": 1})
            slowest = max(slowest, time.perf_counter() - started)
            time.sleep(0.01)
        return adding.result(), slowest


def limits(lab: Lab) -> Table:
    table = Table(["Work", "Database", "Takes", "Beside that"])
    for database, title in DATABASES.items():
        with lab.migrated(database) as url, BudgetStore(create_engine(url)) as store:
            times = _cycles(url)
            for name, each in zip(KINDS, times, strict=True):
                ratio = f"{each / times[0]:.2f}x the monthly"
                table.add(f"A cycle under {name}", title, f"{each * 1e6:,.0f} µs", ratio)
            for name in ("large", "small", "person"):
                store.create_budget(name)
            for _ in range(HOLDS // 1_000):
                store.apply([Consume("large", {"cost": 1}, also=["person"]) for _ in range(1_000)])
            for path, work in (
                ("large", f"{HOLDS:,} holds"),
                ("small", "a few holds beside those"),
            ):
                took, slowest = _adding(url, store, path)
                waited = f"others wait at most {slowest * 1e3:,.0f} ms"
                table.add(f"Adding a window over {work}", title, f"{took * 1e3:,.0f} ms", waited)
    return table
