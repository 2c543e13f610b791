"""Each line and period of balances that release 0.2.0 kept. `wallets_0_2.py` has their calls."""

import pytest

from budgetstore import Allowance, BudgetStore
from tests.released.wallets_0_2 import EDGES, EXPORT, on


@pytest.fixture
def store(request, budget_url, budget_clock):
    budget_clock.set(on(4, 20))
    with BudgetStore(budget_url, clock=budget_clock) as store:
        store.import_from(getattr(request, "param", EXPORT))
        yield store
        assert store.verify().problems == []


def lines(store, path, **span):
    found = store.budget(path).statement("cost", **span).lines
    return [(line.at, line.kind, line.amount, line.request_id) for line in found]


def periods(store, path):
    history = store.budget(path).history("cost")
    return [(each.starts_at.month, each.consumed, each.limit) for each in reversed(history)]


def test_idle_months_are_each_granted_and_then_lapse_or_pay_debt(store):
    assert lines(store, "idle") == [
        (on(1, 1), "granted", 100, None),
        (on(1, 5), "used", -30, None),
        (on(2, 1), "granted", 100, None),
        (on(3, 1), "lapsed", -20, None),  # 170 is left, and 150 rolls over
        (on(3, 1), "granted", 100, None),
        (on(4, 1), "lapsed", -100, None),
        (on(4, 1), "granted", 100, None),
        (on(4, 1), "used", -7, None),
    ]
    assert lines(store, "owing") == [
        (on(1, 1), "granted", 100, None),
        (on(1, 5), "used", -330, None),
        (on(1, 8), "used", -12, None),
        (on(1, 9), "refunded", 2, "call"),
        (on(2, 1), "granted", 100, None),
        (on(3, 1), "granted", 100, None),
        (on(4, 1), "granted", 100, None),
        (on(4, 10), "used", -7, None),
    ]


@pytest.mark.parametrize(("anchor", "used"), [(on(4, 5), 7), (on(3, 25), 40 + 7)])
def test_a_new_billing_day_counts_debt_by_the_reset_that_paid_it(store, anchor, used):
    budget = store.budget("owing")  # of its debt of 240, April's reset paid the last 40
    budget.set_limits({"cost": Allowance(100, per="month", anchor=anchor)})
    assert budget.remaining("cost") == 100 - used


def test_packs_are_dated_when_they_start_expire_and_are_revoked(store):
    assert lines(store, "packs") == [
        (on(1, 1), "credited", 40, "trial"),
        (on(1, 2), "credited", 500, "pack"),
        (on(1, 5), "used", -11, None),
        (on(1, 9), "used", -1, None),
        (on(2, 1), "lapsed", -28, "trial"),
        (on(2, 1), "used", -13, None),
        (on(3, 1), "credited", 90, "later"),
        (on(3, 10), "used", -8, None),
        (on(3, 15), "used", -2, None),
        (on(4, 1), "credited", 60, "last"),
        (on(4, 12), "revoked", -90, "later"),
    ]


def test_a_refund_is_told_from_the_calls_around_it(store):
    assert lines(store, "refunded") == [
        (on(1, 1), "credited", 100, "pack"),
        (on(1, 5), "used", -50, None),
        (on(1, 6), "used", -4, None),
        (on(1, 9), "refunded", 35, "call"),
        (on(1, 10), "credited", 20, "trial"),
        (on(1, 12), "used", -3, None),
        (on(2, 1), "lapsed", -17, "trial"),
        (on(2, 7), "refunded", 6, "call"),
    ]


def test_a_pruned_refund_that_revived_a_spent_pack_is_still_a_refund(store):
    assert lines(store, "pruned", since=on(1, 3)) == [(on(1, 3), "refunded", 35, None)]
    assert store.budget("pruned").balance("cost", at=on(1, 2)).net == 70


def test_what_a_lapsed_month_paid_for_counts_in_that_month_and_its_refund_lapses(store):
    assert sorted(lines(store, "running", until=on(3, 1))) == [
        (on(1, 1), "granted", 100, None),
        (on(1, 31), "used", -(15 + 45 + 1), None),
        (on(2, 1), "granted", 100, None),
        (on(2, 1), "lapsed", -39, None),
        (on(2, 1), "used", -9, None),
        (on(2, 20), "lapsed", -4, None),
        (on(2, 20), "refunded", 4, "call"),
    ]


def test_an_ended_period_has_the_allowance_of_its_own_time(store):
    assert periods(store, "resized") == [(1, 70, 100), (2, 25, 400 + 30)]


def test_a_change_of_allowance_is_one_line_on_its_day(store):
    assert lines(store, "resized", since=on(2, 2)) == [
        (on(2, 10), "granted", 300, None),
        (on(2, 12), "used", -25, None),
        (on(2, 15), "granted", 900 - 405, None),
        (on(3, 10), "used", -6, None),
        (on(3, 10), "granted", 1, None),
    ]


def test_only_a_call_from_before_the_reset_is_paid_by_the_month_that_lapsed(store):
    budget = store.budget("still-running")
    holds = {hold.request_id: store.attach(hold.hold_id) for hold in store.holds(budget=budget)}
    holds["april"].commit({"cost": 15})
    holds["march"].commit({"cost": 100}, overage="charge")
    assert budget.remaining("cost") == 100 - 4 - 15
    assert periods(store, "still-running") == [(3, 100, 100)]


@pytest.mark.parametrize("store", [EDGES], ids=["edges"], indirect=True)
def test_small_refunds_and_a_call_that_settled_at_the_reset_keep_their_days(store):
    assert lines(store, "edges", until=on(3, 1)) == [
        (on(1, 1), "granted", 100, None),
        (on(1, 5), "used", -4, None),
        (on(1, 8), "used", -50, None),
        (on(1, 9), "refunded", 1, "call"),
        (on(2, 1), "lapsed", -(47 - 30), None),
        (on(2, 1), "granted", 100, None),
        (on(2, 28), "used", -45, None),
    ]
    assert [each[:2] for each in periods(store, "edges")[:2]] == [(1, 53), (2, 45)]
    books = store.credit_report("cost", by="year").total
    assert (books.used, books.refunded) == (-(4 + 50 + 45 + 9) - (20 + 7 + 3), 1 + 15)
    assert books.lapsed == -(47 - 30) - (130 - 45 - 30)
