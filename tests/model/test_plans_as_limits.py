"""A member, which catches up late, against a twin whose own limits are changed on the dot."""

from datetime import timedelta
from random import Random

import pytest

from budgetstore import Allowance, BudgetExceededError, BudgetStore, Concurrent, Limit

HOUR = timedelta(hours=1)
KINDS = [
    lambda n: Limit(n, per="day"),
    lambda n: Limit(n and 3 * n, per="week"),
    lambda n: Limit(n, rolling=5 * HOUR),
    lambda n: Concurrent(n),
    lambda n: Allowance(n, per="day", rollover=30),
]


class Twins:
    def __init__(self, stores, clock, seed):
        self.stores, self.clock, self.random = stores, clock, Random(seed)
        self.plans, self.plan, self.move, self.holds = {}, None, None, []
        self.twin = stores[0].create_budget("twin")
        stores[0].create_budget("member")
        self.define("a")
        self.define("b")

    @property
    def store(self):
        """Either handle, so that each often remembers what is no longer so."""
        return self.random.choice(self.stores)

    def _mirror(self):
        amounts = self.plans.get(self.plan, [None] * len(KINDS))
        self.twin.set_limits({"cost": [kind(n) for kind, n in zip(KINDS, amounts, strict=True)]})

    def define(self, name=None):
        name = name or self.random.choice("ab")
        self.plans[name] = [self.random.choice([None, 40, 60, 100]) for _ in KINDS]
        limits = [kind(n) for kind, n in zip(KINDS, self.plans[name], strict=True)]
        self.store.define_plan(name, {"cost": limits})
        self._mirror()

    def set_plan(self):
        name, hours = self.random.choice(["a", "b", None]), self.random.choice([0, 3, 30])
        at = self.clock() + hours * HOUR
        self.store.budget("member").set_plan(name, at=at)
        self.plan, self.move = (self.plan, (at, name)) if hours else (name, None)
        self._mirror()

    def wait(self):
        until = self.clock() + self.random.choice([1, 2, 7, 40]) * HOUR
        if self.move and self.move[0] <= until:
            self.clock.set(self.move[0])
            self.plan, self.move = self.move[1], None
            self._mirror()
        self.clock.set(until)

    def reserve(self):
        amounts, made = {"cost": self.random.randint(1, 40)}, []
        for budget in (self.store.budget("member"), self.twin):
            try:
                made.append(budget.reserve(amounts, ttl=10_000 * HOUR))
            except BudgetExceededError:
                made.append(None)
        assert all(made) or not any(made)
        self.holds += [(made, amounts["cost"])] if all(made) else []

    def settle(self):
        if self.holds:
            pair, held = self.holds.pop(self.random.randrange(len(self.holds)))
            actual = self.random.randint(0, held)
            for hold in pair:
                hold.commit({"cost": actual})

    def compare(self):
        assert self.store.budget("member").remaining("cost") == self.twin.remaining("cost")


@pytest.mark.parametrize("seed", [14, 18, 22])
def test_a_plan_binds_as_the_same_limits_would(budget_store, budget_url, budget_clock, seed):
    with BudgetStore(budget_url, clock=budget_clock) as other:
        twins = Twins([budget_store, other], budget_clock, seed)
        steps = [twins.define, twins.set_plan, twins.settle, twins.compare]
        steps += [twins.wait, twins.reserve] * 2
        for _ in range(150):
            twins.random.choice(steps)()
    assert budget_store.verify().problems == []
