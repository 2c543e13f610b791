"""Worker processes on one budget with a monthly limit, each on an application's default engine."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from statistics import median

from sqlalchemy import create_engine

from benchmarks import peers
from benchmarks.contention import in_processes, load
from benchmarks.distance import far_away
from benchmarks.harness import (
    COST,
    DATABASES,
    PLENTY,
    Lab,
    Table,
    Work,
    compared,
    comparison,
    new_id,
    seconds_each,
    side_by_side,
)
from benchmarks.ways import listen_like_a_tracer
from budgetstore import BudgetStore, Limit

ROUNDS = 5
CYCLES = 5_000


def spender(url: str, *, listening: bool = False) -> Work:
    engine = create_engine(url)
    if listening:
        listen_like_a_tracer(engine)
    budget = BudgetStore(engine).budget("acme")
    return lambda request_id: budget.spend({"cost": 10}, request_id=request_id).commit(
        {"cost": COST}
    )


@contextmanager
def _ours(lab: Lab, database: str = "postgresql") -> Iterator[str]:
    with lab.migrated(database) as url:
        with BudgetStore(url) as store:
            store.create_budget("acme", limits={"cost": Limit(PLENTY, per="month")})
        yield url


@contextmanager
def _theirs(lab: Lab) -> Iterator[str]:
    with lab.empty("postgresql") as url:
        peers.prepare_budgetgate(url)
        yield url


def _rate(url: str, make: Callable[[str], Work], count: int, *, far: bool = False) -> float:
    with far_away(url) if far else nullcontext(url) as reached:
        return load(partial(in_processes, partial(make, reached), count)).rate


def _one_caller(lab: Lab, peer: str, database: str) -> tuple[float, float]:
    with _ours(lab, database) as url:
        work = spender(url)
        seconds_each(work, peers.WARM_UP)
        ours = 1 / seconds_each(work, CYCLES)
    with lab.empty(database) as url:
        return ours, CYCLES / peers.PEERS[peer, database](url, CYCLES)


def _four(lab: Lab, *, far: bool) -> tuple[float, float]:
    with _ours(lab) as url:
        ours = _rate(url, spender, 4, far=far)
    with _theirs(lab) as url:
        return ours, _rate(url, peers.budgetgate_worker, 4, far=far)


def workers(lab: Lab) -> Table:
    table = comparison()
    for work, database, measure, target in (
        *(
            (f"One caller, against {peer}", database, partial(_one_caller, lab, peer, database), 2)
            for peer, database in (("token-throttle", "sqlite"), ("budgetgate", "postgresql"))
        ),
        ("4 processes, against budgetgate", "postgresql", partial(_four, lab, far=False), 2),
        ("The same, 1 ms from the database", "postgresql", partial(_four, lab, far=True), 5),
    ):
        rates = zip(*(measure() for _ in range(ROUNDS)), strict=True)
        table.add(work, DATABASES[database], *compared(*map(median, rates), target))
    for database, title in DATABASES.items():
        with _ours(lab, database) as url:
            heard, unheard = side_by_side((spender(url, listening=True), 200), (spender(url), 200))
        table.add("With a listener, against without", title, *compared(1 / heard, 1 / unheard, 0.8))
    return table


def python_calls(lab: Lab) -> Table:
    """Calls of functions that are written in Python, SQLAlchemy's and the driver's included."""
    table = Table(["Database", "Python calls in a warm cycle", "Files entered"])
    for database, title in DATABASES.items():
        with _ours(lab, database) as url:
            work = spender(url)
            seconds_each(work, peers.WARM_UP)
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
        target = 0.6 if database == "sqlite" else 0.9
        for count, rate in zip(counts[1:], many, strict=True):
            table.add(f"{count} processes, against one", title, *compared(rate, one, target))
    return table
