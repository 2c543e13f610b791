"""`prune` keeps a record of each call, so a window that is opened later counts it exactly."""

import io
import json
from datetime import timedelta
from random import Random

import pytest
from sqlalchemy import func, select, update

from budgetstore import Allowance, Consume, Grant, InvalidInputError, Limit, models
from budgetstore.operations.retention import erasing, pruning
from tests.credits.test_drawn import drawn

HOUR = timedelta(hours=1)
HAS_CALLS = models.CheckpointRow.calls.is_not(None)


def prune_all(store, clock):
    clock.advance(1)
    assert store.prune(clock()).holds


def test_an_old_hold_overruns_into_a_window_from_first_use(store, budget_clock):
    budget = store.create_budget("b")
    hold = budget.spend({"cost": 10}, ttl=9_000)
    budget_clock.advance(60)
    budget.consume({"cost": 20})
    prune_all(store, budget_clock)
    budget.set_limits({"cost": Limit(160, per=5 * HOUR)})
    hold.commit({"cost": 150}, overage="charge")
    settled = store.hold(hold.id)
    assert (settled.realized, settled.owed) == ({"cost": 140}, {"cost": 10})
    assert store.verify().problems == []


@pytest.mark.parametrize("revised", ["before the prune", "after the prune"])
@pytest.mark.parametrize("window", [{"per": "day"}, {"rolling": HOUR}], ids=str)
def test_a_plans_new_limit_counts_pruned_calls(store, budget_clock, revised, window):
    store.define_plan("pro", {"cost": 1_000})
    member = store.create_budget("member", plan="pro")
    member.consume({"cost": 25})
    if revised == "after the prune":
        prune_all(store, budget_clock)
    store.define_plan("pro", {"cost": Limit(100, **window)})
    if revised == "before the prune":
        assert member.remaining("cost") == 75
        prune_all(store, budget_clock)
    assert member.remaining("cost") == 75
    member.consume({"cost": 5})
    assert member.remaining("cost") == 70
    assert store.verify().problems == []


def test_a_trial_counts_pruned_calls(store, budget_clock):
    budget = store.create_budget("b")
    budget.consume({"cost": 9})
    prune_all(store, budget_clock)
    budget.set_limits({"cost": Limit(10, per="day", enforce=False)})
    assert [warning.consumed for warning in budget.consume({"cost": 2}).warnings] == [9]


def test_a_grants_pruned_calls_count_on_its_budget(store, budget_clock):
    budget = store.create_budget("b")
    grant = Grant("api", max_cost_per_invocation=10, max_total_cost=100)
    store.spend(grant, "r", budget=budget).commit(7)
    prune_all(store, budget_clock)
    budget.set_limits({"cost": Limit(10, per="day"), "invocations": Limit(3, per="day")})
    assert (budget.remaining("cost"), budget.remaining("invocations")) == (3, 2)
    assert store.verify().problems == []


@pytest.fixture
def calls(store, budget_clock, monkeypatch):
    """150 pruned calls under org/team, by time. They took several batches and fill several rows."""
    monkeypatch.setattr(pruning, "_BATCH", 35)
    store.create_budget("org").child("team").child("ann")
    store.create_budget("other")
    random, made = Random(1), []
    for _ in range(15):
        budget_clock.advance(random.choice([-20, 0.000001, 60, 600]))
        amounts = [random.randrange(1, 100) for _ in range(10)]
        store.apply(
            [Consume("org/team/ann", {"cost": amount}) for amount in amounts[:5]]
            + [Consume("other", {"cost": amount}, also=["org/team"]) for amount in amounts[5:]]
        )
        made.append((budget_clock(), sum(amounts)))
    budget_clock.advance(600)
    prune_all(store, budget_clock)
    return made


def used_since(budget, start):
    budget.set_limits({"cost": Limit(10**6, per=24 * HOUR, anchor=start)})
    return budget.snapshot().resources["cost"].consumed


