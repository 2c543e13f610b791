"""A lease spends in memory from blocks, each of which is an ordinary hold."""

import gc
from contextlib import suppress
from datetime import timedelta

import pytest

from budgetstore import (
    Allowance,
    BudgetCancelledError,
    BudgetExceededError,
    BudgetOverflowError,
    DeadlineExceededError,
    InvalidInputError,
    InvariantError,
    Limit,
    NotFoundError,
    ReservationExceededError,
    UnknownResourceError,
)
from tests.support.waiting import wait_until

BRIEF = 0.04  # a ttl, by the frozen clock, at which the timer looks every 10 ms


def figures(budget):
    cost = budget.snapshot().resources["cost"]
    return cost.consumed, cost.reserved


def refusal(lease, amount):
    with pytest.raises(BudgetExceededError) as raised:
        lease.consume({"cost": amount})
    return raised.value


def test_calls_write_nothing_and_closing_charges_their_sum(store, org):
    with org.lease({"cost": 50}, tags={"feature": "rows"}) as lease:
        journal = store.events()
        lease.consume({"cost": 3})
        with lease.spend({"cost": 10}) as hold:
            hold.commit({"cost": 7})
            with pytest.raises(InvariantError, match="settled already"):
                hold.release()
        with lease.spend({"cost": 10}) as hold:
            hold.report({"cost": 1})
        with lease.spend({"cost": 10}) as hold:
            hold.release()
        with pytest.raises(InvalidInputError), lease.spend({"cost": 20}) as hold:
            hold.report({"cost": 1})
            hold.commit({"cost": -1})
        assert figures(org) == (0, 50) and store.events() == journal
    assert figures(org) == (31, 0)
    assert [hold.tags for hold in store.holds()] == [{"feature": "rows"}]
    with pytest.raises(InvariantError, match="closed"):
        lease.consume({"cost": 1})


def test_a_cap_is_spent_to_its_last_unit_on_every_budget_named(store, org):
    team = org.child("team", limits={"cost": 90})
    person = store.create_budget("person", limits={"cost": 85})
    with team.lease({"cost": 30}, also=iter([person])) as lease:
        for amount in (7, 7, 7, 7, 7, 45, 1, 1, 1, 1, 1):  # one is larger than a block
            lease.consume({"cost": amount})
        error = refusal(lease, 1)
    assert (error.scope, error.requested, error.remaining) == ("person", 1, 0)
    assert figures(org) == figures(person) == (85, 0)


def test_refusals_are_remembered_for_a_second_and_smaller_calls_pass(store, org, clock):
    org.consume({"cost": 95})
    with org.lease({"cost": 30}) as lease:
        refusal(lease, 6)
        lease.consume({"cost": 1})
        journal = store.events()
        for left in (4, 3, 2, 1):
            assert refusal(lease, 6).remaining == left
            lease.consume({"cost": 1})
        assert refusal(lease, 1).remaining == 0 and store.events() == journal
        org.top_up("cost", 6, request_id="more")
        clock.advance(1)
        lease.consume({"cost": 6})
    assert figures(org) == (106, 0)


def test_what_inner_holds_give_back_can_be_spent_at_once(org):
    with org.lease({"cost": 60}) as lease:
        first = lease.spend({"cost": 50})
        refusal(lease, 70)
        lease.consume({"cost": 10})
        first.commit({"cost": 20})
        lease.consume({"cost": 70})
    assert figures(org) == (100, 0)


def test_a_resource_that_has_run_out_stops_only_calls_that_need_it(org):
    org.consume({"cost": 100})
    with org.lease({"cost": 10, "rows": 10}) as lease:
        refusal(lease, 1)
        lease.consume({"rows": 4})
    assert org.snapshot().resources["rows"].consumed == 4


def test_a_cancel_is_seen_once_the_block_has_aged(org, clock):
    with org.lease({"cost": 50}, ttl=30) as lease:
        org.cancel()
        clock.advance(29)
        lease.consume({"cost": 1})
        clock.advance(1)
        with pytest.raises(BudgetCancelledError):
            lease.consume({"cost": 1})
        assert figures(org) == (1, 0)


def test_a_block_ends_at_its_budgets_deadline(org, clock):
    with org.child("task", timeout=5).lease({"cost": 50}) as lease:
        clock.advance(5)
        with pytest.raises(DeadlineExceededError):
            lease.consume({"cost": 1})


def test_a_block_and_a_refusal_end_with_their_window(store, clock):
    hourly = store.create_budget("hourly", limits={"cost": Limit(10, per="hour")})
    clock.advance(timedelta(minutes=59, seconds=59.5))
    with hourly.lease({"cost": 10}) as lease:
        refusal(lease, 11)
        lease.consume({"cost": 2})
        clock.advance(0.5)
        lease.consume({"cost": 8})
        lease.consume({"cost": 2})
        refusal(lease, 1)
    assert [window.consumed for window in hourly.history("cost")] == [2]


def test_a_block_ends_with_the_credit_that_it_relied_on(store, clock):
    wallet = store.create_budget("wallet", limits={"cost": Allowance(0)})
    wallet.credit("cost", 50, request_id="promotion", expires=clock() + timedelta(seconds=5))
    with wallet.lease({"cost": 20}) as lease:
        lease.consume({"cost": 1})
        clock.advance(5)
        assert refusal(lease, 1).remaining == 0


