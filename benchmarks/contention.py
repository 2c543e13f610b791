"""Many callers on one hot budget: threads, tasks and processes."""

import asyncio
import multiprocessing
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import median, quantiles
from typing import Any

from sqlalchemy import Engine, create_engine

from benchmarks import baseline
from benchmarks.harness import (
    COST,
    DATABASES,
    GRANT,
    MONTHLY,
    Lab,
    Table,
    Work,
    compared,
    comparison,
    cycle,
    new_id,
    seconds_each,
)
from budgetstore import AsyncBudgetStore, BudgetStore

THREADS, TASKS = 32, 64
SECONDS = 2.5
ROUNDS = 3


@dataclass
class Load:
    rate: float
    p99: float
    worst: float


def load(run: Callable[[], list[list[float]]]) -> Load:
    """`run` gives each caller's cycle times. The longest total is the length of the run."""
    by_caller = run()
    times = [each for caller in by_caller for each in caller]
    return Load(len(times) / max(map(sum, by_caller)), quantiles(times, n=100)[-1], max(times))


def _in_turns(*runs: Callable[[], list[list[float]]]) -> list[Load]:
    rounds = [[load(run) for run in runs] for _ in range(ROUNDS)]
    return [
        Load(
            median(x.rate for x in loads), median(x.p99 for x in loads), max(x.worst for x in loads)
        )
        for loads in zip(*rounds, strict=True)
    ]


def _add(
    table: Table, work: str, title: str, ours: Load, theirs: Load, target: float | None
) -> None:
    tails = (
        f"{a * 1e3:,.0f} / {b * 1e3:,.0f}"
        for a, b in ((ours.p99, theirs.p99), (ours.worst, theirs.worst))
    )
    table.add(work, title, *compared(ours.rate, theirs.rate, target), *tails)


def _repeat(work: Work, seconds: float = SECONDS) -> list[float]:
    times, end = [], time.perf_counter() + seconds
    while (started := time.perf_counter()) < end:
        work(new_id())
        times.append(time.perf_counter() - started)
    return times


def _baseline_cycle(engine: Engine, request_id: str) -> None:
    baseline.call(engine, baseline.authorize, GRANT, request_id, True)
    baseline.call(engine, baseline.reconcile, GRANT, GRANT.hold_id(request_id), COST)


def _cycle(store: BudgetStore, path: str | None, request_id: str) -> None:
    if path is None:
        store.spend(GRANT, request_id).commit(COST)
    else:
        cycle(store.budget(path), request_id)


def _threads(works: list[Work]) -> list[list[float]]:
    with ThreadPoolExecutor(len(works)) as pool:
        return list(pool.map(_repeat, works))


async def _tasks(works: list[Callable[[str], Awaitable[None]]]) -> list[list[float]]:
    async def repeat(work: Callable[[str], Awaitable[None]]) -> list[float]:
        times, end = [], time.perf_counter() + SECONDS
        while (started := time.perf_counter()) < end:
            await work(new_id())
            times.append(time.perf_counter() - started)
        return times

    return await asyncio.gather(*map(repeat, works))


async def _our_tasks(url: str, paths: list[Any]) -> list[list[float]]:
    async def ours(path: str | None, request_id: str) -> None:
        if path is None:
            await (await store.spend(GRANT, request_id)).commit(COST)
        else:
            hold = await store.budget(path).spend({"cost": 10}, request_id=request_id)
            await hold.commit({"cost": COST})

    async with AsyncBudgetStore(url) as store:
        return await _tasks([partial(ours, path) for path in paths])


async def _baseline_tasks(url: str) -> list[list[float]]:
    async def theirs(request_id: str) -> None:
        await baseline.async_call(engine, baseline.authorize, GRANT, request_id, True)
        await baseline.async_call(
            engine, baseline.reconcile, GRANT, GRANT.hold_id(request_id), COST
        )

    engine = baseline.async_engine_for(url)
    try:
        return await _tasks([theirs] * TASKS)
    finally:
        await engine.dispose()


def _threads_and_tasks(lab: Lab, database: str, table: Table) -> None:
    with (
        lab.migrated(database) as url,
        BudgetStore(create_engine(url)) as store,
        lab.baseline(database) as (orm_url, orm),
    ):
        root = store.create_budget("root", limits=MONTHLY)
        leaves = [root.child(str(number)).path for number in range(TASKS)]
        threaded = _in_turns(
            lambda: _threads([partial(_cycle, store, None)] * THREADS),
            lambda: _threads([partial(_cycle, store, path) for path in leaves[:THREADS]]),
            lambda: _threads([partial(_baseline_cycle, orm)] * THREADS),
        )
        tasked = _in_turns(
            lambda: asyncio.run(_our_tasks(url, [None] * TASKS)),
            lambda: asyncio.run(_our_tasks(url, leaves)),
            lambda: asyncio.run(_baseline_tasks(orm_url)),
        )
    for callers, (grant, tree, theirs) in {
        f"{THREADS} threads": threaded,
        f"{TASKS} tasks": tasked,
    }.items():
        _add(table, f"{callers}, one grant", DATABASES[database], grant, theirs, 10)
        _add(table, f"{callers}, one root", DATABASES[database], tree, theirs, 10)
        table.publish(f"{callers} in one process", DATABASES[database], f"{tree.rate:,.0f}")


def _our_worker(url: str) -> Work:
    return partial(_cycle, BudgetStore(create_engine(url)), None)


def _baseline_worker(url: str) -> Work:
    return partial(_baseline_cycle, baseline.engine_for(url))


def _process(make: Callable[[], Work], seconds: float, barrier: Any, results: Any) -> None:
    try:
        work = make()
        barrier.wait()
        seconds_each(work, 25)  # it has yet to connect, and to compile and plan its statements
        barrier.wait()
        results.put(_repeat(work, seconds))
    except Exception as error:
        barrier.abort()
        results.put(error)


def in_processes(
    make: Callable[[], Work], count: int, seconds: float = SECONDS
) -> list[list[float]]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "psycopg"])
    barrier, results = context.Barrier(count), context.Queue()
    workers = [
        context.Process(target=_process, args=(make, seconds, barrier, results))
        for _ in range(count)
    ]
    for worker in workers:
        worker.start()
    by_caller = [results.get(timeout=300) for _ in workers]
    for worker, result in zip(workers, by_caller, strict=True):
        worker.join()
        if isinstance(result, Exception):  # a BusyError fails the benchmark
            raise result
    return by_caller


def _table() -> Table:
    return comparison("p99 ms, ours / other", "Worst ms, ours / other")


def shared(lab: Lab) -> Table:
    table = _table()
    for database in DATABASES:
        _threads_and_tasks(lab, database, table)
    return table


def processes(lab: Lab) -> Table:
    table = _table()
    for database, count, target in (("sqlite", 8, 3), ("sqlite", 16, None), ("postgresql", 8, 3)):
        with lab.migrated(database) as url, lab.baseline(database) as (orm_url, _):
            loads = _in_turns(
                partial(in_processes, partial(_our_worker, url), count),
                partial(in_processes, partial(_baseline_worker, orm_url), count),
            )
        _add(table, f"{count} processes", DATABASES[database], *loads, target)
    return table
