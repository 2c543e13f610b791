from datetime import UTC, datetime

from budgetstore import Allowance, Limit
from tests.concurrency.racing import ROUNDS, admitted, counters, warm_tree


def _first_call(store, name, _index):
    return admitted(store.budget(f"{name}/ann").consume, {"cost": 30}) is not None


def test_a_newcomers_first_calls_share_one_child(budget_store, race):
    budget_store.define_plan("seat", {"cost": Limit(100, per="month")})
    roots = [budget_store.create_budget(name, each_child="seat") for name in ROUNDS]
    results = race(_first_call, _warm_root)
    for root in roots:
        [ann] = root.children()
        assert (sum(results[root.name]), counters(ann)) == (3, (90, 0))


def _warm_root(store, name, _index):
    store.budget(name).snapshot()


def _spend_or_define(store, name, index):
    """Each definition moves the limit to other counters, so a hold that missed one would show."""
    if index == 0:
        for per in ("day", "week", "month", "year", "hour") * 2:
            store.define_plan(name, {"cost": Limit(100, per=per)})
        return 0
    budget, spent = store.budget(name), 0
    for _ in range(6):
        if hold := admitted(budget.spend, {"cost": 3}):
            hold.commit_all()
            spent += 3
    return spent


def test_no_cap_is_passed_while_a_plan_is_revised(budget_store, race):
    for name in ROUNDS:
        budget_store.define_plan(name, {"cost": 100})
        budget_store.create_budget(name, plan=name)
    for name, spent in race(_spend_or_define, warm_tree).items():
        assert (sum(spent), counters(budget_store.budget(name))) == (99, (99, 0))


def _spend_or_swap_seats(store, name, index):
    budget, spent = store.budget(name), 0
    for seats in (1, 3, 0, 2, 3, 1):
        if index < 2:
            budget.set_seats(seats)
        elif hold := admitted(budget.spend, {"cost": 3}):
            hold.commit_all()
            spent += 3
    return spent


def test_seats_that_are_swapped_during_calls_make_no_credit(budget_store, race):
    for name in ROUNDS:
        limits = {"cost": Allowance(20, per="year", per_seat=True)}
        budget_store.create_budget(name, limits=limits, seats=3)
    for name, spent in race(_spend_or_swap_seats, warm_tree).items():
        balance = budget_store.budget(name).balance("cost")
        assert (sum(spent), balance.available, balance.debt) == (60, 0, 0)


def _deliver_and_spend(store, name, index):
    """Half the workers deliver the upgrade, some under another id, and half an older move."""
    budget = store.budget(name)
    made_at = datetime(2020, 1, 1 + index % 2, tzinfo=UTC)
    if index % 2:
        budget.set_plan("pro", restart=True, as_of=made_at, event_id=f"{name} {index % 4}")
    else:
        budget.set_plan("free", as_of=made_at)
    return sum(admitted(budget.consume, {"cost": 10}) is not None for _ in range(3))


def test_deliveries_that_race_end_on_the_latest_plan_with_one_allowance(budget_store, race):
    for plan, amount in (("free", 0), ("pro", 100)):
        budget_store.define_plan(plan, {"cost": Allowance(amount, per="year")})
    for name in ROUNDS:
        budget_store.create_budget(name, plan="free")
    for name, calls in race(_deliver_and_spend, warm_tree).items():
        assert (sum(calls), budget_store.budget(name).snapshot().plan) == (10, "pro")


def _define(store, name, index):
    store.define_plan(f"{name}-shared", {"cost": 1})
    return store.define_plan(name, {"cost": index}).revision


def test_definers_take_turns(budget_store, race):
    for revisions in race(_define).values():
        assert sorted(revisions) == [*range(1, 9)]
    assert [plan.revision for plan in budget_store.plans() if "shared" in plan.name] == [1, 1, 1]