def test_no_span_of_a_rolling_limit_admits_more_through_a_lease(store, clock):
    limit = Limit(10, rolling=timedelta(seconds=60))
    start, admitted = clock(), []
    with store.create_budget("paced", limits={"cost": limit}).lease({"cost": 10}) as lease:
        for second in (0, *[29] * 9, *[62] * 10):
            clock.set(start + timedelta(seconds=second))
            with suppress(BudgetExceededError):
                lease.consume({"cost": 1})
                admitted.append(second)
    assert admitted == [0, *[29] * 9, 62]


def test_a_block_settles_after_its_inner_holds(org):
    with org.lease({"cost": 30}) as lease:
        slow = lease.spend({"cost": 20})
        slower = lease.spend({"cost": 20})
        assert figures(org) == (0, 60)
        slow.commit({"cost": 5})
        assert figures(org) == (5, 30)
    slower.commit_all()
    assert figures(org) == (25, 0)


def test_the_timer_gives_an_idle_block_back(org, clock):
    with org.lease({"cost": 30}, ttl=BRIEF) as lease:
        for total in (4, 8):
            lease.consume({"cost": 4})
            clock.advance(BRIEF)
            wait_until(lambda total=total: figures(org) == (total, 0))


def test_an_inner_hold_keeps_its_block_from_the_reaper(store, org, clock):
    with org.lease({"cost": 30}, ttl=BRIEF) as lease, lease.spend({"cost": 9}) as hold:
        for _ in range(3):
            events = len(store.events())
            clock.advance(1.5 * BRIEF)
            wait_until(lambda events=events: len(store.events()) > events)
            assert store.reap_expired() == 0
        hold.commit({"cost": 2})
    assert figures(org) == (2, 0)


def test_a_stalled_lease_is_reaped_in_full_and_then_corrects_the_figure(store, org, clock):
    with org.lease({"cost": 30}, ttl=30) as lease:
        lease.consume({"cost": 4})
        (block,) = store.holds()
        store.attach(block.hold_id).extend(0)
        assert store.reap_expired() == 1 and figures(org) == (30, 0)
    assert figures(org) == (4, 0)


def test_an_inner_hold_that_is_dropped_is_charged_in_full(org):
    with org.lease({"cost": 30}) as lease:
        lease.spend({"cost": 9})
        gc.collect()
    assert figures(org) == (9, 0)


@pytest.mark.parametrize(
    ("actual", "overage", "error", "charged", "unaccounted"),
    [
        ({"cost": 12}, "raise", ReservationExceededError, 10, 2),
        ({"cost": 12}, "charge", None, 12, 0),
        ({"cost": 130}, "charge", None, 100, 30),
        ({"cost": 1, "rows": 1}, "charge", UnknownResourceError, 10, 0),
        ({"cost": 2**63}, "charge", BudgetOverflowError, 10, 0),
    ],
)
def test_an_overage_ends_as_on_any_hold(store, org, actual, overage, error, charged, unaccounted):
    raised = None
    try:
        with org.lease({"cost": 30}) as lease, lease.spend({"cost": 10}) as hold:
            hold.commit(actual, overage=overage)
    except (ReservationExceededError, UnknownResourceError, BudgetOverflowError) as failure:
        raised = type(failure)
    assert raised is error and figures(org) == (charged, 0)
    assert sum(each.unaccounted.get("cost", 0) for each in store.holds()) == unaccounted


def test_bad_input_takes_no_block(store, org):
    for block, options in (({}, {}), ({"cost": 1}, {"ttl": 0}), ({"cost": 1}, {"tags": {"a": 1}})):
        with pytest.raises(InvalidInputError):
            org.lease(block, **options)
    with pytest.raises(InvalidInputError, match="not in the lease's block"):
        org.lease({"cost": 5}).consume({"rows": 1})
    with pytest.raises(NotFoundError), store.budget("nobody").lease({"cost": 5}):
        pass
    assert store.holds() == []


def test_a_hold_lapses_with_its_window_though_a_trial_watches_too(store, clock):
    limits = [Limit(100, "hour"), Limit(5, "day", enforce=False)]
    budget = store.create_budget("b", limits={"cost": limits})
    assert budget.spend({"cost": 10}).valid_until == clock() + timedelta(hours=1)


@pytest.mark.parametrize(
    "limits",
    [
        Allowance(100),
        Allowance(100, per="month"),
        Limit(100, per="month"),
        [Limit(100, per="month"), Limit(100, per="day")],
        Limit(100, rolling=timedelta(days=1)),
    ],
    ids=["wallet", "allowance", "month", "two limits", "rolling"],
)
def test_a_refusal_gives_the_budgets_reason_and_retry_time(store, clock, limits):
    budget = store.create_budget("full", limits={"cost": limits})
    budget.consume({"cost": 50})
    clock.advance(timedelta(hours=1))
    budget.consume({"cost": 50})
    with budget.lease({"cost": 1_000}) as lease:
        for amount in (5, 4, 500):  # the last two are refused from memory
            ours, budgets = refusal(lease, amount), refusal(budget, amount)
            assert ours.reason == budgets.reason
            if amount < 100 or ours.reason == "too_large":
                assert ours.retry_at == budgets.retry_at
