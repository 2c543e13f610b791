"""Processes race across caps and alert thresholds, and the model then judges every answer.

Commit indexes are drawn under the locks, so they give the one order in which the calls must have
been decided. Each answer must be the model's at that point, whatever its worker remembered.
"""

from random import Random

import pytest
from sqlalchemy import create_engine

import budgetstore as lib
from budgetstore.testing import Clock
from tests.model.calls import answer, moment
from tests.model.model import SECONDS, Model, Refused
from tests.support.processes import CONTEXT, run_in_processes
from tests.support.waiting import PATIENCE

WORKERS, CALLS, DAYS = 4, 40, 3
START = 20_000 * 86_400
ALERTS = (25, 50, 80, 100)
LIMITS = {
    ("org", "day"): 220,
    ("org/a", "day"): 130,
    ("org/b", "lifetime"): 330,
    ("person", "day"): 60,
}
GRANT = lib.Grant("api", max_total_cost=120)


def work(index, url, seed, barrier):
    """Each call as its decision, the day, and what the model needs to make it too."""
    random, clock, calls = Random(f"{seed}/{index}"), Clock(), []
    with lib.BudgetStore(create_engine(url), clock=clock, lock_timeout=PATIENCE) as store:
        for day in range(DAYS):
            clock.set(moment(START + day * SECONDS["day"]))
            barrier.wait()
            held = []
            for number in range(CALLS):
                request, cost = f"{index}/{day}/{number}", random.randint(1, 9)
                if held and (random.random() < 0.45 or CALLS - number <= len(held)):
                    request, hold_id, grant = held.pop(random.randrange(len(held)))
                    command = lib.Commit(
                        hold_id, cost if grant else {"cost": cost}, overage="charge"
                    )
                    calls.append((store.apply([command])[0], day, request, cost, None))
                    continue
                paths = [random.choice(("org/a", "org/b")), *random.choice(([], [], ["person"]))]
                grant = len(paths) == 1 and random.random() < 0.3
                if grant:
                    command = lib.SpendGrant(GRANT, request, exposure=cost, budget=paths[0])
                else:
                    command = lib.Spend(
                        paths[0], {"cost": cost}, request_id=request, also=paths[1:]
                    )
                [decision] = store.apply([command])
                calls.append((decision, day, request, cost, (grant and "api", paths)))
                held += [(request, decision.hold_id, grant)] if decision else []
            for request, hold_id, grant in held:
                [decision] = store.apply([lib.Commit(hold_id, 0 if grant else {})])
                calls.append((decision, day, request, 0, None))
    return calls


@pytest.mark.parametrize("seed", range(2))
def test_every_answer_to_racing_workers_is_the_models(budget_url, seed):
    model, clock, holds = Model(START), Clock(moment(START)), {}
    model.limits["api", "cost", "lifetime"] = (GRANT.max_total_cost, ())
    with lib.BudgetStore(budget_url, clock=clock) as store:
        for (path, per), amount in LIMITS.items():
            model.limits[path, "cost", per] = (amount, ALERTS)
            limit = lib.Limit(amount, per=per, alert_at=ALERTS)
            assert all(store.apply([lib.CreateBudget(path, limits={"cost": limit})]))
        results = run_in_processes(work, WORKERS, budget_url, seed, CONTEXT.Barrier(WORKERS))
        calls = sorted((call for each in results for call in each), key=lambda c: c[0].commit_index)

        for decision, day, request, cost, admission in calls:
            model.now, expected = START + day * SECONDS["day"], ("ok",)
            if admission is None:
                model.commit(holds[request], {"cost": cost}, "charge")
                assert store.hold(decision.hold_id).owed in (
                    holds[request].owed["cost"],
                    holds[request].owed,
                )
            else:
                try:
                    grant, paths = admission
                    holds[request] = model.admit(
                        request, grant or None, paths, {"cost": cost}, None
                    )
                    model.capture(holds[request])
                except Refused as refusal:
                    expected = refusal.args
            assert answer(decision) == expected, decision
            if denial := decision.denial:
                [(key, _, left)] = model.windows(denial.scope, "cost", model.now)
                used = model.used(*key)
                figures = denial.consumed, denial.reserved, denial.remaining
                assert figures == (used["consumed"], used["reserved"], left)
            if usage := decision.usage:
                used = model.used("api", "cost")
                assert (usage.exposed, usage.realized) == (used["reserved"], used["consumed"])

        alerts = [(e.budget, e.details["percent"]) for e in store.events(kind="threshold")]
        assert sorted(alerts) == sorted((scope, percent) for scope, *_, percent in model.alerts)
        assert store.verify().problems == []
    refusers = {decision.denial.scope for decision, *_ in calls if decision.denial}
    assert len(refusers) >= 3 and len(alerts) >= 15
