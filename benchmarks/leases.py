"""Cycles on a lease, beside the same cycles without one, and beside escrowmint on Redis."""

import multiprocessing
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import create_engine

from benchmarks.harness import (
    COST,
    DATABASES,
    MONTHLY,
    Lab,
    Table,
    compared,
    comparison,
    new_id,
)
from budgetstore import BudgetStore
from budgetstore.testing.local_postgres import free_port

HELD = 10
BLOCK = 10_000  # so a block lasts about 1,400 cycles
SECONDS = 2
ROUNDS = 3

Cycle = Callable[[], None]
Contender = Callable[[str, str], AbstractContextManager[Cycle]]


@contextmanager
def _leased(url: str, name: str) -> Iterator[Cycle]:
    def cycle() -> None:
        with lease.spend({"cost": HELD}) as hold:
            hold.commit({"cost": COST})

    with BudgetStore(create_engine(url)).budget(name).lease({"cost": BLOCK}) as lease:
        yield cycle


@contextmanager
def _unleased(url: str, name: str) -> Iterator[Cycle]:
    def cycle() -> None:
        with budget.spend({"cost": HELD}) as hold:
            hold.commit({"cost": COST})

    budget = BudgetStore(create_engine(url)).budget(name)
    yield cycle


@contextmanager
def _escrowmint(url: str, name: str) -> Iterator[Cycle]:
    from escrowmint import Client

    def cycle() -> None:
        client.commit(name, client.reserve(name, COST, ttl_ms=30_000).reservation_id)

    with Client.from_url(url) as client:
        yield cycle


def _repeat(cycle: Cycle, seconds: float) -> int:
    count, end = 0, time.perf_counter() + seconds
    while time.perf_counter() < end:
        cycle()
        count += 1
    return count


def _process(contender: Contender, url: str, name: str, barrier: Any) -> tuple[int, float]:
    """All its cycles, and their rate once warm. The last settlement is on the clock."""
    with contender(url, name) as cycle:
        warming = _repeat(cycle, SECONDS / 4)
        barrier.wait(60)
        started = time.perf_counter()
        timed = _repeat(cycle, SECONDS)
    return warming + timed, timed / (time.perf_counter() - started)


@contextmanager
def _racers(count: int) -> Iterator[Callable[[Contender, str, str], tuple[int, float]]]:
    def race(contender: Contender, url: str, name: str) -> tuple[int, float]:
        results = pool.starmap(_process, [(contender, url, name, barrier)] * count, chunksize=1)
        return sum(cycles for cycles, _ in results), sum(rate for _, rate in results)

    context = multiprocessing.get_context("forkserver")
    with context.Manager() as manager, context.Pool(count) as pool:
        barrier = manager.Barrier(count)
        yield race


def _ours(race: Callable[..., tuple[int, float]], contender: Contender, url: str) -> float:
    with BudgetStore(url) as store:
        budget = store.create_budget(new_id(), limits=MONTHLY)
        cycles, rate = race(contender, url, budget.path)
        _check(budget.snapshot().resources["cost"].consumed, cycles)
    return rate


def _theirs(race: Callable[..., tuple[int, float]], url: str) -> float:
    from escrowmint import Client

    name, plenty = new_id(), 10**12  # its Lua prints larger numbers inexactly
    with Client.from_url(url) as client:
        client.top_up(name, plenty)
        cycles, rate = race(_escrowmint, url, name)
        _check(plenty - client.get_state(name).available, cycles)
    return rate


def _check(charged: int, cycles: int) -> None:
    if charged != COST * cycles:
        raise RuntimeError(f"{cycles} cycles were charged {charged}, not {COST * cycles}.")


@contextmanager
def _redis() -> Iterator[str]:
    """A server that, like the databases, flushes every write before it answers."""
    if shutil.which("redis-server") is None:
        raise RuntimeError("This benchmark needs redis-server on the PATH.")
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    command += ["--appendonly", "yes", "--appendfsync", "always"]
    with (
        TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            if not any("Ready to accept" in line for line in server.stdout or ()):
                raise RuntimeError("redis-server did not start.")
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.terminate()


def leases(lab: Lab) -> Table:
    table = comparison()
    with (
        _redis() as redis,
        lab.migrated("sqlite") as sqlite,
        lab.migrated("postgresql") as postgres,
    ):
        urls = dict(zip(DATABASES.values(), (sqlite, postgres), strict=True))
        runs = [(contender, url) for url in urls.values() for contender in (_leased, _unleased)]
        for count, who in ((1, "1 process"), (4, "4 processes")):
            with _racers(count) as race:
                rounds = [
                    [_theirs(race, redis), *(_ours(race, *run) for run in runs)]
                    for _ in range(ROUNDS)
                ]
            theirs, *ours = map(median, zip(*rounds, strict=True))
            for title, leased, unleased in zip(urls, ours[::2], ours[1::2], strict=True):
                table.add(f"{who}, against escrowmint", title, *compared(leased, theirs, 20))
                table.add(f"{who}, against no lease", title, *compared(leased, unleased, 50))
                if count == 1:
                    table.publish("One caller with a [lease](leases.md)", title, f"{leased:,.0f}")
                    against = f"{leased / theirs:.0f}x ({leased:,.0f} to {theirs:,.0f})"
                    table.publish("A lease, against escrowmint on Redis", title, against)
    return table
