"""A range of time is read through an index, and is exact whatever order the clocks gave."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import create_engine

from budgetstore import Authorize, BudgetStore, Consume, CreateBudget, Grant
from budgetstore.errors import BudgetExceededError
from budgetstore.storage.queries import time_ranges
from tests.operations.test_plans import Meter
from tests.reports.test_against_holds import LONG, by_hand, path_under
from tests.support.unused_database import unused_database  # noqa: F401

COST, HOUR = {"cost": 1}, timedelta(hours=1)
GRANT = Grant("g", max_cost_per_invocation=5)


@pytest.fixture(autouse=True)
def short_counts(monkeypatch):
    """So that a small history takes several rounds of counting."""
    monkeypatch.setattr(time_ranges, "_FIRST_COUNT", 8)


@pytest.mark.parametrize("analyzed", [False, True])
def test_an_hour_passes_over_no_other_hours_rows(
    org, budget_store, budget_url, budget_clock, analyzed
):
    org.child("team").child("ann")
    org.child("quiet")
    budget_store.apply([CreateBudget(f"root-{n}", limits={"cost": 5}) for n in range(400)])
    budget_store.apply([Consume(f"root-{n}", COST) for n in range(400)])

    def add_calls(count):
        calls = []
        for number in range(count):
            name, tags = f"{budget_clock()}-{number}", {"model": "m"}
            calls += [
                Consume("org/team/ann", COST, also=["root-0"][: number % 2], tags=tags),
                Consume("org/team/ann", {"cost": 10**7}, tags=tags),
                Authorize(GRANT, name, exposure=1, tags=tags),
                Authorize(GRANT, f"too much {name}", exposure=9, tags=tags),
            ]
        budget_store.apply(calls)
        budget_clock.advance(2 * HOUR)

    add_calls(400)
    since = budget_clock()
    budget_store.budget("org/quiet").consume(COST)
    add_calls(1)
    add_calls(400)
    if analyzed:
        with budget_store.engine.begin() as connection:
            connection.exec_driver_sql("ANALYZE")

    engine = create_engine(budget_url, pool_size=1)
    meter, store, found = Meter(engine), BudgetStore(engine), {}
    store.check()  # SQLite loads its statistics once, which is no call's work
    for scope, calls, refusals in [
        ({}, 3, 2),
        ({"tags": {"model": "m"}}, 2, 2),
        ({"budget": "org"}, 2, 1),
        ({"budget": "org/team"}, 1, 1),
        ({"budget": "org/team/ann"}, 1, 1),
        ({"budget": "root-0"}, 0, 0),
        ({"capability_id": "g"}, 1, 1),
    ]:
        for start, counts in ((since, (calls, refusals)), (since + HOUR, (0, 0))):
            asked = {**scope, "since": start, "until": start + HOUR}
            with meter.noting(f"spending {asked}", found):
                total = store.spending(by=["hour", "budget"], **asked).total
                assert (total.calls, total.refusals) == counts
            with meter.noting(f"listings {asked}", found):
                holds = store.holds(**asked)
                assert (len(holds), len(store.events(**asked, allowed=False))) == counts
    with meter.noting("a small budget in a long range", found):
        long_ago = since - 100 * HOUR
        assert store.spending(budget="org/quiet", since=long_ago).total.calls == 1
        assert len(store.holds(budget="org/quiet", since=long_ago, limit=2)) == 1
    engine.dispose()
    assert {name: rows for name, rows in found.items() if not 0 < rows < 400} == {}


def test_ranges_are_exact_when_clocks_disagree(budget_store, budget_clock):
    chance, start, store = random.Random(5), datetime(2030, 1, 1, tzinfo=UTC), budget_store
    paths = ["a", "a/t", "a/t-2", "a/t/u", "b", LONG.rpartition("/")[0], LONG, f"{LONG}/1"]
    store.apply([CreateBudget(path, limits={"cost": 10**6}) for path in paths])
    offsets = [0, 0, 0, 0, 3, -3, 400 * 24, -400 * 24]
    for number in range(120):
        budget_clock.set(start + HOUR * (number // 10 + chance.choice(offsets)))
        budget, cost = store.budget(chance.choice(paths)), chance.choice([1, 2, 3, 10**7])
        with suppress(BudgetExceededError):
            if number % 5:
                also = chance.sample(paths, chance.choice([0, 0, 2]))
                budget.consume({"cost": cost, "tokens": 2}, also=also, tags={"n": str(number % 3)})
            else:
                store.spend(GRANT, str(number), exposure=cost, budget=budget).commit(cost)
    holds, refusals = store.holds(), store.events(allowed=False)

    for first, last in [(0, 1), (4, 5), (2, 9), (20, 21), (-10_000, 0), (-3, 10_000)]:
        asked = {"since": start + first * HOUR, "until": start + last * HOUR}
        admitted = [each for each in holds if asked["since"] <= each.admitted_at < asked["until"]]
        refused = [each for each in refusals if asked["since"] <= each.recorded_at < asked["until"]]
        for top in (None, "a", "a/t", LONG):
            by = ["hour", "budget", "tag:n"]
            report = store.spending(by=by, depth=3, budget=top, **asked)
            assert report == by_hand(admitted, refused, by, "UTC", top)
            theirs = [each for each in admitted if not top or path_under(each, top)]
            page = store.holds(budget=top, limit=2, **asked)
            after = page[-1].commit_index if page else 0
            assert page + store.holds(budget=top, after=after, **asked) == theirs
            assert store.events(budget=top, allowed=False, newest_first=True, **asked) == [
                each for each in reversed(refused) if not top or path_under(each, top)
            ]
        granted = [[each for each in rows if each.capability_id] for rows in (admitted, refused)]
        report = store.spending(by="day", capability_id="g", budget="a", **asked)
        assert report == by_hand(*granted, ["day"], "UTC", "a")
