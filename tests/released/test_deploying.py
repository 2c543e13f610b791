"""The upgrade from the release by the steps in docs/deploys.md, while the release is spending."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date
from functools import cache

import pytest

from budgetstore import (
    BudgetExceededError,
    BudgetStore,
    DuplicateRequestError,
    Grant,
    Limit,
    SchemaError,
)
from tests.migrations.commands import downgrade
from tests.released.loading import HERE
from tests.released.old_replica import WORKERS

COMMITS = {"0.1.0": "94f74db", "0.2.0": "85f9caa"}


def check_out(version, folder):
    commit = COMMITS[version]
    archive = ["git", "archive", f"--output={folder}/release.zip", commit, "budgetstore"]
    if not shutil.which("git") or subprocess.run(archive, cwd=HERE.parents[1]).returncode:
        pytest.skip(f"Needs git, and a clone whose history has {commit}.")
    shutil.unpack_archive(folder / "release.zip", folder)
    return folder


@pytest.fixture(scope="module")
def release_folder(tmp_path_factory):
    return cache(lambda version: check_out(version, tmp_path_factory.mktemp("release")))


@pytest.mark.parametrize("version", COMMITS)
def test_an_upgrade_under_traffic_loses_nothing(release_folder, version, empty_url):
    release = release_folder(version)
    command = [sys.executable, HERE / "old_replica.py", empty_url]
    environment = os.environ | {"PYTHONPATH": str(release)}
    with (
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as old,
        BudgetStore(empty_url) as store,
    ):
        try:
            assert old.stdout.readline() == "under way\n"
            with pytest.raises(SchemaError, match="migrate"):
                store.check()
            store.migrate()
            books = json.loads(old.communicate(timeout=30)[0])
        finally:
            old.kill()

        if version == "0.2.0":  # 0.1.0 finds columns missing before it can read the fence
            assert {*books["errors"]} == {"SchemaTooNewError"}
        left_open = {hold.hold_id for hold in store.holds(disposition="open")}
        assert left_open == {hold_id for hold_id, _ in books["handed_over"]}
        assert len(left_open) >= WORKERS
        for hold_id, actual in books["handed_over"]:
            store.attach(hold_id).commit(actual)

        calls = len(books["charged"]) + len(left_open)
        cost = store.budget("acme").snapshot().resources["cost"]
        assert cost.reserved == 0
        assert store.budget("acme").remaining("cost") == 10**9 - 2 * calls
        assert sum(usage.realized for usage in store.usages()) == 2 * (calls - WORKERS)
        with pytest.raises(DuplicateRequestError):
            store.spend(Grant("w0"), "0", exposure=5, budget="acme")
        assert store.verify().problems == []


BACK_ON_THE_RELEASE = """
import sys
from datetime import date
from budgetstore import BudgetStore, Limit

with BudgetStore(sys.argv[1]) as store:
    assert store.verify().problems == [], store.verify().problems
    acme = store.create_budget("acme", limits={"cost": Limit(50, per="year", tz="Asia/Tokyo")})
    acme.child("team", limits={"cost": Limit(5, per="week", anchor=date(2025, 1, 31))}).snapshot()
    assert [event.denial.limit for event in store.events(allowed=False)] == [60]
    store.attach(store.holds(disposition="open")[0].hold_id).commit({"cost": 1, "b": 0, "aa": 2})
    assert acme.remaining("cost") == 60 - 7 - 1
    assert store.verify().ok
"""


def test_the_release_carries_on_after_a_downgrade(release_folder, empty_url):
    release = release_folder("0.1.0")
    with BudgetStore(empty_url) as store:
        store.migrate()
        acme = store.create_budget("acme", limits={"cost": Limit(50, per="year", tz="Asia/Tokyo")})
        acme.child("team", limits={"cost": Limit(5, per="week", anchor=date(2025, 1, 31))})
        acme.set_limits({"cost": Limit(60, per="year"), "tokens": 5})
        store.spend(Grant("g", max_total_cost=9), "r", exposure=9, budget=acme).commit(7)
        acme.reserve({"cost": 2, "b": 1, "aa": 3}, also=[store.create_budget('a "b", c')])
        with pytest.raises(BudgetExceededError):
            acme.consume({"cost": 61, "tokens": 6})
        downgrade(store.engine, "0004")
    command = [sys.executable, "-P", "-c", BACK_ON_THE_RELEASE, empty_url]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(release)}, check=True)


BACK_ON_0_2 = """
import sys
from budgetstore import BudgetStore

with BudgetStore(sys.argv[1]) as store:
    store.budget("acme").spend({"cost": 5}).commit({"cost": 3})
    assert store.budget("acme").remaining("cost") == 9 - 2 - 3
    assert store.verify().problems == [], store.verify().problems
"""


def test_0_2_carries_on_after_a_downgrade(release_folder, empty_url):
    with BudgetStore(empty_url) as store:
        store.migrate()
        store.create_budget("acme", limits={"cost": 9}).consume({"cost": 2})
        downgrade(store.engine, "0005")
    command = [sys.executable, "-P", "-c", BACK_ON_0_2, empty_url]
    environment = os.environ | {"PYTHONPATH": str(release_folder("0.2.0"))}
    subprocess.run(command, env=environment, check=True)
