"""Every way in, from 1 to 16 processes, on one hot budget and on many tenants. It finds cliffs."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from random import Random

from benchmarks.calls import settled
from benchmarks.contention import in_processes, load
from benchmarks.harness import COST, DATABASES, MONTHLY, Lab, Table, Work, sized
from benchmarks.ways import Way, ways_into
from budgetstore import BudgetStore, CreateBudget

TENANTS = sized(100_000)
SECONDS = 1.0
# (processes, whether they spread over the tenants)
LOADS = ((1, False), (4, False), (16, False), (1, True), (4, True), (16, True))


def _worker(way: Way, spread: bool, url: str) -> Work:
    store, session = way.open(url)
    pick, loop = Random().randrange, asyncio.new_event_loop()

    async def cycle(request_id: str) -> None:
        path = str(pick(TENANTS) if spread else 0)
        if way.joined:  # `spend` cannot join, and the caller commits after each call
            budget = store.using(session).budget(path)
            hold = await settled(budget.reserve({"cost": 10}, request_id=request_id))
            await settled(session.commit())
            await settled(hold.commit({"cost": COST}))
            await settled(session.commit())
        else:
            hold = await settled(store.budget(path).spend({"cost": 10}, request_id=request_id))
            await settled(hold.commit({"cost": COST}))

    def blocking(request_id: str) -> None:
        next(cycle(request_id).__await__(), None)  # nothing in it suspends

    return (
        (lambda request_id: loop.run_until_complete(cycle(request_id)))
        if way.is_async
        else blocking
    )


@contextmanager
def _with_tenants(lab: Lab, database: str) -> Iterator[str]:
    with lab.migrated(database) as url:
        commands = (CreateBudget(str(n), limits=MONTHLY) for n in range(TENANTS))
        with BudgetStore(url) as store:
            while batch := [*islice(commands, 1_000)]:
                assert all(result.allowed for result in store.apply(batch))
        yield url


def crowds(lab: Lab) -> Table:
    """A `BusyError` would fail it."""
    columns = (f"{count} on {f'{TENANTS:,}' if spread else 'one'}" for count, spread in LOADS)
    table = Table(["Database", "Way in", *columns, "Worst ms"])
    for database, title in DATABASES.items():
        with _with_tenants(lab, database) as direct:
            for way in ways_into(database):
                with way.reaching(direct) as url:
                    loads = [
                        load(partial(in_processes, partial(_worker, way, spread, url), n, SECONDS))
                        for n, spread in LOADS
                    ]
                rates = (f"{each.rate:,.0f}" for each in loads)
                worst = max(each.worst for each in loads)
                table.add(title, way.name, *rates, f"{worst * 1e3:,.0f}")
                if way == ways_into(database)[0]:
                    spread = loads[LOADS.index((4, True))].rate
                    table.publish(f"4 processes on {TENANTS:,} budgets", title, f"{spread:,.0f}")
    return table
