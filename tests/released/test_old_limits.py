"""Limits and refusals that the release stored keep their meaning."""

from datetime import UTC, datetime

import pytest

from budgetstore import BudgetStore, ConflictError, Limit
from tests.released.history import ACME_LIMITS, NOW
from tests.released.loading import EXPORT


@pytest.fixture
def store(budget_url, budget_clock):
    budget_clock.set(NOW)
    with BudgetStore(budget_url, clock=budget_clock) as store:
        store.import_from(EXPORT)
        yield store
        assert store.verify().problems == []


def anchored(anchor):
    lifetime, monthly, daily = ACME_LIMITS["cost"]
    monthly = Limit(monthly.amount, "month", monthly.tz, anchor, monthly.alert_at)
    return {"cost": [lifetime, monthly, daily]}


def test_an_old_anchor_matches_any_time_on_its_date_and_stays_at_midnight(store):
    on_the_31st_in_tokyo = anchored(datetime(2025, 1, 30, 16, 40, tzinfo=UTC))
    acme = store.create_budget("acme", limits=on_the_31st_in_tokyo)
    acme.set_limits(ACME_LIMITS)
    before = acme.snapshot(), store.events()
    store.create_budget("acme", limits=on_the_31st_in_tokyo, if_exists="update")
    assert (acme.snapshot(), store.events()) == before
    with pytest.raises(ConflictError):
        store.create_budget("acme", limits=anchored(datetime(2025, 1, 31, 16, 40, tzinfo=UTC)))


def test_an_old_change_of_limits_replays(store):
    limits = {"cost": Limit(100, per="month", tz="Europe/Paris")}
    assert store.budget("moved").set_limits(limits, event_id="new-zone").replayed


def test_an_old_refusal_is_its_own_only_blocker(store):
    denials = [event.denial for event in store.events(allowed=False)]
    assert all(denial.blockers == (denial,) for denial in denials)
    assert "too_large" in {denial.reason for denial in denials}
