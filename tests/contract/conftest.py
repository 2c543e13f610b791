"""Every test here runs on both databases, blocking and async, from memory and from a read.

A store decides from what it remembers when it can. A "forgetful" store remembers nothing, so each
of its writes reads first. It is blocking on SQLite and async on PostgreSQL. Each of a test's six
runs also takes one of the ways in which a store can be given its database.
"""

import asyncio
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from budgetstore import AsyncBudgetStore, BudgetStore
from budgetstore.testing import Clock
from budgetstore.work import memory
from tests.contract.driving import Driven
from tests.support.ways import way_for, way_in

FORGETFUL_AND_ASYNC = ("forgetful", "postgresql")


@pytest.fixture
def clock():
    """Noon on a Wednesday."""
    return Clock(datetime(2030, 5, 15, 12, tzinfo=UTC))


@pytest.fixture(params=["blocking", "async", "forgetful"])
def open_store(request, budgetstore_db, budget_url, clock, monkeypatch):
    """Opens a handle, by default on this test's database, as another process would."""
    if request.param.startswith("forgetful"):
        monkeypatch.setattr(memory, "CAPACITY", 0)
    is_async = request.param == "async" or (request.param, budgetstore_db) == FORGETFUL_AND_ASYNC
    way, usual_url = way_for(), budget_url
    if way == "pgbouncer" and budgetstore_db == "postgresql":
        usual_url, way = request.getfixturevalue("through_pgbouncer")(budget_url), "engine"
    with ExitStack() as stack:
        runner = stack.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))

        def open_store(url=None, **options):
            options.setdefault("clock", clock)
            given = url or way_in(usual_url, way, is_async=is_async)
            if not is_async:
                store = stack.enter_context(BudgetStore(given, **options))
            else:
                store = stack.enter_context(Driven(AsyncBudgetStore(given, **options), runner))
            if not url:
                stack.callback(lambda: store.engine.dispose())
            return store

        yield open_store


@pytest.fixture
def store(open_store):
    """Whatever a test does, the journal must account for every hold and counter after it."""
    store = open_store()
    yield store
    assert store.verify().problems == []


@pytest.fixture
def org(store):
    return store.create_budget("org", limits={"cost": 100})
