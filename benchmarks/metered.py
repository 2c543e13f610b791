"""Postpaid use, seats and `record`, against the plain calls that they stand in for."""

import asyncio
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import create_engine

from benchmarks.harness import COST, DATABASES, PLENTY, Lab, Table, Work, side_by_side
from budgetstore import Allowance, AsyncBudgetStore, BudgetStore, Consume, Record

BATCH = 200
AMOUNTS = {"cost": COST}
Case = tuple[str, Work, Work, int, float]  # a title, ours, the plain call, repeats, and the target


def _fill(url: str) -> None:
    long_ago = datetime.now(UTC) - timedelta(days=400)
    with BudgetStore(url, clock=lambda: long_ago) as store:
        store.create_budget("plain", limits={"cost": Allowance(PLENTY, "month")})
        store.create_budget("late", limits={"cost": Allowance(PLENTY, "month")})
        by_the_seat = Allowance(10, "month", postpaid=PLENTY, per_seat=True)
        store.create_budget("postpaid", limits={"cost": by_the_seat}, seats=5)


def _cases(store: Any, wait: Callable[[Any], Any]) -> Iterator[Case]:
    """`wait` gives the result of a call, so that the same cases serve both kinds of store."""
    plain, late, postpaid = map(store.budget, ("plain", "late", "postpaid"))
    this_month = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0)

    def cycle(budget: Any, request_id: str) -> None:
        wait(wait(budget.spend({"cost": 10}, request_id=request_id)).commit(AMOUNTS))

    def consume(request_id: str) -> None:
        wait(plain.consume(AMOUNTS, request_id=request_id))

    def record(at: datetime, request_id: str) -> None:
        wait(late.record(AMOUNTS, request_id=request_id, at=at))

    def apply(make: Callable[..., Any], stem: str) -> None:
        assert all(wait(store.apply(make(request_id=f"{stem}-{n}") for n in range(BATCH))))

    yield "A postpaid cycle with seats", partial(cycle, postpaid), partial(cycle, plain), 50, 1.2
    consumes = partial(apply, partial(Consume, plain, AMOUNTS))
    for when, at in (("this month", this_month), ("last month", this_month - timedelta(days=2))):
        yield f"`record` for {when}", partial(record, at), consume, 100, 1.5
        records = partial(apply, partial(Record, late, AMOUNTS, at=at))
        yield f"The same, {BATCH} in an `apply`", records, consumes, 2, 1.5


def _ratios(store: Any, wait: Callable[[Any], Any]) -> Iterator[tuple[str, float, float]]:
    for title, ours, plain, repeats, target in _cases(store, wait):
        our_time, plain_time = side_by_side((ours, repeats), (plain, repeats))
        yield title, our_time / plain_time, target


async def _awaited(call: Any) -> Any:
    return await call


def metered(lab: Lab) -> Table:
    table = Table(["Against a plain cycle or `consume`", "Database", "Blocking", "Async", "Target"])
    for database, name in DATABASES.items():
        with lab.migrated(database) as url, asyncio.Runner() as runner:
            _fill(url)
            with BudgetStore(create_engine(url)) as store:
                blocking = [*_ratios(store, lambda result: result)]
            async_store = AsyncBudgetStore(url)
            awaited = [*_ratios(async_store, lambda call: runner.run(_awaited(call)))]
            runner.run(async_store.close())
        for (title, first, target), (_, second, _) in zip(blocking, awaited, strict=True):
            missed = ", missed" if max(first, second) > target else ""
            table.add(title, name, f"{first:.2f}x", f"{second:.2f}x", f"{target}x{missed}")
    return table
