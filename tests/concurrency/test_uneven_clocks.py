"""Windows that are opened by a worker who has not seen every hold in them."""

from datetime import UTC, datetime, timedelta

import pytest

from budgetstore import BudgetExceededError, BudgetStore, Limit
from budgetstore.testing import Clock

START = datetime(2030, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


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
