"""Plans: defining one with many members, and calls by a member and by its many children."""

import time
from functools import partial
from itertools import count
from random import Random
from statistics import median

from sqlalchemy import create_engine

from benchmarks.contention import in_processes, load
from benchmarks.harness import (
    COST,
    DATABASES,
    MONTHLY,
    Lab,
    Table,
    Work,
    side_by_side,
    sized,
)
from budgetstore import BudgetStore, CreateBudget

MEMBERS, CHILDREN = sized(100_000), sized(10_000)


def _make(store: BudgetStore, paths: list[str], **options: object) -> None:
    for start in range(0, len(paths), 1_000):
        store.apply(CreateBudget(path, **options) for path in paths[start : start + 1_000])


def _cycle(store: BudgetStore, path: str, request_id: str) -> None:
    store.budget(path).spend({"cost": 10}, request_id=request_id).commit({"cost": COST})


def _any_child(root: str, url: str) -> Work:
    store, pick = BudgetStore(create_engine(url)), Random().randrange
    return lambda request_id: _cycle(store, f"{root}/{pick(CHILDREN)}", request_id)


def _defining(store: BudgetStore) -> float:
    times = []
    for _ in range(21):
        started = time.perf_counter()
        store.define_plan("many", {"cost": time.time_ns()})
        times.append(time.perf_counter() - started)
    return median(times)


def plans(lab: Lab) -> Table:
    table = Table(["Work", "Database", "µs", "Against", "µs ", "Ratio"])

    def add(work: str, ours: float, against: str, theirs: float) -> None:
        figures = f"{ours * 1e6:,.0f}", against, f"{theirs * 1e6:,.0f}", f"{ours / theirs:.2f}x"
        table.add(work, title, *figures)

    for database, title in DATABASES.items():  # noqa: B007 (`add` reads it)
        with lab.migrated(database) as url, BudgetStore(create_engine(url)) as store:
            store.define_plan("seat", MONTHLY)
            store.create_budget("planned", each_child="seat")
            store.create_budget("plain")
            _make(store, [f"planned/{n}" for n in range(CHILDREN)])
            _make(store, [f"plain/{n}" for n in range(CHILDREN)], limits=MONTHLY)
            planned, plain = (partial(_cycle, store, f"{root}/0") for root in ("planned", "plain"))
            names = count()

            def newcomer(request_id: str, store: BudgetStore = store, names: count = names) -> None:
                _cycle(store, f"planned/new-{next(names)}", request_id)

            warm, own, first = side_by_side((planned, 100), (plain, 100), (newcomer, 30))
            add("A cycle under a plan", warm, "its own limit", own)
            add("A newcomer's first cycle", first, "a later one", warm)
            ours, theirs = (
                1 / load(partial(in_processes, partial(_any_child, root, url), 4)).rate
                for root in ("planned", "plain")
            )
            add(f"{CHILDREN:,} children under a plan, 4 processes", ours, "own limits", theirs)
            store.define_plan("many", {})
            _make(store, [f"plain/few-{n}" for n in range(10)], plan="many")
            few = _defining(store)
            _make(store, [f"plain/many-{n}" for n in range(MEMBERS - 10)], plan="many")
            add(f"`define_plan` with {MEMBERS:,} members", _defining(store), "with 10", few)
    return table
