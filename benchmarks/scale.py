"""Large databases: are calls as fast, and are the bulk operations linear and flat in memory?"""

import asyncio
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.calls import Timings, prepare, script
from benchmarks.filling import LARGE, MEDIUM, SMALL, add_history, add_leaver, at_rest, tenant
from benchmarks.harness import (
    COST,
    DATABASES,
    GRANT,
    MONTHLY,
    Lab,
    Table,
    new_id,
    seconds_each,
)
from budgetstore import AsyncBudgetStore, Budget, BudgetStore


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) / 1024


def _alone(function: Any, *arguments: Any) -> Any:
    """In a new process, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


async def _small_and_large(small: BudgetStore, large: BudgetStore) -> list[dict[str, float]]:
    sides = [(small, SMALL, Timings()), (large, LARGE, Timings())]
    for store, _, _ in sides:
        await prepare(store)
    for _ in range(100):
        for store, events, timings in sides:
            await timings.run(script(store, events // 10))
    return [timings.microseconds() for _, _, timings in sides]


def large(lab: Lab) -> Table:
    table = Table(["Database", "Events", "Median ratio", "Calls over 1.2x", "Slowest"])
    for database, title in DATABASES.items():
        with lab.store(database) as small, lab.store(database) as big:
            add_history(small, SMALL)
            add_history(big, LARGE)
            at_rest(small)
            at_rest(big)
            few, many = asyncio.run(_small_and_large(small, big))
        ratios = sorted((many[name] / few[name], name) for name in few)
        over = f"{sum(ratio > 1.2 for ratio, _ in ratios)} of {len(ratios)}"
        slowest = "; ".join(f"{name} {ratio:.2f}x" for ratio, name in ratios[:-4:-1])
        middle = f"{ratios[len(ratios) // 2][0]:.2f}x"
        table.add(title, f"{LARGE:,}", middle, over, slowest)
        table.publish(f"The typical call at {LARGE:,} events, against {SMALL:,}", title, middle)
    return table


def _bytes_each(store: BudgetStore, spend: Callable[[str], Any], actual: object) -> str:
    cycles, before = 4_000, at_rest(store)
    seconds_each(lambda request_id: spend(request_id).commit(actual), cycles)
    return f"{(at_rest(store) - before) / cycles:,.0f}"


def _spend_from(tree: Budget, request_id: str) -> Any:
    return tree.spend({"cost": 10}, request_id=request_id)


def disk(lab: Lab) -> Table:
    table = Table(["Database", "Bytes a cycle on a tree", "On a grant"])
    for database, title in DATABASES.items():
        with lab.store(database) as trees, lab.store(database) as grants:
            tree = trees.create_budget("acme", limits=MONTHLY)
            on_a_tree = _bytes_each(trees, partial(_spend_from, tree), {"cost": COST})
            table.add(title, on_a_tree, _bytes_each(grants, partial(grants.spend, GRANT), COST))
            table.publish("Disk for a cycle, with its indexes", title, f"{on_a_tree} bytes")
    return table


def _operate(url: str, name: str, *arguments: Any) -> tuple[float, float]:
    with BudgetStore(url) as store:
        started = time.perf_counter()
        if not getattr(store, name)(*arguments):
            raise RuntimeError(f"{name} failed")
        return time.perf_counter() - started, _megabytes("VmHWM")


def _erase(url: str, path: str) -> tuple[float, float]:
    with BudgetStore(url) as store:
        started = time.perf_counter()
        store.budget(path).erase(request_id=new_id())
        return time.perf_counter() - started, _megabytes("VmHWM")


def operations(lab: Lab) -> Table:
    calls = ("verify", "export_to", "import_from", "prune")
    table = Table(["Database", "Events", *(f"`{name}`" for name in calls), "`erase`, of a tenth"])
    for database, title in DATABASES.items():
        for events in (MEDIUM, LARGE):
            with (
                lab.migrated(database) as url,
                lab.migrated(database) as copy,
                TemporaryDirectory() as folder,
            ):
                with BudgetStore(url) as store:
                    add_history(store, events)
                    at_rest(store)
                file = f"{folder}/export.jsonl"
                runs = [
                    _alone(_operate, url, "verify"),
                    _alone(_operate, url, "export_to", file),
                    _alone(_operate, copy, "import_from", file),
                    _alone(_operate, url, "prune", datetime.now(UTC)),
                ]
                rates = [(events / seconds, megabytes) for seconds, megabytes in runs]
                with BudgetStore(copy) as store:
                    leaver = add_leaver(store, events // 10)
                    at_rest(store)
                seconds, megabytes = _alone(_erase, copy, leaver)
                rates.append((events // 10 / seconds, megabytes))
            table.add(title, f"{events:,}", *(f"{n:,.0f}/s, {mb:.0f} MB" for n, mb in rates))
        for name, (rate, _) in zip((*calls, "erase"), rates, strict=True):
            label = f"`{name}`, in {LARGE:,} events"
            table.publish(label, title, f"{round(rate, -2):,.0f} events a second")
        peak = max(megabytes for _, megabytes in rates)
        table.publish("The most memory that any of those five takes", title, f"{peak:.0f} MB")
    return table


async def _resident_sizes(url: str) -> list[float]:
    """Every request is on a new grant, and one hold in ten is left open: the worst for memory."""
    tasks, cycles = 50, 2_000  # 200,000 calls a stage

    async def caller() -> None:
        for number in range(cycles):
            grant = tenant(int(new_id(), 16))
            hold = await store.spend(grant, new_id())
            await (hold.commit(COST) if number % 10 else hold.extend(60))

    sizes = []
    async with AsyncBudgetStore(url) as store:
        for _ in range(5):
            await asyncio.gather(*(caller() for _ in range(tasks)))
            sizes.append(_megabytes("VmRSS"))
    return sizes


def _watch_memory(url: str) -> list[float]:
    return asyncio.run(_resident_sizes(url))


def memory(lab: Lab) -> Table:
    table = Table(["After calls", *(f"{200_000 * stage:,}" for stage in range(1, 6))])
    with lab.migrated("sqlite") as url:
        sizes = _alone(_watch_memory, url)
    table.add("Resident MB", *(f"{size:.0f}" for size in sizes))
    table.publish(
        "Memory after 1,000,000 calls, each on a new grant", "SQLite", f"{sizes[-1]:.0f} MB"
    )
    return table
