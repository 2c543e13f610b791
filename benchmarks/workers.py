"""Worker processes on one budget with a monthly limit, each on an application's default engine."""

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
    seconds_each,
    side_by_side,
)
from benchmarks.ways import listen_like_a_tracer
from budgetstore import BudgetStore, Limit

ROUNDS = 3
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


def _one_caller(lab: Lab) -> tuple[float, float]:
    with _ours(lab) as url:
        work = spender(url)
        seconds_each(work, peers.WARM_UP)
        ours = 1 / seconds_each(work, CYCLES)
    with lab.empty("postgresql") as url:
        return ours, CYCLES / peers.budgetgate_on_postgresql(url, CYCLES)


def _four(lab: Lab, *, far: bool) -> tuple[float, float]:
    with _ours(lab) as url:
        ours = _rate(url, spender, 4, far=far)
    with _theirs(lab) as url:
        return ours, _rate(url, peers.budgetgate_worker, 4, far=far)


def workers(lab: Lab) -> Table:
    table = comparison()
    for work, measure, target in (
        ("One caller, 5,000 cycles, against budgetgate", partial(_one_caller, lab), 2),
        ("4 processes, against budgetgate", partial(_four, lab, far=False), 1.5),
        ("The same, 1 ms from the database", partial(_four, lab, far=True), 4),
    ):
        rates = zip(*(measure() for _ in range(ROUNDS)), strict=True)
        table.add(work, "PostgreSQL", *compared(*map(median, rates), target))
    for database, title in DATABASES.items():
        with _ours(lab, database) as url:
            heard, unheard = side_by_side((spender(url, listening=True), 200), (spender(url), 200))
        table.add("With a listener, against without", title, *compared(1 / heard, 1 / unheard, 0.8))
    return table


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
