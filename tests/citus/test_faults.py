"""Workers that crash in mid-commit, and shards that move, while calls go on."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg
import pytest
from sqlalchemy import create_engine, event
from sqlalchemy.exc import DBAPIError

from budgetstore import BudgetStore, BusyError, Limit, OutcomeUnknownError, StorageError
from budgetstore.testing.postgres import connect
from budgetstore.values import ids
from tests.faults.audit import everything
from tests.support.waiting import wait_until

pytestmark = pytest.mark.timeout(300)


def ask(url, sql):
    with suppress(psycopg.Error), connect(url) as connection:
        return connection.execute(sql).fetchone()[0]


@pytest.fixture
def crash(cluster, budget_url):
    """Kills our own backend, at which PostgreSQL drops all others and recovers from its log."""

    def crash(worker):
        url = cluster.url_of(budget_url, worker)
        with connect(url) as bystander, connect(url) as doomed:
            with pytest.raises(psycopg.OperationalError):
                kill = f"kill -KILL {doomed.info.backend_pid}"
                doomed.execute(f"COPY (SELECT) TO PROGRAM '{kill}'")
            with pytest.raises(psycopg.OperationalError):
                bystander.execute("SELECT pg_sleep(30)")
        wait_until(lambda: ask(url, "SELECT true"))

    return crash


@pytest.fixture
def recover(cluster, budget_url):
    """What Citus does by itself each minute."""

    def finished():
        ask(budget_url, "SELECT recover_prepared_transactions()")
        left = "SELECT count(*) FROM pg_prepared_xacts WHERE database = current_database()"
        return all(ask(cluster.url_of(budget_url, each), left) == 0 for each in cluster.workers)

    return lambda: wait_until(finished)


@pytest.fixture
def half_commit(cluster, budget_url, crash):
    """Runs a call, and crashes the second worker once it has prepared and the first has not."""
    first, second = (cluster.url_of(budget_url, each) for each in cluster.workers[:2])
    prepared = "SELECT count(*) FROM pg_prepared_xacts WHERE database = current_database()"

    def half_commit(call):
        with connect(first) as gate, ThreadPoolExecutor(1) as pool:
            gate.execute("SELECT pg_advisory_lock(1)")
            calling = pool.submit(call)
            wait_until(lambda: calling.done() or ask(second, prepared))
            crash(cluster.workers[1])
            gate.execute("SELECT pg_advisory_unlock(1)")
            result = calling.result()
        assert ask(second, prepared)
        return result

    with connect(budget_url) as connection:
        connection.execute("ALTER SYSTEM SET citus.recover_2pc_interval = -1")
        connection.execute("SELECT pg_reload_conf()")
        connection.execute("SET citus.enable_unsafe_triggers = on")
        connection.execute(
            "CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0"
            " AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END'"
        )
        for table in ("events", "plans"):
            connection.execute(
                f"CREATE CONSTRAINT TRIGGER gate AFTER INSERT OR UPDATE ON budgetstore_{table}"
                " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION gate()"
            )
    yield half_commit
    with connect(budget_url) as connection:
        connection.execute("ALTER SYSTEM RESET citus.recover_2pc_interval")
        connection.execute("SELECT pg_reload_conf()")
        connection.execute("SELECT recover_prepared_transactions()")
        connection.execute("DROP FUNCTION gate CASCADE")


def test_half_a_commit_is_never_spent_over_or_exported(budget_url, trees, half_commit, recover):
    def consume(store):
        return store.budget(trees[0].path).consume({"cost": 60}, request_id="r", also=trees[1:])

    with BudgetStore(budget_url, lock_timeout=60) as patient:
        decision = half_commit(lambda: consume(patient))
    with BudgetStore(budget_url, lock_timeout=0.3) as store:
        behind = store.budget(trees[1].path)
        assert behind.remaining("cost") == 100
        for call in (lambda: behind.consume({"cost": 60}), store.verify):
            with pytest.raises(BusyError):
                call()
        recover()
        assert behind.remaining("cost") == 40
        assert consume(store).commit_index == decision.commit_index


def test_half_a_commit_is_not_missed_by_a_new_window(budget_url, trees, half_commit, recover):
    trees[1].consume({"cost": 1}, also=trees[:1])

    def spend_from_the_second(store):  # whose hold lies on the worker that crashes
        with store.engine.begin() as theirs:
            joined = store.using(theirs)
            joined.budget(trees[0].path).consume({"cost": 2})
            joined.budget(trees[1].path).consume({"cost": 4}, also=trees[:1])

    with BudgetStore(budget_url, lock_timeout=0.3) as store:
        half_commit(lambda: spend_from_the_second(store))
    with BudgetStore(budget_url, lock_timeout=0.3) as store:
        ahead = store.budget(trees[0].path)
        with pytest.raises(BusyError):
            ahead.set_limits({"cost": Limit(10, per="year")})
        recover()
        ahead.set_limits({"cost": Limit(10, per="year")})
        assert ahead.remaining("cost") == 3


def test_half_a_plan_lets_no_node_spend_under_the_old_one(budget_url, trees, half_commit, recover):
    def lower():
        with BudgetStore(budget_url, lock_timeout=60) as definer:
            definer.define_plan("pro", {"rows": 1})

    with BudgetStore(budget_url) as store:
        store.define_plan("pro", {"rows": 100})
    trees[1].set_plan("pro")
    half_commit(lower)
    with BudgetStore(budget_url, lock_timeout=0.3) as store:
        with pytest.raises(BusyError):
            store.budget(trees[1].path).consume({"rows": 2})
        recover()
        assert store.budget(trees[1].path).remaining("rows") == 1


def test_a_follower_does_not_step_over_half_a_numbering(budget_url, trees, half_commit, recover):
    for tree in trees * 2:
        tree.consume({"cost": 1})

    def number():
        with BudgetStore(budget_url, lock_timeout=60) as store, store.engine.begin() as theirs:
            store.using(theirs).follow()

    half_commit(number)
    with BudgetStore(budget_url, lock_timeout=0.3) as store:
        first = store.follow(limit=1)
        with pytest.raises(BusyError):
            store.follow(first.cursor, limit=1)
        recover()
        assert first.events + store.follow(first.cursor).events == store.events()


@pytest.mark.parametrize("joined", [False, True])
def test_a_worker_that_dies_before_commit_is_not_taken_for_success(
    cluster, budget_url, trees, crash, joined
):
    engine, armed = create_engine(budget_url), [cluster.workers[0]]
    event.listen(engine, "begin", lambda _: None)  # so that a call has a transaction of its own

    @event.listens_for(engine, "commit")
    def crash_once(_):
        if armed:
            crash(armed.pop())

    with BudgetStore(engine) as store:
        if joined:
            with pytest.raises(DBAPIError), engine.begin() as theirs:
                store.using(theirs).budget(trees[0].path).consume({"cost": 7})
        else:
            store.budget(trees[0].path).consume({"cost": 7})
    engine.dispose()
    with BudgetStore(budget_url) as store:
        assert not armed and store.budget(trees[0].path).remaining("cost") == (
            100 if joined else 93
        )


@contextmanager
def following(store):
    """Follows in the background, and must end up with the whole journal, once."""
    seen, stopping = [], []

    def follow():
        cursor = None
        while True:
            last = bool(stopping)
            with suppress(BusyError, StorageError, OutcomeUnknownError):
                page = store.follow(cursor)
                seen.extend(page.events)
                cursor = page.cursor
                if last and not page.events:
                    return

    with ThreadPoolExecutor(1) as pool:
        follower = pool.submit(follow)
        try:
            yield
        finally:
            stopping.append(True)
        follower.result()
    assert sorted(seen, key=lambda event: event.commit_index) == [*everything(store.events)]


def test_workers_crash_under_traffic(cluster, budget_url, traffic, crash, recover):
    with BudgetStore(budget_url) as a, BudgetStore(budget_url) as b, following(a):
        with traffic.running(a, b, b) as clients:
            for worker in cluster.workers * 3:
                traffic.wait_for_progress(clients)
                crash(worker)
                recover()
            traffic.wait_for_progress(clients)
        recover()
        traffic.audit(a)


def test_shards_move_under_traffic(cluster, budget_url, traffic, place_of, monkeypatch):
    monkeypatch.setattr("tests.faults.client.OUTAGES", ())  # so that any error fails the test
    with BudgetStore(budget_url) as a, BudgetStore(budget_url) as b, following(a):
        with traffic.running(a, b, b) as clients, connect(budget_url) as connection:
            for mode in ("force_logical", "block_writes") * 2:
                traffic.wait_for_progress(clients)
                tenant = clients[0].tenant
                shard, source = place_of(ids.tree_account(tenant))
                target = next(each for each in cluster.workers if each != source)
                move = "SELECT citus_move_shard_placement(%s, %s, %s, %s, %s, %s)"
                connection.execute(move, [shard, *source, *target, mode])
                assert place_of(ids.tree_account(tenant)) == (shard, target)
            traffic.wait_for_progress(clients)
        traffic.audit(a)
