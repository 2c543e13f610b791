"""What predicts how a Citus cluster scales: the commands and CPU that each node spends on a call.

It needs BUDGETSTORE_TEST_CITUS_URL, with nodes on Linux.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle, islice

from sqlalchemy import create_engine

from benchmarks.harness import COST, GRANT, MONTHLY, Lab, Table, new_id
from budgetstore import Budget, BudgetStore
from budgetstore.testing.postgres import connect
from tests.support.cluster import Cluster, find_cluster, worker_commands

CYCLES = 1_000
SHARDS, TENANTS, SPREAD = 32, 64, 100_000

_CPU = """
    SELECT sum(split_part(pg_read_file('/proc/' || pid || '/schedstat'), ' ', 1)::bigint)
    FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
        AND pid <> pg_backend_pid()"""
_FULLEST = """
    SELECT max(accounts) / avg(accounts) FROM (
        SELECT count(*) AS accounts FROM generate_series(1, %s) AS n
        GROUP BY get_shard_id_for_distribution_column('budgetstore_accounts', 'tree:tenant-' || n)
    ) AS shards"""


def _grant(store: BudgetStore, _: Budget, __: Budget) -> None:
    store.spend(GRANT, new_id()).commit(COST)


def _budget(_: BudgetStore, budget: Budget, __: Budget) -> None:
    budget.spend({"cost": 10}).commit({"cost": COST})


def _two_trees(_: BudgetStore, budget: Budget, other: Budget) -> None:
    budget.spend({"cost": 10}, also=[other]).commit({"cost": COST})


Work = Callable[[BudgetStore, Budget, Budget], None]
WORK: dict[str, Work] = {"a grant": _grant, "a budget": _budget, "two trees, by `also`": _two_trees}


def _repeat(work: Work, store: BudgetStore, pairs: list[tuple[str, str]], times: int) -> None:
    for first, second in islice(cycle(pairs), times):
        work(store, store.budget(first), store.budget(second))


def _cpu_microseconds(urls: list[str]) -> float:
    """The CPU time that the servers' other connections to these databases have used so far."""
    total = 0
    for url in urls:
        with connect(url) as connection:
            [(nanoseconds,)] = connection.execute(_CPU)
        total += nanoseconds or 0
    return float(total) / 1e3


def _tenants(store: BudgetStore) -> list[str]:
    return [store.create_budget(f"tenant-{n}", limits=MONTHLY).path for n in range(TENANTS)]


def _cpu(work: Work, url: str, pairs: list[tuple[str, str]], *tiers: list[str]) -> list[float]:
    """The microseconds of CPU that one call costs each tier of servers. A cycle is two calls."""
    engine = create_engine(url)
    run = partial(_repeat, work, BudgetStore(engine), pairs)
    run(4 * len(pairs))
    before = [*map(_cpu_microseconds, tiers)]
    run(CYCLES)
    after = [*map(_cpu_microseconds, tiers)]
    engine.dispose()
    return [(end - start) / CYCLES / 2 for start, end in zip(before, after, strict=True)]


def _commands(work: Work, url: str, pairs: list[tuple[str, str]]) -> str:
    with worker_commands(url) as (engine, commands):
        run = partial(_repeat, work, BudgetStore(engine), pairs[:4])
        run(8)
        commands.clear()
        run(8)
    return f"{len(commands) / 16:.0f}"


def _measure(cluster: Cluster, url: str, plain: str, table: Table) -> None:
    with BudgetStore(url) as store, BudgetStore(plain) as undistributed:
        store.migrate(distribute=True)
        undistributed.migrate()
        paths = _tenants(store)
        _tenants(undistributed)
    workers = [cluster.url_of(url, each) for each in cluster.workers]
    on_first = [p for p in paths if cluster.place_of(url, f"tree:{p}")[1] == cluster.workers[0]]
    pairs = [*zip(on_first, (path for path in paths if path not in on_first), strict=False)]
    for name, work in WORK.items():
        coordinator, on_workers = _cpu(work, url, pairs, [url], workers)
        [on_one] = _cpu(work, plain, pairs, [plain])
        figures = (f"{each:,.0f}" for each in (coordinator, on_workers, on_one))
        ratio = f"{on_workers / on_one:.1f}x"
        table.add(f"A call on {name}", _commands(work, url, pairs), *figures, ratio)
    with connect(url) as connection:
        [(fullest,)] = connection.execute(_FULLEST, [SPREAD])
    spread = (
        f"{SPREAD:,} tenants on {SHARDS} shards: the fullest has {fullest - 1:.1%} over the mean"
    )
    table.add(spread, "", "", "", "", "")


def citus(_: Lab) -> Table:
    cpu = ["Coordinator µs", "Workers µs", "Undistributed µs", "Workers to undistributed"]
    table = Table(["Work", "Commands to workers", *cpu])
    with find_cluster() as cluster, cluster.database(SHARDS) as url, cluster.database() as plain:
        _measure(cluster, url, plain, table)
    return table
