"""A cycle under a plan with an allowance, lots and two more limits, against a monthly limit."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from itertools import islice
from random import Random

from sqlalchemy import create_engine

from benchmarks.contention import in_processes, load
from benchmarks.harness import (
    COST,
    DATABASES,
    MONTHLY,
    PLENTY,
    Lab,
    Table,
    Work,
    side_by_side,
    sized,
)
from budgetstore import (
    Allowance,
    BudgetStore,
    Command,
    Concurrent,
    Consume,
    CreateBudget,
    Credit,
    Limit,
)

CHILDREN, SPENT_LOTS, LOTS = sized(10_000), sized(5_000), 20
PRO = {
    "cost": [Allowance(PLENTY, per="month"), Limit(PLENTY, rolling=timedelta(hours=5))],
    "runs": Concurrent(1_000),
}


def _cycle(store: BudgetStore, path: str, request_id: str) -> None:
    held = {"cost": 10} if path.startswith("monthly") else {"cost": 10, "runs": 1}
    store.budget(path).spend(held, request_id=request_id).commit({"cost": COST})


def _any_child(root: str, url: str) -> Work:
    store, pick = BudgetStore(create_engine(url)), Random().randrange
    return lambda request_id: _cycle(store, f"{root}/{pick(CHILDREN)}", request_id)


def _commands(roots: list[str]) -> Iterator[Command]:
    for root in roots:
        yield from (CreateBudget(f"{root}/{n}") for n in range(CHILDREN))
    for n in range(SPENT_LOTS):
        yield Credit("veteran", "cost", COST, request_id=f"spent-{n}", priority=1)
        yield Consume("veteran", {"cost": COST})
    for root in ("pro", "veteran"):
        yield from (Credit(root, "cost", PLENTY, request_id=f"pack-{n}") for n in range(LOTS))


def _fill(store: BudgetStore) -> None:
    store.define_plan("pro", PRO)
    store.create_budget("monthly", limits=MONTHLY)
    for root in ("pro", "veteran"):
        store.create_budget(root, plan="pro")
    commands = _commands(["monthly", "pro"])
    while batch := [*islice(commands, 1_000)]:
        assert all(result.allowed for result in store.apply(batch))


def credits(lab: Lab) -> Table:
    table = Table(["Work", "Database", "µs", "Under a monthly limit", "Ratio", "Target"])
    for database, title in DATABASES.items():
        with lab.migrated(database) as url, BudgetStore(create_engine(url)) as store:
            _fill(store)
            cycles = ((partial(_cycle, store, root), 100) for root in ("monthly", "pro", "veteran"))
            monthly, pro, veteran = side_by_side(*cycles)
            crowds = [
                1 / load(partial(in_processes, partial(_any_child, root, url), 4)).rate
                for root in ("pro", "monthly")
            ]
        for work, ours, theirs in (
            (f"An allowance, {LOTS} lots, a rolling and a concurrency limit", pro, monthly),
            (f"The same after {SPENT_LOTS:,} spent lots", veteran, monthly),
            (f"The same through {CHILDREN:,} children, 4 processes", *crowds),
        ):
            figures = f"{ours * 1e6:,.0f}", f"{theirs * 1e6:,.0f}", f"{ours / theirs:.2f}x"
            table.add(work, title, *figures, "1.5x" if ours <= 1.5 * theirs else "1.5x, missed")
    return table
