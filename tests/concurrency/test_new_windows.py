"""A new window is added up without the lock, and misses nothing that happens meanwhile."""

from datetime import timedelta

import pytest

from budgetstore import BudgetStore, Limit
from budgetstore.storage.sums import answering


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs each function given, in turn, just after a draft has been read."""
    steps, read = [], answering.TooMuchToSum.read

    def read_and_then(unread, tx):
        read(unread, tx)
        if steps:
            steps.pop(0)()

    monkeypatch.setattr(answering, "MOST_SUMMED_UNDER_LOCK", -1)
    monkeypatch.setattr(answering.TooMuchToSum, "read", read_and_then)
    yield steps
    assert not steps


@pytest.fixture
def other(budget_url, budget_clock):
    """A second worker, which fails rather than wait for a lock."""
    with BudgetStore(budget_url, clock=budget_clock, lock_timeout=0.2) as other:
        other.create_budget("org").child("team")
        other.create_budget("elsewhere")
        yield other
        assert other.verify().problems == []


@pytest.mark.parametrize("window", [{"per": "year"}, {"rolling": timedelta(hours=1)}], ids=str)
@pytest.mark.parametrize("same_store", [False, True])
def test_others_spend_settle_and_refund_meanwhile(
    budget_store, other, meanwhile, window, same_store
):
    team, elsewhere = other.budget("org/team"), other.budget("elsewhere")
    refunded, settled = team.consume({"cost": 100}), elsewhere.spend({"cost": 200}, also=[team])
    team.consume({"cost": 1})

    def traffic():
        other.correct(refunded.hold_id, {"cost": 2}, event_id="refund", reason="goodwill")
        settled.commit({"cost": 4})
        team.reserve({"cost": 8})
        elsewhere.consume({"cost": 16}, also=[team])
        other.budget("org").consume({"cost": 500})

    meanwhile.append(traffic)
    (other if same_store else budget_store).budget("org/team").set_limits(
        {"cost": Limit(1_000, **window)}
    )
    assert team.remaining("cost") == 1_000 - 31


def test_a_draft_that_falls_far_behind_is_read_again_a_few_times(
    budget_store, other, meanwhile, monkeypatch
):
    monkeypatch.setattr(answering, "MOST_REPLAYED_UNDER_LOCK", 0)
    team = other.budget("org/team")
    team.consume({"cost": 1})
    meanwhile += [lambda: team.consume({"cost": 1})] * 4
    budget_store.budget("org").set_limits({"cost": Limit(10, per="year")})
    assert team.remaining("cost") == 5


def test_a_hold_that_is_pruned_meanwhile_leaves_the_draft(
    budget_store, other, meanwhile, budget_clock
):
    hold = other.budget("org").reserve({"cost": 7})

    def release_and_prune():
        hold.release()
        budget_clock.advance(1)
        assert other.prune(budget_clock()).holds == 1

    meanwhile.append(release_and_prune)
    budget_store.budget("org").set_limits({"cost": Limit(10, per="year")})
    assert other.budget("org").remaining("cost") == 10
