"""Statements of what release 0.2.0 wrote, whose `balance` events have no entries."""

from collections import Counter
from datetime import timedelta

import pytest

from tests.released.history_0_2 import AHEAD, NOW
from tests.released.loading import opened


@pytest.fixture
def store(request, source, budgetstore_db, budget_clock):
    budget_clock.set(NOW)
    yield from opened(request, source, budget_clock, "0.2.0")


def totals(statement):
    sums = Counter()
    for line in statement.lines:
        sums[line.kind] += line.amount
    return sums


TOTALS = {
    "ahead": {"granted": 100, "credited": 5000, "used": -1},
    "claimed-credit": {"credited": 600, "used": -1, "lapsed": -100},
    "claimed-idle": {"granted": 200, "lapsed": -100},
    "downgraded": {"granted": 1100, "used": -31, "lapsed": -970},
    "lots": {"credited": 640, "used": -46, "revoked": -70, "lapsed": -25},
    "partly-paid": {"credited": 110, "used": -130},
    "refunded": {"credited": 120, "used": -53, "refunded": 35},
    "removed": {"granted": 100, "credited": 50, "used": -110},
    "rolled": {"granted": 300, "credited": 10, "used": -191},
    "several": {"granted": 332, "used": -26, "lapsed": -175},
}


def test_old_history_has_the_right_totals_before_and_after_the_next_write(store):
    store.budget(AHEAD).rewind()
    for path, expected in TOTALS.items():
        statement = store.budget(path).statement("cost")
        assert (path, statement.opening, totals(statement)) == (path, 0, expected)
        if path != "removed":
            store.budget(path).credit("cost", 0, request_id="nothing")
            assert store.budget(path).statement("cost") == statement


def test_an_old_refund_names_its_call(store):
    lines = store.budget("refunded").statement("cost").lines
    assert [line.request_id for line in lines if line.kind == "refunded"] == ["call"]


def test_a_range_after_old_pruning_has_the_right_opening(store):
    march = store.budget("rolled").statement("cost", since=NOW - timedelta(days=25), until=NOW)
    assert (march.opening, march.lines[0].amount, march.closing) == (130, -110, 120)


def test_the_report_has_an_erased_budget(store):
    total = store.credit_report("tokens").total
    assert (total.opening, total.granted, total.credited, total.used) == (0, 10, 5, -12)
