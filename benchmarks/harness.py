"""What every benchmark shares: fresh databases, fair timing and tables of results."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import median
from tempfile import TemporaryDirectory
from uuid import uuid4

from sqlalchemy import Engine, create_engine

from benchmarks import baseline
from budgetstore import Budget, BudgetStore, Grant, Limit
from budgetstore.testing.postgres import PostgresServer
from budgetstore.work.memory import Reports

DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
PLENTY = 10**15
GRANT = Grant("bench", max_cost_per_invocation=10, max_total_cost=PLENTY)
COST = 7
MONTHLY = {"cost": Limit(PLENTY, per="month")}

Work = Callable[[str], object]  # takes a new request id
Row = tuple[str, ...]  # the cells of one line of a table


def sized(full: int) -> int:
    """The size of a large database, which BUDGETSTORE_BENCH_SHRINK divides for a quicker run."""
    return full // int(os.environ.get("BUDGETSTORE_BENCH_SHRINK", "1"))


def new_id() -> str:
    """Random, as most callers' ids are, which is also the worst case for an index."""
    return uuid4().hex


@dataclass
class Table:
    headings: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)
    published: list[tuple[str, str, str]] = field(default_factory=list)

    def publish(self, label: str, database: str, figure: str) -> None:
        """Note a figure for the row of docs/performance.md that begins with `label`."""
        self.published.append((label, database, figure))

    def add(self, *cells: str) -> None:
        self.rows.append(cells)
        print("  ", *cells, sep=" | ", flush=True)

    def markdown(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def comparison(*more: str) -> Table:
    return Table(["Work", "Database", "budgetstore", "Other", "Ratio", "Target", *more])


def compared(ours: float, theirs: float, target: float | None) -> list[str]:
    wanted = (
        "" if target is None else f"{target:g}x" + ("" if ours >= target * theirs else ", missed")
    )
    return [f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}x", wanted]


@dataclass
class Lab:
    postgres: PostgresServer

    @contextmanager
    def empty(self, database: str) -> Iterator[str]:
        if database == "sqlite":
            with TemporaryDirectory() as folder:
                yield f"sqlite:///{folder}/bench.db"
            return
        url = self.postgres.create_database()
        try:
            yield url
        finally:
            self.postgres.drop_database(url)

    @contextmanager
    def migrated(self, database: str) -> Iterator[str]:
        with self.empty(database) as url:
            with BudgetStore(url) as store:
                store.migrate()
            yield url

    @contextmanager
    def store(self, database: str) -> Iterator[BudgetStore]:
        with self.migrated(database) as url, BudgetStore(create_engine(url)) as store:
            yield store
            store.engine.dispose()

    @contextmanager
    def baseline(self, database: str) -> Iterator[tuple[str, Engine]]:
        with self.migrated(database) as url:
            engine = baseline.engine_for(url)
            baseline.call(engine, baseline.open_account, GRANT)
            yield url, engine
            engine.dispose()


def cycle(budget: Budget, request_id: str) -> None:
    budget.spend({"cost": 10}, request_id=request_id).commit({"cost": COST})


def afresh(store: BudgetStore) -> BudgetStore:
    """Make the store forget its large reports, so that the next one is timed as a first."""
    store._executor.context.memory.reports = Reports()
    return store


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{0 if seconds >= 0.01 else 1}f} ms"


def seconds_each(work: Work, times: int) -> float:
    request_ids = [new_id() for _ in range(times)]
    started = time.perf_counter()
    for request_id in request_ids:
        work(request_id)
    return (time.perf_counter() - started) / times


def side_by_side(*contenders: tuple[Work, int], rounds: int = 9) -> list[float]:
    """Median seconds for each. They take turns, so that the machine's moods fall on all alike."""
    taken = [[seconds_each(*each) for each in contenders] for _ in range(rounds + 1)]
    return [median(column) for column in zip(*taken[1:], strict=True)]  # the first warms up


def baseline_lifecycle(engine: Engine, request_id: str) -> None:
    hold_id = GRANT.hold_id(request_id)
    baseline.call(engine, baseline.authorize, GRANT, request_id)
    baseline.call(engine, baseline.capture, GRANT, hold_id)
    baseline.call(engine, baseline.reconcile, GRANT, hold_id, COST)
