"""An operation that fails after one of its commits says what it has done and how to finish."""

from contextlib import ExitStack, contextmanager
from io import StringIO

import pytest
from click.testing import CliRunner
from sqlalchemy import create_engine, event

from budgetstore import (
    Budget,
    BudgetStore,
    BusyError,
    Grant,
    InvariantError,
    NotFoundError,
    StorageError,
    models,
)
from budgetstore.cli import main
from budgetstore.operations import reapers
from budgetstore.operations.retention import pruning
from budgetstore.rules.holds import reaping
from budgetstore.work.executor import Executor
from tests.operations.history import exported
from tests.support.proxy import CommitProxy

NOTHING = "nothing was written"


@pytest.fixture
def hasty(budget_url, budget_clock):
    with BudgetStore(budget_url, clock=budget_clock, lock_timeout=0.1) as store:
        yield store


@contextmanager
def holding(url, statement):
    engine = create_engine(url)
    with engine.connect() as connection:
        connection.exec_driver_sql(statement)
        yield
    engine.dispose()


@pytest.fixture
def lock(budget_url, budgetstore_db):
    """`lock()` makes all later calls time out, until `lock.release()`. SQLite still reads."""
    statement = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "LOCK TABLE budgetstore_accounts"}
    with ExitStack() as stack:

        def take(*_):
            stack.enter_context(holding(budget_url, statement[budgetstore_db]))

        take.release = stack.close
        yield take


def checks_digests(store):
    with store.engine.connect() as connection:
        return connection.execute(models.FenceRow.__table__.select()).one().pruned


@pytest.mark.budgetstore_db("postgresql")
@pytest.mark.parametrize("operation", ["erase", "prune"])
def test_a_first_run_during_a_dump_fails_before_it_writes(
    hasty, budget_url, budget_clock, operation
):
    ann = hasty.create_budget("ann")
    ann.consume({"cost": 1})
    budget_clock.advance(1)
    run = {
        "erase": lambda: ann.erase(request_id="ticket"),
        "prune": lambda: hasty.prune(budget_clock()),
    }[operation]
    before, tables = exported(hasty), ", ".join(models.Base.metadata.tables)
    with holding(budget_url, f"LOCK TABLE {tables} IN ACCESS SHARE MODE"):  # as pg_dump does
        with pytest.raises(BusyError, match=NOTHING):
            run()
        assert exported(hasty) == before
        ann.consume({"cost": 1})
    run()
    hasty.create_budget("bob").consume({"cost": 1})
    budget_clock.advance(1)
    with holding(budget_url, f"LOCK TABLE {tables} IN ACCESS SHARE MODE"):  # later runs go ahead
        assert hasty.prune(budget_clock()).holds
        hasty.budget("bob").erase(request_id="ticket")
    assert hasty.verify().problems == []


def test_an_erasure_that_is_refused_does_not_make_calls_check_digests(store):
    store.create_budget("ann").reserve({"cost": 1})
    with pytest.raises(InvariantError, match="is open"):
        store.budget("ann").erase(request_id="ticket")
    with pytest.raises(NotFoundError):
        store.budget("bob").erase(request_id="ticket")
    assert not checks_digests(store)


def test_an_erasure_says_that_the_budget_is_sealed(hasty, lock):
    ann = hasty.create_budget("ann")
    ann.consume({"cost": 1})
    with pytest.raises(BusyError, match=r"'ann' is sealed.*erase it again.*for a lock") as caught:
        ann.erase(request_id="ticket", progress=lock)
    assert NOTHING not in str(caught.value)
    lock.release()
    ann.erase(request_id="ticket")
    assert hasty.verify().problems == []


def test_an_interrupt_keeps_its_type_and_gains_a_note(store):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        store.create_budget("ann").erase(request_id="ticket", progress=interrupt)
    assert "'ann' is sealed" in caught.value.__notes__[0]


