"""A process that ends without closing its store."""

import subprocess
import sys

COMMIT_WHILE_LOCKED_AND_EXIT = """
import sys
from budgetstore import BudgetStore, BusyError

store = BudgetStore(sys.argv[1], lock_timeout=0.2)
acme = store.create_budget("acme", limits={"cost": 100})
hold = acme.spend({"cost": 50})
with store.engine.begin() as blocker:
    store.using(blocker).budget("acme").consume({"cost": 1})
    try:
        hold.commit({"cost": 12})
    except BusyError:
        print("busy")
"""


def test_a_delayed_settlement_is_written_when_python_exits(budget_store, budget_url):
    command = [sys.executable, "-c", COMMIT_WHILE_LOCKED_AND_EXIT, budget_url]
    assert subprocess.check_output(command, text=True) == "busy\n"
    cost = budget_store.budget("acme").snapshot().resources["cost"]
    assert (cost.consumed, cost.reserved) == (13, 0)
