"""Processes that ask for the same capacity at the same moment."""

from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import create_engine, event, text
from sqlalchemy.orm import Session

from budgetstore import BudgetStore, Grant, Limit
from tests.concurrency.racing import ROUNDS, admitted, counters, grant, warm_grant, warm_tree
from tests.support.processes import run_in_processes
from tests.support.waiting import PATIENCE


def ten_on_a_grant(store, name, index, *, settle):
    holds = (admitted(store.spend, grant(name), f"{index}-{n}", exposure=10) for n in range(10))
    return sum(not settle or hold.commit(10).allowed for hold in holds if hold)


def ten_on_a_tree(store, name, _index, *, settle):
    holds = (admitted(store.budget(name).reserve, {"cost": 10}) for _ in range(10))
    return sum(not settle or hold.commit_all().allowed for hold in holds if hold)


@pytest.mark.parametrize("settle", [False, True], ids=["held", "settled"])
def test_a_grant_of_100_admits_exactly_ten_holds_of_10(race, budget_store, settle):
    for name, counts in race(partial(ten_on_a_grant, settle=settle), warm_grant).items():
        usage = budget_store.usage(grant(name))
        assert sum(counts) == 10
        assert (usage.realized, usage.exposed) == ((100, 0) if settle else (0, 100))
        assert len(budget_store.events(grant=grant(name), allowed=False)) == 70


@pytest.mark.parametrize("settle", [False, True], ids=["held", "settled"])
def test_a_budget_of_100_admits_exactly_ten_holds_of_10(race, budget_store, settle):
    for name in ROUNDS:
        budget_store.create_budget(name, limits={"cost": 100})
    for name, counts in race(partial(ten_on_a_tree, settle=settle), warm_tree).items():
        assert sum(counts) == 10
        assert counters(budget_store.budget(name)) == ((100, 0) if settle else (0, 100))


def ten_on_the_applications_engine(index, url, joined):
    engine, allowed = create_engine(url), 0
    store = BudgetStore(engine, lock_timeout=PATIENCE)
    for n in range(10):
        with Session(engine) as session, session.begin():
            session.execute(text("SELECT count(*) FROM budgetstore_events")).all()
            calls = store.using(session) if joined else store
            allowed += calls.authorize(grant("api"), f"{index}-{n}", exposure=10).allowed
    return allowed


@pytest.mark.parametrize("joined", [False, True], ids=["unjoined", "joined"])
def test_a_default_engine_whose_session_has_read_admits_the_same_ten(
    budget_url, budget_store, joined
):
    assert sum(run_in_processes(ten_on_the_applications_engine, 8, budget_url, joined)) == 10
    assert budget_store.usage(grant("api")).exposed == 100


def first_calls(store, name, index):
    allowed = store.authorize(Grant(name, max_invocations=5), str(index), exposure=3).allowed
    store.create_budget(name, limits={"cost": 5}).child("team").consume({"tokens": 2})
    return allowed


def test_first_calls_on_a_new_grant_and_a_new_tree_make_one_of_each(race, budget_store):
    for name, allowed in race(first_calls).items():
        [usage] = budget_store.usages(capability_id=name)
        assert (sum(allowed), usage.invocation_count, usage.exposed) == (5, 5, 15)
        assert len(budget_store.events(budget=name, kind="budget_created")) == 2
        assert budget_store.budget(name).snapshot().resources["tokens"].consumed == 16


def consume_30(store, name, _index):
    return bool(admitted(store.budget(name).consume, {"cost": 30}))


@pytest.mark.parametrize("new", ["resource", "window"])
def test_first_calls_on_a_new_counter_share_it(race, budget_store, budget_clock, new):
    for name in ROUNDS:
        budget = budget_store.create_budget(name, limits={"cost": Limit(100, per="day")})
        if new == "window":
            budget.consume({"cost": 100})
    budget_clock.advance(timedelta(days=1))
    for name, allowed in race(consume_30, warm_tree).items():
        assert sum(allowed) == 3
        assert counters(budget_store.budget(name)) == (90, 0)


def as_sibling(work, store, name, index):
    return work(store, f"{name}/{index}", index)


def test_one_sibling_gets_the_parents_last_units(race, budget_store):
    for name in ROUNDS:
        parent = budget_store.create_budget(name, limits={"cost": 100})
        parent.consume({"cost": 70})
        for index in range(8):
            parent.child(str(index), limits={"cost": 80})
    results = race(partial(as_sibling, consume_30), partial(as_sibling, warm_tree))
    for name, allowed in results.items():
        parent = budget_store.budget(name)
        assert sum(allowed) == 1
        assert counters(parent) == (100, 0)
        assert [counters(child)[0] for child in parent.children()] == [30 * won for won in allowed]


def test_eight_workers_crossing_a_threshold_alert_once_in_each_window(
    race, budget_store, budget_clock
):
    for name in ROUNDS:
        budget_store.create_budget(name, limits={"cost": Limit(300, per="day", alert_at=(80, 100))})
    for day in (1, 2):
        for name in ROUNDS:
            budget_store.budget(name).consume({"cost": 210})
        for name in race(consume_30, warm_tree):
            assert len(budget_store.events(budget=name, kind="threshold")) == 2 * day
        budget_clock.advance(timedelta(days=1))


@pytest.mark.budgetstore_db("postgresql")
@pytest.mark.parametrize(
    ("warm", "call"),
    [
        (warm_tree, consume_30),
        (warm_grant, lambda store, name, _: store.authorize(grant(name), "r", exposure=1)),
    ],
    ids=["tree", "grant"],
)
def test_warming_up_makes_the_raced_call_a_lone_guarded_write(budget_url, org, warm, call):
    statements = []
    with BudgetStore(budget_url) as first, BudgetStore(budget_url) as second:
        warm(second, "org", 0)
        warm(first, "org", 1)
        event.listen(first.engine, "before_cursor_execute", lambda *each: statements.append(each))
        assert call(first, "org", 0)
    assert len(statements) == 1
