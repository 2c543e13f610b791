"""Windows and statements that are made by a worker whose clock is behind some of their holds."""

from datetime import UTC, datetime, timedelta

import pytest

from budgetstore import Allowance, BudgetExceededError, BudgetStore, Limit
from budgetstore.testing import Clock

START = datetime(2030, 1, 1, tzinfo=UTC)
SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)


@pytest.fixture
def workers(budget_url):
    """One budget, as seen by a worker whose clock is right and by one two seconds behind."""
    right, behind = Clock(START), Clock(START - timedelta(seconds=2))
    with BudgetStore(budget_url, clock=right) as one, BudgetStore(budget_url, clock=behind) as two:
        yield one.create_budget("acme"), two.budget("acme")
        assert one.verify().problems == []


def test_a_window_from_first_use_counts_holds_in_one_that_a_top_up_opened(workers):
    punctual, slow = workers
    punctual.set_limits({"cost": Limit(100, per=MINUTE)})
    punctual.top_up("cost", 10, request_id="extra")
    assert slow.remaining("cost") == 100
    punctual.consume({"cost": 110})
    with pytest.raises(BudgetExceededError):
        slow.consume({"cost": 100})


def test_a_rolling_limit_that_comes_back_counts_what_was_spent_without_it(workers):
    punctual, slow = workers
    punctual.set_limits({"cost": Limit(100, rolling=MINUTE)})
    punctual.consume({"cost": 1})
    punctual.set_limits({"cost": Limit(None, rolling=MINUTE)})
    slow.consume({"cost": 90})
    punctual.set_limits({"cost": Limit(100, rolling=MINUTE)})
    assert punctual.remaining("cost") == 9


def test_a_statement_adds_up_though_the_latest_call_is_ahead_of_its_clock(budget_url):
    clock, noon = Clock(START), START + timedelta(days=3, hours=12)
    with BudgetStore(budget_url, clock=clock) as store:
        acme = store.create_budget("acme", limits={"cost": Allowance(0)})
        acme.credit("cost", 9, request_id="small")
        acme.credit("cost", 100, request_id="large")
        for amount in (3, 5):
            clock.advance(timedelta(days=1))
            acme.consume({"cost": amount})
        clock.set(noon + 3 * SECOND)
        acme.consume({"cost": 2})  # which uses up the small pack
        clock.set(noon + SECOND)
        acme.credit("cost", 40, request_id="from a slow clock")
        clock.set(noon + 6 * SECOND)
        acme.consume({"cost": 20})
        clock.set(noon + 4 * SECOND)
        lines = acme.statement("cost").lines
    assert sum(line.amount for line in lines if line.kind == "used") == -30
