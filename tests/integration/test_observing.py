"""Echo, events and logging show what the store does."""

import logging
import subprocess
import sys

import pytest
from sqlalchemy import event

from tests.integration.drivers import on, statements_on, sync_engine
from tests.integration.workloads import GRANT, make_every_call, run

WRITES = ("INSERT INTO budgetstore_events", "budgetstore_write")


def journal_writes(statements):
    return sum(any(write in statement for write in WRITES) for statement in statements)


def test_events_see_our_statements_even_if_added_later(app, whose):
    store = app.store_on(whose)
    store.authorize(GRANT, "unseen")
    seen, commits = statements_on(store.engine), []
    event.listen(sync_engine(store.engine), "commit", commits.append)
    store.authorize(GRANT, "seen")
    assert (journal_writes(seen), len(commits)) == (1, 1)


def test_every_call_works_while_it_is_watched(app, whose, tmp_path):
    store = app.store_on(whose)
    seen = statements_on(store.engine)
    make_every_call(store, tmp_path / "export")
    assert journal_writes(seen) > 20


def test_a_listener_on_one_connection_sees_the_calls_that_join_it(app, engine, store):
    connection, seen = app.connection(engine), []
    watched = getattr(connection, "sync_connection", connection)
    event.listen(watched, "before_cursor_execute", lambda *call: seen.append(call[2]))
    store.using(connection).authorize(GRANT, "a")
    assert journal_writes(seen) == 1


def test_echo_can_be_switched_on_and_off(app, whose, caplog):
    store = app.store_on(whose)
    for number, echo in enumerate([False, True, False, True]):
        sync_engine(store.engine).echo = echo
        caplog.clear()
        store.authorize(GRANT, f"r{number}")
        assert journal_writes(caplog.messages) == echo


@on("pysqlite", "psycopg_async")
def test_the_engine_logger_can_be_switched_on_later(app, caplog):
    store = app.store()
    store.authorize(GRANT, "unseen")
    with caplog.at_level(logging.INFO, "sqlalchemy.engine"):
        store.authorize(GRANT, "seen")
    assert journal_writes(caplog.messages) == 1


def test_a_joined_call_is_seen_by_the_callers_engine(app, engine, session):
    seen = statements_on(engine)
    app.store().using(session).authorize(GRANT, "a")
    assert journal_writes(seen) == 1


@on("pysqlite", "psycopg")
def test_the_statements_in_a_call_do_not_grow_with_depth_or_resources(app, whose):
    def count(depth, resources):
        amounts = {f"r{number}": 1 for number in range(resources)}
        budget = app.store().create_budget(f"depth {depth}", limits=dict.fromkeys(amounts, 9))
        for _ in range(depth - 1):
            budget = budget.child("child", limits=dict.fromkeys(amounts, 9))
        store = app.store_on(whose)
        store.check()
        budget, seen, counts = store.budget(budget.path), statements_on(store.engine), []
        for call in [
            lambda: budget.consume(amounts),
            lambda: budget.consume(amounts),
            lambda: budget.spend(amounts).commit(amounts),
            budget.snapshot,
        ]:
            call()
            counts.append(len(seen))
        return counts

    assert count(depth=8, resources=16) == count(depth=1, resources=1)


@on("pysqlite")
def test_a_failure_that_cannot_be_raised_is_logged_under_budgetstore(engine, store, caplog):
    with pytest.raises(KeyError), store.spend(GRANT, "a") as hold:
        run(engine, "DROP TABLE budgetstore_events")
        raise KeyError
    [record] = caplog.records
    assert (record.name, record.levelname) == ("budgetstore", "ERROR")
    assert hold.id in record.getMessage()


def test_logging_is_left_unconfigured():
    script = """
import logging, budgetstore
with budgetstore.BudgetStore("sqlite://") as store:
    store.migrate()
ours = logging.getLogger("budgetstore")
ours.error("only the application decides where this goes")
assert (logging.root.handlers, ours.level, ours.propagate) == ([], logging.NOTSET, True)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
