"""Finding a request by its id, in one tree of many budgets and calls."""

from collections.abc import Callable, Iterator, Sized
from functools import partial

from benchmarks.filling import at_rest
from benchmarks.harness import (
    COST,
    DATABASES,
    PLENTY,
    Lab,
    Row,
    Table,
    milliseconds,
    side_by_side,
    sized,
)
from budgetstore import Allowance, BudgetStore, Consume, CreateBudget, Credit

BUDGETS, CALLS_EACH = sized(100_000), 10
_BATCH = 100  # budgets
_LIMITS = {"cost": Allowance(PLENTY // BUDGETS, per="month")}

# The budget to look under, and the request id.
WORK = {
    "A call, under the root": ("saas", "7-3"),
    "A call, under its customer": ("saas/7", "7-3"),
    "A call, in the whole store": (None, "7-3"),
    "A refusal, under the root": ("saas", "7-refused"),
    "An unknown id, under the root": ("saas", "unknown"),
    "An id that every customer used, under one": ("saas/7", "signup"),
    "The same id, 1,000 rows of it under the root": ("saas", "signup"),
}


def fill(store: BudgetStore) -> None:
    """Each customer has a credit and a call named "signup", nine more calls, and a refusal."""
    store.create_budget("saas")
    for start in range(0, BUDGETS, _BATCH):
        commands: list = []
        for number in range(start, start + _BATCH):
            path = f"saas/{number}"
            ids = ["signup", *(f"{number}-{call}" for call in range(1, CALLS_EACH))]
            commands += [
                CreateBudget(path, limits=_LIMITS),
                Credit(path, "cost", 100, request_id="signup"),
                *(Consume(path, {"cost": COST}, request_id=each) for each in ids),
                Consume(path, {"cost": PLENTY}, request_id=f"{number}-refused"),
            ]
        for result in store.apply(commands):
            if isinstance(result, Exception):
                raise result


def measure(store: BudgetStore) -> Iterator[Row]:
    def took(read: Callable[[], Sized]) -> str:
        [seconds] = side_by_side((lambda _: read(), 1), rounds=5)
        return f"{milliseconds(seconds)} for {len(read()):,}"

    for name, (budget, request_id) in WORK.items():
        asked = {"budget": budget, "request_id": request_id}
        yield name, *(took(partial(read, **asked)) for read in (store.holds, store.events))


def lookups(lab: Lab) -> Table:
    table = Table(["Find", "Database", "`holds`", "`events`"])
    for database, title in DATABASES.items():
        with lab.store(database) as store:
            fill(store)
            at_rest(store)
            for name, *times in measure(store):
                table.add(name, title, *times)
                if name == "A call, under the root":
                    took = times[1].partition(" for ")[0]
                    table.publish(f"Finding one request in {BUDGETS * CALLS_EACH:,}", title, took)
    return table
