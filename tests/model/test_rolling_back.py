"""A ledger's rollback takes back the changes since its savepoint, and none from before it."""

import pytest
from msgspec.structs import replace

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


def test_a_rollback_keeps_an_earlier_change_to_the_same_hold(other):
    hold_id, tree = other.create_budget("org").reserve({"cost": 5}).id, "tree:org"
    ledger = Ledger(other._executor.context.memory.facts, Wanted([tree]), 0, DEFAULT_AUTHORITY)
    ledger.put_hold(grown := replace(ledger.hold(hold_id, tree), held={"cost": 8}))
    savepoint = ledger.savepoint()
    ledger.put_hold(replace(grown, captured=True))
    ledger.roll_back(savepoint)
    assert ledger.hold(hold_id, tree) == grown