def test_a_window_may_start_at_any_instant_among_them(store, calls):
    for start, _ in calls[::2]:
        for since in (start, start + timedelta(microseconds=1)):
            expected = sum(amount for at, amount in calls if at >= since)
            assert used_since(store.budget("org/team"), since) == expected
    assert store.verify().problems == []


def test_they_move_to_another_database(store, calls, new_store):
    store.export_to(file := io.StringIO())
    copy = new_store()
    copy.import_from(io.StringIO(file.getvalue()))
    since = calls[7][0]
    assert used_since(copy.budget("org"), since) == sum(n for at, n in calls if at >= since)
    assert copy.verify().problems == []


def test_an_erasure_leaves_them_to_the_parent_and_not_to_the_names_next_owner(
    store, calls, monkeypatch
):
    monkeypatch.setattr(erasing, "_SMALL_ROWS", 2)
    store.budget("org/team").erase(request_id="gdpr")
    since = min(calls)[0]
    assert used_since(store.budget("org"), since) == sum(amount for _, amount in calls)
    assert used_since(store.budget("org").child("team"), since) == 0
    assert store.verify().problems == []


def test_calls_of_one_instant_share_rows_and_none_is_lost(store, budget_clock, monkeypatch):
    monkeypatch.setattr(pruning, "_BATCH", 90)
    budget, since = store.create_budget("b"), budget_clock()
    store.apply([Consume("b", {"cost": 1}) for _ in range(200)])
    prune_all(store, budget_clock)
    with store.engine.begin() as connection:
        assert connection.scalar(select(func.count()).where(HAS_CALLS)) == 5
    assert used_since(budget, since) == 200


def test_what_each_allowance_and_the_credits_paid_is_kept(store, budget_clock):
    org = store.create_budget("org", limits={"cost": Allowance(1_000)})
    team = org.child("team", limits={"cost": Allowance(100, per="year")})
    team.credit("cost", 50, request_id="pack")
    team.consume({"cost": 1})
    budget_clock.advance(1)
    since, refunded = budget_clock(), team.consume({"cost": 30})
    store.correct(refunded.hold_id, {"cost": 20}, event_id="refund", reason="goodwill")
    store.create_budget("other").consume({"cost": 90}, also=[team])
    unpruned = [drawn(store, path, since) for path in ("org", "org/team")]
    assert [each[:2] for each in unpruned] == [
        ({"allowance:lifetime": 110}, 110),
        ({"allowance:year": 99}, 110),
    ]
    prune_all(store, budget_clock)
    assert [drawn(store, path, since) for path in ("org", "org/team")] == unpruned


DAMAGES = {
    "a call's figure": lambda row: {"calls": [row.calls[0], ["consumed", "7,9"]]},
    "a call's time": lambda row: {"calls": [["at", "5,0"], row.calls[1]]},
    "a missing figure": lambda row: {"calls": [row.calls[0], ["consumed", "15"]]},
    "text": lambda row: {"calls": [row.calls[0], ["consumed", '7,"8"']]},
    "a total": lambda row: {"consumed": 16},
    "both": lambda row: {"consumed": 16, "calls": [row.calls[0], ["consumed", "7,9"]]},
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_verify_and_import_notice_a_damaged_record(store, budget_clock, new_store, damage):
    budget = store.create_budget("b")
    for amount in (7, 8):
        budget.consume({"cost": amount})
    prune_all(store, budget_clock)
    with store.engine.begin() as connection:
        row = connection.execute(select(models.CheckpointRow.calls)).one()
        connection.execute(update(models.CheckpointRow).values(DAMAGES[damage](row)))
    assert store.verify().problems
    store.export_to(file := io.StringIO())
    assert "calls" in json.loads(file.getvalue().splitlines()[2])
    with pytest.raises(InvalidInputError):
        new_store().import_from(io.StringIO(file.getvalue()))
