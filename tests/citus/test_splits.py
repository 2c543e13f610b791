"""Citus locks a shard by its position, so splitting one shard renames the locks of later ones."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest
from sqlalchemy import NullPool, create_engine, event

from budgetstore import BudgetStore
from budgetstore.testing.postgres import connect
from budgetstore.values import ids
from tests.support.waiting import wait_until

_SPLIT = """
    SELECT citus_split_shard_by_split_points(
        shardid, ARRAY[shardminvalue], ARRAY[nodeid, nodeid], %s::citus.shard_transfer_mode)
    FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) JOIN pg_dist_node USING (groupid)
    WHERE shardid = get_shard_id_for_distribution_column('budgetstore_accounts', %s::text)"""
_MOVE = "SELECT citus_move_shard_placement(%s, %s, %s, %s, %s, %s::citus.shard_transfer_mode)"
_WAITERS = """
    SELECT sum(result::integer) FROM run_command_on_all_nodes($$
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'$$)"""


class Shards:
    """Two shards, on two workers. `early` is a budget on the first, and `late` on the second."""

    def __init__(self, cluster, url, store):
        self.cluster, self.url = cluster, url
        self.early, self.late, self.neighbour = (
            store.create_budget(self._name_on(cluster.workers[n], stem), limits={"cost": 100})
            for n, stem in ((0, "early"), (1, "late"), (1, "neighbour"))
        )

    def _name_on(self, worker, stem):
        names = (f"{stem}-{number}" for number in count())
        return next(each for each in names if self.place_of(each)[1] == worker)

    def place_of(self, path):
        return self.cluster.place_of(self.url, ids.tree_account(path))

    def split(self, budget, mode):
        with connect(self.url) as connection:
            connection.execute(_SPLIT, [mode, ids.tree_account(budget.path)])

    def move(self, budget, mode):
        shard, source = self.place_of(budget.path)
        target = next(each for each in self.cluster.workers if each != source)
        with connect(self.url) as connection:
            connection.execute(_MOVE, [shard, *source, *target, mode])

    def await_waiters(self, number, or_done=lambda: False):
        with connect(self.url) as watcher:
            wait_until(lambda: or_done() or watcher.execute(_WAITERS).fetchone()[0] >= number)

    @contextmanager
    def reshaping(self, then="move", modes=("block_writes", "block_writes")):
        """Yields a function that splits `early` and moves `late`, for as far as locks allow."""

        def reshape():
            self.split(self.early, modes[0])
            getattr(self, then)(self.late, modes[1])

        def start(*_):
            started.append(running := pool.submit(reshape))
            self.await_waiters(1, running.done)

        with ThreadPoolExecutor(1) as pool:
            started = []
            yield start
            [running] = started
            running.result()


@pytest.fixture
def shards(cluster):
    with cluster.database(2) as url, BudgetStore(url) as store:
        store.migrate(distribute=True)
        yield Shards(cluster, url, store)
        assert store.verify().problems == []


def charge_while_reshaping(shards, node=None, isolation=None, also=(), **how):
    url = shards.cluster.url_of(shards.url, node)
    engine = create_engine(url, isolation_level=isolation, poolclass=NullPool)
    with BudgetStore(engine) as store, shards.reshaping(**how) as start, engine.begin() as theirs:
        store.using(theirs).budget(shards.late.path).consume({"cost": 10}, also=also)
        start()
    assert shards.late.remaining("cost") == 90


@pytest.mark.parametrize("second_mode", ["block_writes", "force_logical"])
@pytest.mark.parametrize("first_mode", ["block_writes", "force_logical"])
@pytest.mark.parametrize("then", ["move", "split"])
def test_an_open_charge_outlasts_a_split_and_then_a_transfer(shards, then, first_mode, second_mode):
    charge_while_reshaping(shards, then=then, modes=(first_mode, second_mode))


@pytest.mark.parametrize("node", [0, 1, 2], ids=["coordinator", "other worker", "own worker"])
@pytest.mark.parametrize("call", ["one account", "two accounts", "repeatable read"])
def test_it_does_so_wherever_the_call_enters_and_runs(cluster, shards, node, call):
    also = [shards.neighbour.path] if call == "two accounts" else []
    isolation = "REPEATABLE READ" if call == "repeatable read" else None
    charge_while_reshaping(shards, cluster.nodes[node], isolation, also)
    assert shards.neighbour.remaining("cost") == (90 if also else 100)


@pytest.mark.parametrize("accounts", [1, 2])
def test_an_unjoined_charge_that_is_slow_to_commit_does_so_too(shards, accounts):
    engine, also = create_engine(shards.url, poolclass=NullPool), [shards.neighbour.path]
    # A listener's SQL makes the store begin a transaction, whose commit can then be held up.
    event.listen(engine, "begin", lambda each: each.exec_driver_sql("SELECT 1"))
    with BudgetStore(engine) as store, shards.reshaping() as start:
        budget = store.budget(shards.late.path)
        budget.consume({"cost": 1}, also=also)
        event.listen(engine, "commit", start, once=True)
        budget.consume({"cost": 9}, also=also[: accounts - 1])
    assert shards.late.remaining("cost") == 90


@pytest.mark.parametrize("accounts", [1, 2])
def test_a_call_that_waits_for_a_split_does_not_hold_the_split_up(cluster, shards, accounts):
    def spend():
        with BudgetStore(shards.url, lock_timeout=60) as store, store.engine.begin() as theirs:
            also = [shards.early.path][: accounts - 1]
            store.using(theirs).budget(shards.late.path).consume({"cost": 10}, also=also)

    with ThreadPoolExecutor(2) as pool, connect(shards.url) as watcher:
        [(shard,)] = watcher.execute(
            "SELECT get_shard_id_for_distribution_column('budgetstore_mentions', %s::text)",
            [ids.tree_account(shards.late.path)],
        )
        with (
            connect(cluster.url_of(shards.url, cluster.workers[1])) as worker,
            worker.transaction(),
        ):
            # The split blocks the shard's writes, and then stops when it comes to copy this table.
            worker.execute("SET LOCAL citus.enable_manual_changes_to_shards = on")
            worker.execute(f"LOCK TABLE budgetstore_mentions_{shard}")
            splitting = pool.submit(shards.split, shards.late, "block_writes")
            shards.await_waiters(1)
            spending = pool.submit(spend)
            shards.await_waiters(2)
        splitting.result()
        spending.result()
    assert shards.late.remaining("cost") == 90


def test_a_charge_that_waited_for_a_split_holds_up_the_next_move(shards):
    with BudgetStore(shards.url, lock_timeout=60) as store, ThreadPoolExecutor(2) as pool:
        with store.engine.begin() as second:
            with store.engine.begin() as first:
                store.using(first).budget(shards.neighbour.path).consume({"cost": 1})
                splitting = pool.submit(shards.split, shards.early, "block_writes")
                shards.await_waiters(1)
                spending = pool.submit(
                    store.using(second).budget(shards.late.path).consume, {"cost": 10}
                )
                shards.await_waiters(2)
            splitting.result()
            spending.result()
            moving = pool.submit(shards.move, shards.late, "block_writes")
            shards.await_waiters(1, moving.done)
        moving.result()
    assert shards.late.remaining("cost") == 90


def test_calls_on_other_shards_carry_on_during_a_move(cluster, shards):
    shard, source = shards.place_of(shards.early.path)
    with connect(shards.url) as mover, mover.transaction():
        mover.execute(_MOVE, [shard, *source, *cluster.workers[1], "block_writes"])
        shards.late.consume({"cost": 1})
        shards.late.consume({"cost": 1}, also=[shards.neighbour])
    assert (shards.late.remaining("cost"), shards.neighbour.remaining("cost")) == (98, 99)
