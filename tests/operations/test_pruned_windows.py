"""A window that is opened after some of its holds were pruned."""

from datetime import UTC, datetime, timedelta

from budgetstore import BudgetStore, Limit
from budgetstore.testing import Clock

MIDNIGHT = datetime(2030, 1, 1, tzinfo=UTC)


def test_one_with_the_span_of_another_counts_what_that_one_had(budget_url):
    clock = Clock(MIDNIGHT)
    with BudgetStore(budget_url, clock=clock) as store:
        acme = store.create_budget("acme", limits={"cost": Limit(100, per="day")})
        acme.consume({"cost": 9})
        clock.advance(60)
        assert store.prune(clock()).holds == 1
        store.define_plan("small", {"cost": Limit(20, per=timedelta(days=1), anchor=MIDNIGHT)})
        acme.set_plan("small")
        assert store.verify().problems == []
        assert acme.remaining("cost") == 11
