"""Processes that race under rolling, first-use and concurrency limits."""

from datetime import timedelta

from budgetstore import Concurrent, Limit
from tests.concurrency.racing import ROUNDS, admitted, warm_tree

AN_HOUR = timedelta(hours=1)
KINDS = {
    "rolling": Limit(100, rolling=AN_HOUR),
    "first use": Limit(100, per=AN_HOUR),
    "concurrent": Concurrent(100),
}


def warm_each(store, name, index):
    for kind in KINDS:
        warm_tree(store, f"{name}/{kind}", index)


def three_under_each(store, name, index):
    # No two workers' clocks agree, so each would open a bucket and a window of its own.
    clock = store._executor.context.clock
    clock.advance(70 * (index + 1) if name == ROUNDS[0] else 0)
    budgets = [store.budget(f"{name}/{kind}") for kind in KINDS]
    return [sum(bool(admitted(b.reserve, {"cost": 10})) for _ in range(3)) for b in budgets]


def test_each_kind_of_limit_admits_exactly_ten_holds_of_10(race, budget_store):
    for name in ROUNDS:
        root = budget_store.create_budget(name)
        for kind, limit in KINDS.items():
            root.child(kind, limits={"cost": limit})
    for counts in race(three_under_each, warm_each).values():
        assert [*map(sum, zip(*counts, strict=True))] == [10, 10, 10]
