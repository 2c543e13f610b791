"""Where a call goes, and what holds when its accounts are on different workers."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from sqlalchemy import create_engine

from budgetstore import (
    BudgetExceededError,
    BudgetStore,
    BusyError,
    DuplicateRequestError,
    Grant,
    Limit,
    TransactionError,
)
from budgetstore.storage.sums import answering
from budgetstore.testing.postgres import connect
from tests.operations.history import everything, exported
from tests.support.cluster import worker_commands
from tests.support.processes import run_in_processes


def test_a_call_on_one_account_is_one_command_to_one_worker(budget_url, trees):
    with worker_commands(budget_url) as (engine, commands), BudgetStore(engine) as store:
        budget, grant = store.budget(trees[0].path), Grant("api", max_total_cost=100)
        budget.consume({"cost": 1})
        store.authorize(grant, "first", exposure=1)
        commands.clear()
        budget.spend({"cost": 5}).commit({"cost": 3})
        store.spend(grant, "second", exposure=5).commit(3)
        assert budget.remaining("cost") == 96
        with pytest.raises(BudgetExceededError):
            budget.consume({"cost": 97})
        assert len(commands) == 6, commands


def test_calls_do_not_leak_a_workers_memory(cluster, budget_url, trees):
    used = []
    with (
        BudgetStore(cluster.url_of(budget_url, cluster.workers[0])) as store,
        store.engine.begin() as backend,
    ):
        for _ in range(2):
            for _ in range(40):
                store.using(backend).budget(trees[0].path).consume({"cost": 1})
            total = "SELECT sum(used_bytes) FROM pg_backend_memory_contexts"
            used.append(backend.exec_driver_sql(total).scalar())
    assert used[1] - used[0] < 1_000_000


def spend_on_both(index, url, paths):
    spent = 0
    with BudgetStore(url, lock_timeout=30) as store, suppress(BudgetExceededError):
        first, second = map(store.budget, paths[:: 1 if index % 2 else -1])
        while True:
            first.spend({"cost": 2}, also=[second]).commit({"cost": 2})
            spent += 2
    return spent


def test_caps_cursors_and_snapshots_hold_across_workers(store, budget_url, trees):
    seen, cursor, audits = [], None, 0
    with ThreadPoolExecutor(1) as pool:
        paths = [tree.path for tree in trees]
        racing = pool.submit(run_in_processes, spend_on_both, 3, budget_url, paths)
        while not racing.done():
            assert store.verify().problems == []
            page = store.follow(cursor, limit=7)
            seen, cursor, audits = seen + page.events, page.cursor, audits + 1
    assert sum(racing.result()) == 100 and audits > 1
    assert [tree.remaining("cost") for tree in trees] == [0, 0]
    seen += store.follow(cursor).events
    assert sorted(seen, key=lambda event: event.commit_index) == store.events()


def run_ahead(cluster, url, tree):
    """Makes the first worker, which has this tree, draw indexes as if its clock were fast."""
    tree.consume({"cost": 1})
    with connect(cluster.url_of(url, cluster.workers[0])) as worker:
        sequence = "budgetstore_events_commit_index_seq"
        worker.execute("SELECT setval(%s, nextval(%s) + 200000)", [sequence, sequence])  # 2 s
    tree.consume({"cost": 1})


def test_indexes_rise_in_each_account_when_a_nodes_clock_is_ahead(cluster, budget_url, trees):
    run_ahead(cluster, budget_url, trees[0])
    calls = [(trees[0], []), (trees[0], [trees[1]]), (trees[1], [])]
    indexes = [tree.consume({"cost": 1}, also=also).commit_index for tree, also in calls]
    assert indexes == sorted(set(indexes))


def test_a_new_window_counts_holds_that_lie_on_another_worker(trees):
    trees[0].consume({"cost": 7}, also=[trees[1]])
    trees[1].set_limits({"cost": Limit(10, per="year")})
    assert trees[1].remaining("cost") == 3


@pytest.mark.parametrize("shared", [False, True])
def test_a_new_window_catches_up_with_a_node_whose_clock_is_behind(
    cluster, budget_url, trees, monkeypatch, shared
):
    trees[1].consume({"cost": 1}, also=trees[:1] if shared else [])
    run_ahead(cluster, budget_url, trees[0])
    monkeypatch.setattr(answering, "MOST_SUMMED_UNDER_LOCK", -1)
    read = answering.TooMuchToSum.read

    def read_and_then_spend(*arguments):
        read(*arguments)
        monkeypatch.undo()
        with BudgetStore(budget_url) as other:
            other.budget(trees[1].path).consume({"cost": 2})

    monkeypatch.setattr(answering.TooMuchToSum, "read", read_and_then_spend)
    trees[1].set_limits({"cost": Limit(10, per="year")})
    assert trees[1].remaining("cost") == 7


def test_a_lock_on_a_worker_times_out_for_every_kind_of_call(store, budget_url, trees):
    with store.engine.begin() as theirs, BudgetStore(budget_url, lock_timeout=0.2) as other:
        store.using(theirs).budget(trees[1].path).consume({"cost": 1})
        first, second = (other.budget(tree.path) for tree in trees)
        for call in (
            lambda: second.consume({"cost": 1}),
            lambda: first.consume({"cost": 1}, also=[second]),
            lambda: other.claim("owner"),
        ):
            started = time.monotonic()
            with pytest.raises(BusyError):
                call()
            assert time.monotonic() - started < 2  # so it was not the watchdog that ended it
        first.consume({"cost": 1})


def test_a_report_does_not_wait_for_a_commit_across_workers(store, budget_url, trees):
    trees[0].consume({"cost": 3}, also=[trees[1]])
    with store.engine.begin() as theirs, BudgetStore(budget_url, lock_timeout=1) as other:
        store.using(theirs).budget(trees[0].path).consume({"cost": 1}, also=[trees[1]])
        assert [row.amounts for row in other.spending(budget=trees[1].path)] == [{"cost": 3}]


def test_a_joined_call_leaves_the_workers_settings_alone(store, trees):
    setting = "current_setting('lock_timeout' || left(account, 0))"  # so that a worker reads it
    on_workers = f"SELECT DISTINCT {setting} FROM budgetstore_accounts"
    with store.engine.begin() as theirs:
        joined = store.using(theirs)
        joined.budget(trees[0].path).consume({"cost": 1})
        joined.budget(trees[0].path).consume({"cost": 1}, also=[trees[1]])
        joined.follow()
        assert theirs.exec_driver_sql(on_workers).scalars().all() == ["0"]


@pytest.mark.parametrize("across", [False, True], ids=["one worker", "two"])
def test_an_old_snapshot_can_pass_neither_a_cap_nor_a_claim(store, budget_url, trees, across):
    engine = create_engine(budget_url, isolation_level="REPEATABLE READ")
    also = trees[1:] if across else []
    for meanwhile in (lambda: trees[0].consume({"cost": 99}), lambda: store.claim("owner")):
        with BudgetStore(engine) as other, engine.connect() as theirs:
            budget = other.using(theirs).budget(trees[0].path)
            budget.remaining("cost")
            theirs.rollback()
            theirs.exec_driver_sql("SET LOCAL citus.max_adaptive_executor_pool_size = 1")
            theirs.exec_driver_sql("SELECT count(*) FROM budgetstore_accounts")
            meanwhile()
            with pytest.raises(BusyError):
                budget.consume({"cost": 1}, also=also)
    engine.dispose()


def test_an_old_snapshot_cannot_add_up_spending_across_workers(store, trees):
    trees[0].consume({"cost": 7}, also=[trees[1]])
    with store.engine.connect().execution_options(isolation_level="REPEATABLE READ") as theirs:
        budget = store.using(theirs).budget(trees[1].path)
        with pytest.raises(TransactionError, match="READ COMMITTED"):
            budget.set_limits({"cost": Limit(10, per="year")})


def test_an_event_id_that_two_accounts_share_survives_prune_and_a_move(store, request, tmp_path):
    grants = [Grant(name, max_total_cost=5) for name in ("kept", "refused", "refused too")]
    for grant, exposure in zip(grants, (1, 9, 9), strict=True):
        store.authorize(grant, "r", exposure=exposure, event_id="shared")
    databases = request.getfixturevalue("_budgetstore_postgresql_databases")
    for _ in range(2):
        (tmp_path / "export").write_text(exported(store))
        with databases.lend() as url, BudgetStore(url) as copy:
            copy.import_from(tmp_path / "export")
            assert everything(copy) == everything(store)
            assert copy.import_from(tmp_path / "export") == 0
        store.prune(datetime.now(UTC))
    assert store.authorize(grants[0], "r", exposure=1, event_id="shared").replayed
    for grant in grants[1:]:
        with pytest.raises(DuplicateRequestError):
            store.authorize(grant, "r", exposure=9, event_id="shared")
