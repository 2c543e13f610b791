"""Filling databases quickly, through `apply`."""

from benchmarks.harness import COST, PLENTY, new_id, sized
from budgetstore import Authorize, Budget, BudgetStore, Commit, Consume, CreateBudget, Grant

SMALL, MEDIUM, LARGE = 1_000, sized(100_000), sized(1_000_000)  # events
_BATCH = 1_000


def add_children(store: BudgetStore, parent: Budget, count: int) -> None:
    for start in range(0, count, _BATCH):
        paths = [f"{parent.path}/{number}" for number in range(start, min(count, start + _BATCH))]
        apply_all(
            store,
            [CreateBudget(path) for path in paths] + [Consume(path, {"a": 1}) for path in paths],
        )


def tenant(number: int) -> Grant:
    return Grant(f"tenant-{number}", max_cost_per_invocation=10, max_total_cost=PLENTY)


def add_history(store: BudgetStore, events: int) -> None:
    """Settled holds of three events each, spread over one grant for every ten events."""
    holds, accounts = events // 3 + 1, events // 10
    for start in range(0, holds, _BATCH):
        commands = []
        for number in range(start, min(holds, start + _BATCH)):
            grant, request_id = tenant(number % accounts), new_id()
            commands += [Authorize(grant, request_id), Commit(grant.hold_id(request_id), COST)]
        apply_all(store, commands)


def add_leaver(store: BudgetStore, events: int) -> str:
    """A budget to erase, below one that stays, with a tagged charge for each event."""
    path = store.create_budget("org").child("leaver").path
    for start in range(0, events, _BATCH):
        ids = (new_id() for _ in range(min(_BATCH, events - start)))
        apply_all(store, [Consume(path, {"cost": COST}, request_id=i, tags={"by": i}) for i in ids])
    return path


def at_rest(store: BudgetStore) -> int:
    """Let the database catch up with its filling, as it would have in life, and give its bytes."""
    with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        run = connection.exec_driver_sql
        if store.engine.name == "sqlite":
            return run("PRAGMA page_count").scalar_one() * run("PRAGMA page_size").scalar_one()
        run("VACUUM ANALYZE")
        return run("SELECT pg_database_size(current_database())").scalar_one()


def apply_all(store: BudgetStore, commands: list) -> None:
    failures = [result for result in store.apply(commands) if isinstance(result, Exception)]
    if failures:
        raise failures[0]
