"""A running replica on 0.2 is stopped by each way of upgrading that involves a cluster."""

import os
import subprocess
import sys

import pytest

from budgetstore import BudgetStore
from budgetstore.migrations import upgrade_sql
from tests.migrations.commands import run_script
from tests.released.test_deploying import check_out

REPLICA = """
import sys
from budgetstore import BudgetStore

with BudgetStore(sys.argv[1]) as store:
    store.migrate(distribute=sys.argv[2] == "True")
    acme = store.create_budget("acme", limits={"cost": 9})
    hold = acme.spend({"cost": 2})
    print("running", flush=True)
    input()
    for call in (
        lambda: acme.consume({"cost": 1}),
        lambda: hold.commit({"cost": 1}),
        lambda: acme.remaining("cost"),
        lambda: store.create_budget("new"),
    ):
        try:
            call()
            print("succeeded")
        except Exception as error:
            print(type(error).__name__)
"""
UPGRADES = {
    "online": (True, lambda store: store.migrate()),
    "script": (True, lambda s: run_script(s.engine, upgrade_sql("postgresql", starting="0005"))),
    "distributing": (False, lambda store: store.migrate(distribute=True)),
}


@pytest.mark.parametrize("way", UPGRADES)
def test_it_gets_a_schema_error_and_writes_nothing(cluster, tmp_path, way):
    already_distributed, upgrade = UPGRADES[way]
    environment = os.environ | {"PYTHONPATH": str(check_out("0.2.0", tmp_path))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with cluster.database() as url, BudgetStore(url) as store:
        command = [sys.executable, "-P", "-c", REPLICA, url, str(already_distributed)]
        with subprocess.Popen(command, env=environment, **pipes) as old:
            assert old.stdout.readline() == "running\n"
            upgrade(store)
            errors = old.communicate("\n")[0].split()
        # Distributing drops the plain functions through which the replica would read the fence.
        assert errors == ["SchemaTooNewError" if already_distributed else "SchemaError"] * 4
        store.check()
        store.budget("acme").consume({"cost": 3})
        assert store.budget("acme").remaining("cost") == 9 - 2 - 3
        assert store.verify().problems == []
