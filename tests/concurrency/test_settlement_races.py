"""Processes that meet on one request, one hold, or each other's locks."""

from collections import Counter
from functools import partial
from random import Random

import pytest

from budgetstore import ConflictError, DuplicateRequestError, InvariantError
from tests.concurrency.racing import ROUNDS, admitted, counters, grant, warm_grant, warm_tree


def warm_both(store, name, index):
    warm_grant(store, name, index)
    warm_tree(store, name, index)


def repeat_one_request(store, name, _index):
    return (
        store.authorize(grant(name), "job", exposure=10),
        store.budget(name).consume({"cost": 10}, request_id="job"),
    )


def test_one_request_id_from_eight_workers_has_one_effect_and_one_answer(race, budget_store):
    for name in ROUNDS:
        budget_store.create_budget(name)
    for name, results in race(repeat_one_request, warm_both).items():
        for answers in zip(*results, strict=True):
            assert len({(each.allowed, each.commit_index, each.usage) for each in answers}) == 1
            assert sum(each.replayed for each in answers) == 7
        assert budget_store.usage(grant(name)).exposed == 10
        assert counters(budget_store.budget(name)) == (10, 0)
        with pytest.raises(ConflictError):
            budget_store.authorize(grant(name), "job", exposure=11)


def run_one_job(store, name, _index):
    try:
        with store.spend(grant(name), "job", exposure=10, budget=name) as hold:
            hold.commit(4)
    except DuplicateRequestError:
        return "duplicate"
    return "ran"


def test_one_request_id_from_eight_workers_runs_one_body(race, budget_store):
    for name in ROUNDS:
        budget_store.create_budget(name, limits={"cost": 100})
    for name, results in race(run_one_job, warm_both).items():
        assert Counter(results) == {"ran": 1, "duplicate": 7}
        assert counters(budget_store.budget(name)) == (4, 0)


def reap_or_report(store, name, index, *, holds, deadlines):
    if index % 2:
        return store.reap_expired(deadlines[name])
    for hold_id in holds[name]:
        store.attach(hold_id).commit(3)
    return 0


def remember_holds(store, name, _index, *, holds):
    for hold_id in holds[name]:
        with pytest.raises(InvariantError):
            store.reverse(hold_id)


def test_reapers_and_holders_leave_the_true_cost_and_one_correction(race, budget_store):
    holds, deadlines = {}, {}
    for ttl, name in enumerate(ROUNDS, 1):
        spend = partial(budget_store.spend, grant(name), exposure=10, ttl=ttl)
        holds[name] = [spend(str(n)).id for n in range(10)]
        deadlines[name] = budget_store.hold(holds[name][0]).reserved_until
    work = partial(reap_or_report, holds=holds, deadlines=deadlines)
    for name, reaped in race(work, partial(remember_holds, holds=holds)).items():
        usage = budget_store.usage(grant(name))
        kinds = Counter(each.kind for each in budget_store.events(grant=grant(name)))
        assert (usage.realized, usage.exposed) == (30, 0)
        assert (kinds["reconcile"], kinds["correction"]) == (10, sum(reaped))


def overlap(store, name, index, *, far_future):
    roots, random, spent = [f"{name}-{letter}" for letter in "abc"], Random(index), 0
    if index % 2:
        roots.reverse()
    for turn in range(8):
        if index == 6:
            store.reap_expired(far_future)
        elif index == 7:
            store.budget(random.choice(roots)).set_limits({"cost": 1_000 + turn})
        elif hold := admitted(store.budget(roots[0]).spend, {"cost": 5}, also=roots[1:], ttl=1):
            actual = random.randint(1, 5)
            hold.commit({"cost": actual})
            spent += actual
    return spent


def test_opposite_orders_beside_reapers_and_limit_edits_lose_nothing(
    race, budget_store, budget_clock
):
    trees = {
        name: [budget_store.create_budget(f"{name}-{x}", limits={"cost": 1_000}) for x in "abc"]
        for name in ROUNDS
    }
    for name, spent in race(partial(overlap, far_future=budget_clock().replace(2400))).items():
        assert sum(spent) >= 48
        assert [*map(counters, trees[name])] == [(sum(spent), 0)] * 3
