"""How long calls wait while a large database is upgraded from the release's schema."""

import time

from sqlalchemy import NullPool, create_engine

from benchmarks.filling import LARGE, add_history, at_rest
from benchmarks.harness import COST, DATABASES, MONTHLY, Lab, Table, new_id
from budgetstore import BudgetStore, Consume, CreateBudget, migrations

TREES = 1_000


def _add_tree_history(store: BudgetStore, events: int) -> None:
    """Each event is a hold of its own, which is the most for an upgrade to index."""
    trees = [f"customer-{number}" for number in range(TREES)]
    store.apply([CreateBudget(tree, limits=MONTHLY) for tree in trees])
    for batch in range(events // TREES):
        amounts = {"cost": COST, "tokens": 500}
        charges = [Consume(trees[batch % TREES], amounts, request_id=new_id()) for _ in trees]
        if not all(result.allowed for result in store.apply(charges)):
            raise RuntimeError("a charge was refused")


def upgrade(lab: Lab) -> Table:
    table = Table(["Database", "Events", "Holds", "Seconds", "Target"])
    for database, title in DATABASES.items():
        with lab.migrated(database) as url, BudgetStore(url) as store:
            add_history(store, LARGE * 3 // 4)
            _add_tree_history(store, LARGE // 4)
            with create_engine(url, poolclass=NullPool).begin() as connection:
                migrations.downgrade(connection, "0005")
                counts = [
                    connection.exec_driver_sql(f"SELECT count(*) FROM budgetstore_{name}").scalar()
                    for name in ("events", "holds")
                ]
            at_rest(store)
            started = time.perf_counter()
            store.migrate()
            seconds = time.perf_counter() - started
        target = "60" if seconds < 60 else "60, missed"
        table.add(title, *(f"{count:,}" for count in counts), f"{seconds:.1f}", target)
        table.publish(f"`migrate` from 0.2, with {LARGE:,} events", title, f"{seconds:.1f} s")
    return table
