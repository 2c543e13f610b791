"""A write on one account bypasses Citus on its worker, so it must take Citus's locks itself."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import create_engine, event

from budgetstore import BudgetStore, BusyError
from budgetstore.testing.postgres import connect
from budgetstore.values import ids
from tests.support.cluster import SHARDS
from tests.support.waiting import wait_until

_MOVE = "SELECT citus_move_shard_placement(%s, %s, %s, %s, %s, 'block_writes')"
_WAITERS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'"""
_COPIES = "SELECT oid FROM pg_proc WHERE proname ~ '^budgetstore_write_[0-9]+$' ORDER BY oid"


def writers_called(cluster, url, path, isolation="READ COMMITTED"):
    """Spends 1 on the budget's own worker, and names the functions there that write rows."""
    shard, worker = cluster.place_of(url, ids.tree_account(path))
    engine = create_engine(cluster.url_of(url, worker), isolation_level=isolation)
    with BudgetStore(engine) as store, engine.begin() as theirs:
        theirs.exec_driver_sql("SET LOCAL track_functions = 'pl'")
        store.using(theirs).budget(path).consume({"cost": 1})
        called = theirs.exec_driver_sql("SELECT funcname FROM pg_stat_xact_user_functions")
        names = {f"budgetstore_write_{shard}": "the copy", "budgetstore_write_rows": "the original"}
        writers = {names[each] for each in called.scalars() if each in names}
    engine.dispose()
    return writers


def test_a_write_uses_its_shards_copy_only_at_read_committed(cluster, budget_url, trees):
    path = trees[0].path
    assert writers_called(cluster, budget_url, path) == {"the copy"}
    assert writers_called(cluster, budget_url, path, "REPEATABLE READ") == {"the original"}
    assert trees[0].remaining("cost") == 98


def test_no_statement_in_a_copy_names_a_distributed_table(budget_url):
    """Citus would leak memory each time that such a statement ran."""
    with connect(budget_url) as connection:
        tables = connection.execute("SELECT logicalrelid::text FROM pg_dist_partition").fetchall()
        sources = connection.execute(_COPIES.replace("oid", "prosrc", 1)).fetchall()
    assert len(sources) == SHARDS
    for (source,) in sources:
        used = re.findall(r"(?:FROM|JOIN|UPDATE|INTO) \S+\.(\w+)", source)
        assert len(used) > 10 and not {*used} & {name for (name,) in tables}


@pytest.mark.parametrize("transaction", ["none", "own", "joined"])
def test_a_write_that_waited_for_a_move_lands_on_the_new_worker(
    cluster, budget_url, trees, place_of, transaction
):
    def spend(store):
        if transaction == "joined":
            with store.engine.begin() as theirs:
                return store.using(theirs).budget(trees[0].path).consume({"cost": 10})
        if transaction == "own":  # a listener's SQL makes the store begin a transaction
            event.listen(store.engine, "begin", lambda each: each.exec_driver_sql("SELECT 1"))
        return store.budget(trees[0].path).consume({"cost": 10})

    shard, source = place_of(ids.tree_account(trees[0].path))
    with (
        BudgetStore(budget_url, lock_timeout=60) as store,
        ThreadPoolExecutor(1) as pool,
        connect(budget_url) as mover,
        connect(cluster.url_of(budget_url, source)) as old_worker,
    ):
        budget = store.budget(trees[0].path)
        budget.consume({"cost": 1})
        with mover.transaction():
            mover.execute(_MOVE, [shard, *source, *cluster.workers[1]])
            store._executor.context.database.first_wait = 60  # so that one attempt spans the move
            spending = pool.submit(spend, store)
            wait_until(lambda: spending.done() or old_worker.execute(_WAITERS).fetchone()[0])
        spending.result()
        assert trees[0].remaining("cost") == 89
        mover.execute(_MOVE, [shard, *cluster.workers[1], *source])
        budget.consume({"cost": 9})
    assert trees[0].remaining("cost") == 80


def test_a_joined_write_outlasts_a_move_that_is_slow_to_commit(cluster):
    """Until every worker has committed the move, the coordinator sends calls to the old one."""

    def spend():
        with store.engine.begin() as theirs:
            store.using(theirs).budget("moving").consume({"cost": 10})

    with cluster.database(2) as url, BudgetStore(url, lock_timeout=60) as store:
        store.migrate(distribute=True)
        budget = store.create_budget("moving", limits={"cost": 100})
        shard, source = cluster.place_of(url, ids.tree_account("moving"))
        target = next(each for each in cluster.workers if each != source)
        with connect(cluster.url_of(url, target)) as new_worker:
            new_worker.execute("SET citus.enable_ddl_propagation = off")
            for setting in ("commit_siblings = 0", "commit_delay = 100000"):
                new_worker.execute(f"ALTER DATABASE {new_worker.info.dbname} SET {setting}")
        with (
            ThreadPoolExecutor(1) as pool,
            connect(url) as mover,
            connect(cluster.url_of(url, source)) as old_worker,
        ):
            with mover.transaction():
                mover.execute(_MOVE, [shard, *source, *target])
                spending = pool.submit(spend)
                wait_until(lambda: spending.done() or old_worker.execute(_WAITERS).fetchone()[0])
            spending.result()
        assert budget.remaining("cost") == 90


def test_a_write_waits_while_the_fence_is_locked(budget_url, trees):
    with BudgetStore(budget_url, lock_timeout=0.3) as store, connect(budget_url) as claimer:
        budget = store.budget(trees[0].path)
        budget.consume({"cost": 1})  # so that the next call writes without reading first
        with claimer.transaction(), pytest.raises(BusyError):
            claimer.execute("LOCK TABLE budgetstore_fence IN ACCESS EXCLUSIVE MODE")
            budget.consume({"cost": 1})
    assert trees[0].remaining("cost") == 99


def test_a_split_shard_takes_writes_and_distributing_again_gives_it_a_copy(cluster):
    with cluster.database(2) as url, BudgetStore(url) as store, connect(url) as connection:
        store.migrate(distribute=True)
        budget = store.create_budget("big", limits={"cost": 100})
        connection.execute(
            "SELECT isolate_tenant_to_new_shard('budgetstore_accounts', %s::text, 'CASCADE',"
            " shard_transfer_mode => 'block_writes')",
            [ids.tree_account("big")],
        )
        assert writers_called(cluster, url, "big") == {"the original"}
        store.migrate(distribute=True)
        assert writers_called(cluster, url, "big") == {"the copy"}
        copies = connection.execute(_COPIES).fetchall()
        assert len(copies) == 4  # one of the two shards became three
        store.migrate(distribute=True)
        assert connection.execute(_COPIES).fetchall() == copies
        assert budget.remaining("cost") == 98 and store.verify().problems == []


def test_a_worker_that_is_added_later_has_the_copies(cluster):
    first, *others = cluster.workers
    with cluster.database(2) as url, BudgetStore(url) as store, connect(url) as connection:
        for worker in others:
            connection.execute("SELECT citus_remove_node(%s, %s)", worker)
        store.migrate(distribute=True)
        budget = store.create_budget("moving", limits={"cost": 100})
        connection.execute("SELECT citus_add_node(%s, %s)", others[0])
        connection.execute("SELECT replicate_reference_tables('block_writes')")
        shard, _ = cluster.place_of(url, ids.tree_account("moving"))
        connection.execute(_MOVE, [shard, *first, *others[0]])
        assert writers_called(cluster, url, "moving") == {"the copy"}
        budget.consume({"cost": 1})
        assert budget.remaining("cost") == 98
