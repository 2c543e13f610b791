"""On its private psycopg connections the store prepares statements itself, beside psycopg's."""

import pytest
from sqlalchemy import text

from budgetstore import NotFoundError
from tests.integration.drivers import on, sync_engine
from tests.integration.workloads import GRANT


def fail_in_a_transaction(store):
    with pytest.raises(NotFoundError):
        store.budget("typo").consume({"cost": 1})


@on("psycopg", "psycopg_async")
@pytest.mark.parametrize("first", ["a read", "a guarded write", "a locked write", "a snapshot"])
def test_calls_go_on_after_psycopg_discards_every_prepared_statement(app, first):
    """It does so when it rolls back, which it does only while the engine is being watched."""
    store = app.store()
    calls = {
        "a read": lambda request_id: store.usage(GRANT),
        "a guarded write": lambda request_id: store.authorize(GRANT, request_id),
        "a locked write": lambda request_id: store.create_budget(request_id),
        # Its BEGIN is new to the connection, so the loss shows only inside the transaction.
        "a snapshot": lambda request_id: store.verify() if request_id == "c" else store.usages(),
    }
    for request_id in "ab":
        assert calls["a guarded write"](request_id) and calls[first](f"{request_id} first")
    for _ in range(8):  # until psycopg has prepared one of its own
        store.events()

    sync_engine(store.engine).echo = True
    fail_in_a_transaction(store)
    sync_engine(store.engine).echo = False

    assert calls[first]("c")
    assert store.authorize(GRANT, "d")
    assert store.verify().problems == []


@on("psycopg")
def test_a_rollback_of_the_stores_own_keeps_them(app):
    store = app.store()
    for _ in range(8):
        store.events()
    fail_in_a_transaction(store)
    with store._executor.context.database.connections.take() as private:
        names = private.scalars(text("SELECT name FROM pg_prepared_statements")).all()
    assert any(name.startswith("budgetstore") for name in names)
