"""Greenlets, patched in after the store is imported and made, as `gunicorn --preload` does."""

import subprocess
import sys

import pytest

PROGRAM = """
import sys
from budgetstore import BudgetStore

def clock():
    time.sleep(0.001)  # so that greenlets switch in mid-call, also on SQLite
    return datetime.now(UTC)

store = BudgetStore(sys.argv[1], clock=clock, pool_size=2, lock_timeout=60)

from gevent import monkey
monkey.patch_all()
import gevent, time
from datetime import UTC, datetime

def request(number):
    budget = store.budget("org")
    for _ in range(5):
        budget.spend({"cost": 2}).commit({"cost": 1})
        budget.remaining("cost")

gevent.joinall([gevent.spawn(request, number) for number in range(8)], raise_error=True)
"""


def test_greenlets_all_succeed(budget_url, org):
    pytest.importorskip("gevent")
    command = [sys.executable, "-W", "ignore", "-c", PROGRAM, budget_url]
    result = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert (result.returncode, result.stderr) == (0, "")
    assert org.remaining("cost") == 960
