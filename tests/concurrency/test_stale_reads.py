"""On PostgreSQL a handle that remembers nothing reads without a lock, then writes under a guard."""

from contextlib import contextmanager

import pytest
from sqlalchemy import event

from budgetstore import BudgetExceededError, BudgetStore, Grant, HistoryPrunedError
from tests.concurrency.observing import locked

pytestmark = pytest.mark.budgetstore_db("postgresql")


@contextmanager
def overtaken(url, rival):
    """A new handle. The rival runs between its first read and its first write."""
    results = []
    with BudgetStore(url) as cold:

        @event.listens_for(cold.engine, "before_cursor_execute")
        def get_in_first(connection, cursor, statement, *_):
            if "budgetstore_write" in statement and not results:
                results.append(rival())

        yield cold
    assert results


def test_a_write_between_the_read_and_the_write_is_not_overlooked(budget_url, budget_store):
    acme = budget_store.create_budget("acme", limits={"cost": 10})
    with (
        overtaken(budget_url, lambda: acme.consume({"cost": 6})) as cold,
        pytest.raises(BudgetExceededError),
    ):
        cold.budget("acme").consume({"cost": 6})
    assert acme.remaining("cost") == 4


def test_a_hold_pruned_between_the_read_and_the_write_stays_pruned(
    budget_url, budget_store, budget_clock
):
    def prune():
        budget_clock.advance(1)
        return budget_store.prune(budget_clock())

    acme = budget_store.create_budget("acme", limits={"cost": 10})
    acme.consume({"cost": 1})
    prune()  # the first one moves the fence, which would fail the guard by itself
    hold_id = acme.consume({"cost": 6}).hold_id
    with overtaken(budget_url, prune) as cold, pytest.raises(HistoryPrunedError):
        cold.correct(hold_id, {"cost": 2}, event_id="refund", reason="asked")
    assert acme.remaining("cost") == 3
    assert budget_store.verify().problems == []


def test_a_replay_does_not_wait_for_the_lock(budget_url, budget_store):
    budget_store.create_budget("acme").consume({"cost": 6}, request_id="a")
    with locked(budget_url, "acme"), BudgetStore(budget_url, lock_timeout=0) as cold:
        assert cold.budget("acme").consume({"cost": 6}, request_id="a").replayed


def test_two_first_uses_of_a_grant_at_once_both_count(budget_url, budget_store):
    grant = Grant("api", max_total_cost=100)
    with overtaken(budget_url, lambda: budget_store.authorize(grant, "a", exposure=60)) as cold:
        assert not cold.authorize(grant, "b", exposure=60)
