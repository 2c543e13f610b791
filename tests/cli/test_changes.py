from datetime import UTC, datetime

import pytest

from budgetstore import Grant

GRANT = Grant("api", max_cost_per_invocation=10)


def test_create_makes_roots_and_children_with_their_limits(cli, budget_store):
    cli("create acme cost=1_000/month cost=50/day --tz Asia/Tokyo --anchor 2020-01-15")
    cli("create acme/team tokens=7 --deadline 2999-01-01T09:00+09:00")
    team = budget_store.budget("acme/team").snapshot()
    assert [(w.per, w.limit) for w in team.resources["cost"].windows] == [
        ("day", 50),
        ("month", 1000),
    ]
    resets_at = team.resources["cost"].windows[1].resets_at
    assert (resets_at.day, resets_at.hour) == (14, 15)
    assert team.resources["tokens"].limit == 7
    assert team.deadline == datetime(2999, 1, 1, tzinfo=UTC)


def test_set_limits_changes_and_removes_only_what_it_names(cli, budget_store):
    acme = budget_store.create_budget("acme", limits={"a": 1, "b": 2, "c": 3})
    assert "has: a=10/lifetime c=3/lifetime" in cli("set-limits acme a=10 b=none")
    assert "Nothing changed" in cli("set-limits acme c=none/month")
    assert [acme.remaining(name) for name in "abc"] == [10, None, 3]


def test_a_repeated_top_up_adds_once(cli, budget_store):
    acme = budget_store.create_budget("acme", limits={"cost": 10})
    assert "Added 5" in cli("top-up acme cost 5 --request-id ticket")
    assert "Already done" in cli("top-up acme cost 5 --request-id ticket")
    assert acme.remaining("cost") == 15


def test_cancel_reaches_descendants(cli, budget_store):
    team = budget_store.create_budget("acme").child("team")
    cli("cancel acme")
    assert team.snapshot().cancelled


def test_stuck_holds_can_be_settled_released_and_corrected(cli, budget_store):
    first, second, third = (budget_store.authorize(GRANT, name).hold_id for name in "abc")
    cli("settle", first, "4")
    cli("settle --all", second)
    cli("release", third)
    cli("correct --event-id refund --reason outage", second, "6")
    usage = budget_store.usage(GRANT)
    assert (usage.invocation_count, usage.exposed, usage.realized) == (2, 0, 10)


def test_a_budgets_hold_is_settled_by_resource(cli, budget_store):
    acme = budget_store.create_budget("acme", limits={"a": 10, "b": 10})
    cli("settle", acme.reserve({"a": 5, "b": 5}).id, "a=1", "b=2")
    assert (acme.remaining("a"), acme.remaining("b")) == (9, 8)


@pytest.mark.parametrize("actual", [[], ["1", "2"], ["cost=1"], ["1", "--all"]])
def test_a_mistyped_settlement_leaves_the_hold_open(cli, budget_store, actual):
    hold_id = budget_store.authorize(GRANT, "a").hold_id
    cli.error("settle", hold_id, *actual)
    assert not budget_store.hold(hold_id).captured


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("create a cost=1,500", "'1,500' is not a whole number"),
        ("create a cost=1.5", "'1.5' is not a whole number"),
        ("create a cost=-1", "'-1' is not a whole number"),
        ("create a cost=9999999999999999999", "2**63"),
        ("create a cost", "RESOURCE=AMOUNT"),
        ("create a cost=1/fortnight", "hour, day, week"),
        ("create a cost=1 cost=2", "two limits"),
        ("create a cost=1/day --tz Mars/Olympus", "Mars/Olympus"),
        ("create a cost=1 --alert-at 101", "alert_at"),
        ("create a --deadline 2030-01-01T09:00", "no time zone"),
        ("create a/b", "no budget 'a'"),
        ("create a//b", "non-empty"),
        ("set-limits a", "at least one limit"),
        ("top-up a cost 5", "--request-id"),
        ("release nonsense", "no hold 'nonsense'"),
        ("prune --before 01/02/2027", "2027-01-31"),
        ("prune --before 2207-01-31", "in the future"),
        ("status --authority me", "claim"),
        ("events --cursor v1.0.0.0", "--follow"),
        ("import missing.jsonl", "missing.jsonl"),
        ("reap --every nan", "seconds above 0"),
        ("frobnicate", "No such command"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(cli, budget_store, line, cause):
    assert cause in cli.error(line)
    assert budget_store.events() == []
