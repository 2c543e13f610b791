"""A ledger's rollback restores a grant's usage, whether or not the grant had any."""

import pytest

from budgetstore.rules.core.state import Account
from budgetstore.rules.ledger.facts import Facts, Wanted
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.values.grants import DEFAULT_AUTHORITY

KEY = "grant:g:0"


@pytest.mark.parametrize("stored", [None, (2, 0, 7, 0)])
def test_a_rollback_takes_back_what_was_added_to_a_grant(stored):
    facts = Facts(accounts={KEY: Account(KEY, 1, stored)})
    ledger = Ledger(facts, Wanted([KEY]), 0, DEFAULT_AUTHORITY)
    meter, start = ledger.grant(KEY), ledger.savepoint()
    meter.add((1, 10, 0, 0))
    middle, after_one = ledger.savepoint(), meter.believed
    meter.add((1, 5, 0, 0))
    ledger.roll_back(middle)
    assert meter.believed == after_one != stored
    ledger.roll_back(start)
    assert meter.believed == stored
