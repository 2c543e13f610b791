"""One caller: against the baseline, in batches, and by the shape of a tree."""

from functools import partial

from benchmarks.filling import add_children
from benchmarks.harness import (
    COST,
    DATABASES,
    GRANT,
    PLENTY,
    Lab,
    Table,
    baseline_lifecycle,
    compared,
    comparison,
    side_by_side,
    sized,
)
from budgetstore import Authorize, Budget, BudgetStore, Capture, Command, Reconcile

BATCH = 501
DESCENDANTS = sized(100_000)


def _lifecycle(store: BudgetStore, request_id: str) -> None:
    hold_id = store.authorize(GRANT, request_id).hold_id
    store.capture(hold_id)
    store.reconcile(hold_id, COST)


def _batch(store: BudgetStore, stem: str) -> None:
    commands: list[Command] = []
    for number in range(BATCH // 3):
        request_id = f"{number:x}{stem}"
        hold_id = GRANT.hold_id(request_id)
        commands += [Authorize(GRANT, request_id), Capture(hold_id), Reconcile(hold_id, COST)]
    assert all(store.apply(commands))


def lifecycle(lab: Lab) -> Table:
    table = comparison()
    for database, title in DATABASES.items():
        with (
            lab.store(database) as store,
            lab.store(database) as batcher,
            lab.baseline(database) as (_, orm),
        ):
            ours, batched, theirs = side_by_side(
                (partial(_lifecycle, store), 300),
                (partial(_batch, batcher), 10),
                (partial(baseline_lifecycle, orm), 80),
            )
        target = 20 if database == "sqlite" else 25
        table.add("Authorize, capture, reconcile", title, *compared(3 / ours, 3 / theirs, 4))
        table.add(
            f"`apply`, {BATCH} commands", title, *compared(BATCH / batched, 3 / theirs, target)
        )
    return table


def _chain(store: BudgetStore, name: str, depth: int, resources: str) -> Budget:
    limits = dict.fromkeys(resources, PLENTY)
    budget = store.create_budget(name, limits=limits)
    for _ in range(depth - 1):
        budget = budget.child("level", limits=limits)
    return budget


def _tree_cycle(budget: Budget, resources: str, request_id: str) -> None:
    hold = budget.spend(dict.fromkeys(resources, 10), request_id=request_id)
    hold.commit(dict.fromkeys(resources, COST))


def _family(store: BudgetStore, descendants: int) -> Budget:
    """A leaf among this many, all of which have spent something."""
    root = store.create_budget("family", limits={"a": PLENTY})
    add_children(store, root, descendants)
    return store.budget(f"family/{descendants // 2}")


def trees(lab: Lab) -> Table:
    table = Table(["Cycle under", "Database", "µs", "Against", "µs", "Ratio", "At most"])
    for database, title in DATABASES.items():
        with lab.store(database) as small, lab.store(database) as large:
            shallow, deep = side_by_side(
                (partial(_tree_cycle, _chain(small, "shallow", 1, "a"), "a"), 200),
                (partial(_tree_cycle, _chain(small, "deep", 5, "abc"), "abc"), 200),
            )
            few, many = side_by_side(
                (partial(_tree_cycle, _family(small, 10), "a"), 200),
                (partial(_tree_cycle, _family(large, DESCENDANTS), "a"), 200),
            )
        for work, slow, against, fast, most in (
            ("depth 5, 3 resources", deep, "depth 1, 1 resource", shallow, 2),
            (f"{DESCENDANTS:,} descendants", many, "10 descendants", few, 1.2),
        ):
            bound = f"{most}x" + ("" if slow <= most * fast else ", missed")
            figures = f"{slow * 1e6:,.0f}", against, f"{fast * 1e6:,.0f}", f"{slow / fast:.2f}x"
            table.add(work, title, *figures, bound)
    return table
