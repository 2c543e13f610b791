"""Worker processes on one budget with a monthly limit, each on an application's default engine."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from statistics import median

from sqlalchemy import create_engine

from benchmarks.contention import in_processes, load
from benchmarks.distance import far_away
from benchmarks.harness import (
    DATABASES,
    MONTHLY,
    Lab,
    Table,
    Work,
    compared,
    comparison,
    cycle,
    new_id,
    seconds_each,
    side_by_side,
)
from benchmarks.peers import PEERS, WARM_UP, budgetgate_worker, prepare_budgetgate
from benchmarks.ways import listen_like_a_tracer
from budgetstore import BudgetStore

ROUNDS = 5
CYCLES = 5_000


def spender(url: str, *, listening: bool = False) -> Work:
    engine = create_engine(url)
    if listening:
        listen_like_a_tracer(engine)
    return partial(cycle, BudgetStore(engine).budget("acme"))


@contextmanager
def _ours(lab: Lab, database: str = "postgresql") -> Iterator[str]:
    with lab.migrated(database) as url:
        with BudgetStore(url) as store:
            store.create_budget("acme", limits=MONTHLY)
        yield url


@contextmanager
def _theirs(lab: Lab) -> Iterator[str]:
    with lab.empty("postgresql") as url:
        prepare_budgetgate(url)
        yield url


def _rate(url: str, make: Callable[[str], Work], count: int, *, far: bool = False) -> float:
    with far_away(url) if far else nullcontext(url) as reached:
        return load(partial(in_processes, partial(make, reached), count)).rate


def _one_caller(lab: Lab, database: str) -> float:
    with _ours(lab, database) as url:
        work = spender(url)
        seconds_each(work, WARM_UP)
        return 1 / seconds_each(work, CYCLES)


def _one_peer(lab: Lab, peer: str, database: str) -> float:
    with lab.empty(database) as url:
        return CYCLES / PEERS[peer, database](url, CYCLES)


def _four(lab: Lab, *, far: bool) -> tuple[float, float]:
    with _ours(lab) as url:
        ours = _rate(url, spender, 4, far=far)
    with _theirs(lab) as url:
        return ours, _rate(url, budgetgate_worker, 4, far=far)


def peers(lab: Lab) -> Table:
    table = comparison()

    def add(work: str, database: str, ours: float, theirs: float, target: float | None) -> None:
        title = DATABASES[database]
        table.add(work, title, *compared(ours, theirs, target))
        table.publish(work, title, f"{ours / theirs:.1f}x ({ours:,.0f} to {theirs:,.0f})")

    for database in DATABASES:
        rivals = [name for name, where in PEERS if where == database]
        rounds = [
            [_one_caller(lab, database), *(_one_peer(lab, name, database) for name in rivals)]
            for _ in range(ROUNDS)
        ]
        ours, *theirs = map(median, zip(*rounds, strict=True))
        for name, rate in zip(rivals, theirs, strict=True):
            add(
                f"One caller, against {name}", database, ours, rate, None if "NORMAL" in name else 2
            )
    for where, far, target in ("", False, 2), (", 1 ms from the database", True, 5):
        ours, rate = map(median, zip(*(_four(lab, far=far) for _ in range(ROUNDS)), strict=True))
        add(f"4 processes{where}, against budgetgate", "postgresql", ours, rate, target)
    return table


def listeners(lab: Lab) -> Table:
    table = comparison()
    for database, title in DATABASES.items():
        with _ours(lab, database) as url:
            heard, unheard = side_by_side((spender(url, listening=True), 200), (spender(url), 200))
        table.add("With a listener, against without", title, *compared(1 / heard, 1 / unheard, 0.8))
        table.publish(
            "What a tracer's listeners add to a cycle", title, f"{heard / unheard - 1:.0%}"
        )
    return table


def python_calls(lab: Lab) -> Table:
    """Calls of functions that are written in Python, SQLAlchemy's and the driver's included."""
    table = Table(["Database", "Python calls in a warm cycle", "Files entered"])
    for database, title in DATABASES.items():
        with _ours(lab, database) as url:
            work = spender(url)
            seconds_each(work, WARM_UP)
            files = _files_called(partial(work, new_id()))
        table.add(title, str(len(files)), str(len(set(files))))
    return table


def _files_called(work: Callable[[], object]) -> list[str]:
    files: list[str] = []
    sys.setprofile(
        lambda frame, event, _: event == "call" and files.append(frame.f_code.co_filename)
    )
    try:
        work()
    finally:
        sys.setprofile(None)
    return files


def scaling(lab: Lab) -> Table:
    """A `BusyError` would fail it."""
    table, counts = comparison(), (1, 2, 4, 8, 16)
    for database, title in DATABASES.items():
        with _ours(lab, database) as url:
            rounds = [[_rate(url, spender, count) for count in counts] for _ in range(ROUNDS)]
        one, *many = map(median, zip(*rounds, strict=True))
        table.publish("One caller", title, f"{one:,.0f}")
        target = 0.6 if database == "sqlite" else 0.9
        for count, rate in zip(counts[1:], many, strict=True):
            table.add(f"{count} processes, against one", title, *compared(rate, one, target))
            if count in (4, 16):
                table.publish(f"{count} processes on one budget", title, f"{rate:,.0f}")
    return table
