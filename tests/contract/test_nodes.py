"""Making budgets, ending them, and the stated limits on their size."""

from datetime import timedelta

from budgetstore import (
    BudgetCancelledError,
    BudgetExceededError,
    BudgetOverflowError,
    ConflictError,
    DeadlineExceededError,
    InvalidInputError,
    Limit,
)
from tests.contract.helpers import GRANT, MAX, expect, nothing_written, raises, used


def test_verify_accepts_only_the_arguments_that_the_node_was_made_with(store, clock):
    made = {"limits": {"a": 1, "b": [2, Limit(3, "day")]}, "timeout": 60}
    store.create_budget("job", **made).set_limits({"a": 9})
    clock.advance(1)
    with nothing_written(store):
        same = {"b": [Limit(3, "day"), Limit(2)], "a": Limit(1), "c": None}
        job = store.create_budget("job", limits=same, timeout=timedelta(minutes=1))
        expect(job, path="job", name="job")
        for change in [{"limits": {"a": 1}}, {"timeout": None}, {"deadline": clock()}]:
            with raises(ConflictError, "if_exists"):
                store.create_budget("job", **made | change)


def test_keep_changes_nothing_and_update_writes_only_a_change(store, org):
    org.consume({"cost": 10})
    with nothing_written(store):
        store.create_budget("org", limits={"cost": 1}, if_exists="keep")
        store.create_budget("org", limits={"cost": 100}, if_exists="update")
        store.create_budget("org", if_exists="update")
    for limit in (50, 100, 50):
        store.create_budget("org", limits={"cost": limit}, if_exists="update")
        assert org.remaining("cost") == limit - 10
    for mode in ("keep", "update"):
        assert org.child(mode, limits={"cost": 1}, if_exists=mode).remaining("cost") == 1


def test_cancel_goes_down_to_every_process_and_never_up(store, open_store, org):
    team, sibling = org.child("team"), org.child("sibling")
    key = team.child("key")
    key.consume({"cost": 1})
    open_store().budget("org/team").cancel()
    late = team.child("late")
    with nothing_written(store):
        for budget in (team, key, late):
            assert budget.snapshot().cancelled
            for admit in (budget.consume, budget.reserve, budget.spend):
                with raises(BudgetCancelledError, scope="org/team"):
                    admit({"cost": 1})
    for budget in (org, sibling):
        assert budget.consume({"cost": 1})
        assert not budget.snapshot().cancelled
    assert org.child("team", limits={"cost": 5}, if_exists="update").snapshot().cancelled


def test_the_earliest_deadline_on_the_lineage_binds_from_its_very_instant(store, clock):
    end = clock() + timedelta(seconds=10)
    job = store.create_budget("job", deadline=end, timeout=99)
    step, short = job.child("step", timeout=20), job.child("short", deadline=end, timeout=1)
    assert step.snapshot().deadline == end
    assert short.snapshot().deadline == clock() + timedelta(seconds=1)
    clock.set(end - timedelta(microseconds=1))
    assert step.consume({"cost": 1})
    clock.set(end)
    for budget in (job, step, job.child("late")):
        with nothing_written(store), raises(DeadlineExceededError, scope="job", deadline=end):
            budget.consume({"cost": 1})


def test_bad_sums_outrank_cancel_which_outranks_deadline_which_outranks_capacity(store, clock):
    job = store.create_budget("job", limits={"cost": 1}, timeout=1)
    step = job.child("step")
    step.consume({"cost": 1})
    with raises(BudgetExceededError):
        step.consume({"cost": 1})
    for end, error in [
        (lambda: clock.advance(1), DeadlineExceededError),
        (step.cancel, BudgetCancelledError),
    ]:
        end()
        for amount in (1, MAX):
            with raises(error):
                step.consume({"cost": amount})
    with raises(BudgetOverflowError, field="a"):
        step.consume([("b", MAX), ("b", 1), ("a", MAX), ("a", 1)])


def test_open_holds_settle_after_the_end_but_cannot_grow(store, clock):
    job = store.create_budget("job", timeout=1)
    settled, released = job.reserve({"cost": 5}), job.reserve({"cost": 5})
    under = store.spend(GRANT, "r", budget=job)
    clock.advance(1)
    job.cancel()
    with raises(BudgetCancelledError):
        settled.grow({"cost": 1})
    settled.commit({"cost": 6}, overage="charge")
    released.release()
    under.commit(1)
    assert used(job) == (7, 0)


def test_a_finished_budget_refuses_through_also_and_under_a_grant(store, org):
    ended = store.create_budget("ended")
    ended.cancel()
    with raises(BudgetCancelledError, scope="ended"):
        org.consume({"cost": 1}, also=[ended])
    with raises(BudgetCancelledError, scope="ended"):
        store.authorize(GRANT, "r", exposure=0, budget=ended)


def test_a_tree_may_be_128_deep_and_no_deeper(org):
    leaf = org
    for _ in range(127):
        leaf = leaf.child("n")
    leaf.spend({"cost": 5}).commit({"cost": 3})
    assert used(org) == used(leaf) == (3, 0)
    with raises(InvalidInputError, "more than 128"):
        leaf.child("n")


def test_a_call_may_name_1024_resources_and_64_more_budgets(store, org):
    amounts = {f"r{n}": 1 for n in range(1_024)}
    with org.spend(amounts) as hold:
        for call in (hold.grow, lambda more: org.consume(amounts | more)):
            with raises(InvalidInputError, "1,024"):
                call({"one more": 1})
    assert store.hold(hold.id).realized == amounts
    assert org.consume({"cost": 1}, also=[org] * 64)
    with raises(InvalidInputError, "64", argument="also"):
        org.consume({"cost": 1}, also=[org] * 65)


def test_a_hold_grows_until_its_budgets_deadline(store, clock):
    hold = store.create_budget("job", timeout=60).spend({"cost": 1})
    hold.grow({"cost": 1})
    clock.advance(60)
    with raises(DeadlineExceededError):
        hold.grow({"cost": 1})
