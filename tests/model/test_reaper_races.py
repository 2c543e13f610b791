"""A holder gets in between a reaper's search for holds and its closing of them."""

import pytest

from budgetstore.operations import reapers
from tests.contract.helpers import used

REAPERS = {
    "expired": lambda store: store.reap_expired(),
    "orphaned": lambda store: store.reap_orphaned({}, older_than=0),
}


@pytest.mark.parametrize("reaper", REAPERS)
def test_a_hold_that_was_settled_or_extended_meanwhile_is_left(budget_store, monkeypatch, reaper):
    org, commits = budget_store.create_budget("org"), reapers._commits
    settled, extended = (org.spend({"cost": 10}, ttl=0) for _ in range(2))

    def after_the_holder(*arguments):
        settled.commit({"cost": 3})
        extended.extend(60)
        return commits(*arguments)

    monkeypatch.setattr(reapers, "_commits", after_the_holder)
    REAPERS[reaper](budget_store)
    assert used(org) == (3, 10)
