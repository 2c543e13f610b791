"""A cycle under each kind of limit."""

from datetime import UTC, datetime, timedelta
from functools import partial

from sqlalchemy import create_engine

from benchmarks.harness import COST, DATABASES, PLENTY, Lab, Table, side_by_side
from budgetstore import BudgetStore, Concurrent, Limit
from budgetstore.testing import Clock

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


def limits(lab: Lab) -> Table:
    table = Table(["Work", "Database", "Takes", "Beside that"])
    for database, title in DATABASES.items():
        with lab.migrated(database) as url:
            times = _cycles(url)
            for name, each in zip(KINDS, times, strict=True):
                ratio = f"{each / times[0]:.2f}x the monthly"
                table.add(f"A cycle under {name}", title, f"{each * 1e6:,.0f} µs", ratio)
    return table