def test_a_prune_says_how_much_it_has_removed(hasty, lock, budget_clock, monkeypatch):
    monkeypatch.setattr(pruning, "_BATCH", 2)
    budget = hasty.create_budget("b")
    for _ in range(5):
        budget.consume({"cost": 1})
    budget_clock.advance(1)
    with pytest.raises(BusyError, match=r"holds: 2, events: 2.*prune again") as caught:
        hasty.prune(budget_clock(), progress=lock)
    assert NOTHING not in str(caught.value)
    lock.release()
    assert hasty.prune(budget_clock()).holds == 3


@pytest.mark.parametrize("orphans", [False, True])
def test_a_reaper_says_how_many_holds_it_has_closed(hasty, lock, monkeypatch, orphans):
    def reap():
        return hasty.reap_orphaned({}, older_than=0).reconciled if orphans else hasty.reap_expired()

    for number in range(3):
        hasty.spend(Grant("api", max_cost_per_invocation=1), f"r{number}", ttl=0)
    with monkeypatch.context() as patch:
        patch.setattr(reapers, "_BATCH", 2)
        patch.setattr(Executor, "pause_between_batches", lock)
        with pytest.raises(BusyError, match=r"closed 2 .*reap again") as caught:
            reap()
    assert NOTHING not in str(caught.value)
    lock.release()
    assert reap() == 1


def test_a_request_says_that_it_has_closed_expired_holds(budget_url, lock, monkeypatch):
    monkeypatch.setattr(reaping, "MOST_CLOSED", 2)
    monkeypatch.setattr(Executor, "pause_between_batches", lock)
    with BudgetStore(budget_url, lock_timeout=1) as store:
        budget = store.create_budget("b", limits={"cost": 10})
        for _ in range(9):
            budget.reserve({"cost": 1}, ttl=0)
        with pytest.raises(BusyError, match="expired holds") as caught:
            budget.consume({"cost": 10})
        assert NOTHING not in str(caught.value)
        lock.release()
        assert len(store.holds(disposition="open")) < 9


def test_an_export_says_that_its_stream_is_incomplete(filled):
    def break_the_statement(connection, cursor, statement, parameters, *_):
        return statement.replace(
            "budgetstore_counters.owed", "abs(-9223372036854775808 + 0)"
        ), parameters

    event.listen(filled.engine, "before_cursor_execute", break_the_statement, retval=True)
    with pytest.raises(StorageError, match="only part of the export") as caught:
        filled.export_to(StringIO())
    assert NOTHING not in str(caught.value)


@pytest.mark.budgetstore_db("postgresql")
def test_an_import_whose_commit_was_not_answered_counts_its_events(store, new_url, tmp_path):
    store.create_budget("b").consume({"cost": 1})
    events = store.export_to(tmp_path / "all.jsonl")
    with CommitProxy(new_url()) as proxy, BudgetStore(proxy.url) as cut_off:
        added = cut_off.import_from(
            tmp_path / "all.jsonl", progress=lambda _: proxy.cuts or proxy.arm("after")
        )
    assert (added, events, proxy.cuts) == (2, 2, 1)


@pytest.mark.parametrize(
    ("line", "failing", "done"),
    [
        ("set-limits b cost=5", (Budget, "snapshot"), "Limits changed"),
        ("correct {hold} cost=1 --event-id e --reason r", (BudgetStore, "events"), "corrected"),
        ("reap --orphaned 1d", (BudgetStore, "reap_orphaned"), "closed 1 "),
    ],
)
def test_a_command_that_fails_after_its_commit_says_so(
    store, budget_url, budget_clock, monkeypatch, line, failing, done
):
    def fail(*_, **__):
        raise StorageError(f"the database failed, and {NOTHING}: it is gone")

    budget_clock.advance(-10 * 366 * 86_400)  # the command runs on the system clock
    budget = store.create_budget("b")
    hold_id = budget.consume({"cost": 2}).hold_id
    budget.reserve({"cost": 1}, ttl=1)
    monkeypatch.setattr(*failing, fail)
    result = CliRunner().invoke(main, ["--url", budget_url, *line.format(hold=hold_id).split()])
    assert (result.exit_code, done in result.output, NOTHING in result.output) == (1, True, False)
