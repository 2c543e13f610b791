"""A handle that lives for months holds on to no more than one that has just warmed up."""

import gc
from contextlib import suppress
from datetime import timedelta
from types import FunctionType, ModuleType

import pytest

from budgetstore import BudgetExceededError, Grant, Limit, NotFoundError
from budgetstore.work import memory


def objects_held_by(store):
    """Everything that the handle's own parts can reach, short of code and connections."""
    executor = store._executor
    seen, pending = {}, [executor.runtime, executor.context.memory, executor.context.identity]
    while pending:
        each = pending.pop()
        if id(each) not in seen and not isinstance(each, type | ModuleType | FunctionType):
            seen[id(each)] = each
            pending += gc.get_referents(each)
    return len(seen)


def new_grants(store, n, _clock):
    store.authorize(Grant(f"api-{n}"), "r")


def holds_never_settled(store, n, _clock):
    store.authorize(Grant("api"), str(n), exposure=1)


def new_resources(store, n, _clock):
    store.budget("org").consume({f"resource-{n}": 1})


def new_windows(store, _n, clock):
    clock.advance(timedelta(hours=1))
    store.budget("org").consume({"cost": 1})


def refusals_and_mistakes(store, n, _clock):
    with suppress(BudgetExceededError):
        store.budget("org").consume({"cost": 11})
    with suppress(NotFoundError):
        store.budget(f"org/misspelt-{n}").consume({"cost": 1})


@pytest.mark.budgetstore_db("sqlite")
@pytest.mark.parametrize(
    "call", [new_grants, holds_never_settled, new_resources, new_windows, refusals_and_mistakes]
)
def test_what_a_handle_remembers_is_bounded(budget_store, budget_clock, monkeypatch, call):
    monkeypatch.setattr(memory, "CAPACITY", 20)
    budget_store.create_budget("org", limits={"cost": Limit(10, per="hour")})
    sizes = []
    for n in range(200):
        call(budget_store, n, budget_clock)
        sizes.append(objects_held_by(budget_store))
    assert max(sizes[100:]) <= 1.2 * max(sizes[:50])
    assert budget_store.verify().problems == []
