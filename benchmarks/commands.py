"""The `budgetstore` command, from start to exit, on a small and a large database."""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from benchmarks.filling import LARGE, SMALL, add_children, add_history, at_rest
from benchmarks.harness import COST, DATABASES, GRANT, Lab, Table, new_id
from budgetstore import BudgetStore

ROUNDS = 1  # start-up is nearly all of the time, and is steady


def _script(store: BudgetStore) -> Iterator[tuple[str, str]]:
    """Each command, and the arguments that its name in the table leaves out."""
    path = new_id()
    settled, released = (store.spend(GRANT, new_id()).id for _ in range(2))
    yield from ((name, "") for name in ("--help", "check", "migrate", "reap"))
    yield "create", f"{path} cost=10/day"
    yield "set-limits", f"{path} cost=20/day"
    yield "top-up", f"{path} cost 1 --request-id {path}"
    yield "define-plan", f"{path} tokens=100/allowance-month"
    yield "set-plan", f"{path} {path}"
    yield "credit", f"{path} tokens 5 --request-id pack"
    yield "balance", f"{path} tokens"
    yield "record", f"{path} tokens=3 --request-id {path}-call"
    yield "set-seats", f"{path} 3"
    yield from ((name, f"{path} tokens") for name in ("statement", "history"))
    yield "credit-report", "tokens"
    yield "rewind", f"{path} --yes"
    yield "define-resource", "rows --decimals 0"
    yield "resources", ""
    yield from ((f"{name} --request-id", f"{path}-call") for name in ("holds", "events"))
    yield "status --search", path
    yield "revoke", f"{path} pack"
    store.budget(path).consume({"rows": 1})
    yield "free", f"{path} rows=1 --request-id freed"
    yield from ((name, path) for name in ("suspend", "resume"))
    yield "plans", ""
    yield "spending", f"--budget {path} --by day"
    yield "cancel", path
    yield "erase", f"{path} --request-id {path}"
    yield "settle", f"{settled} {COST}"
    yield "correct", f"{settled} 1 --event-id {path} --reason refund"
    yield "release", released
    for listing in (
        "status",
        "status --order use",
        "holds",
        "holds --open",
        "events",
        "events --refused",
    ):
        yield listing, "--limit 20"
    yield "claim", "operator"


def _run(store: BudgetStore, seconds: dict[str, list[float]]) -> None:
    url = store.engine.url.render_as_string(hide_password=False)

    def timed(name: str, arguments: str) -> str:
        words = f"{name} {arguments}".split()
        command = [sys.executable, "-m", "budgetstore", "--url", url, *words]
        started = time.perf_counter()
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        seconds[name].append(time.perf_counter() - started)
        return printed

    *_, authority = [timed(*each) for each in _script(store)]
    timed("unclaim", f"--authority {authority}")


def _filled(store: BudgetStore, events: int) -> BudgetStore:
    add_history(store, events)
    add_children(store, store.create_budget("family"), events // 50)
    at_rest(store)
    return store


def commands(lab: Lab) -> Table:
    columns: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for database, title in DATABASES.items():
        with lab.store(database) as small, lab.store(database) as large:
            sides = {SMALL: _filled(small, SMALL), LARGE: _filled(large, LARGE)}
            for _ in range(ROUNDS):
                for size, store in sides.items():
                    _run(store, columns[f"{title}, {size:,} events"])
    table = Table(["Command", *columns])
    for name in next(iter(columns.values())):
        table.add(f"`{name}`", *(f"{median(each[name]):.2f}" for each in columns.values()))
    return table
