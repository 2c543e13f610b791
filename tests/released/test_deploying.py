"""The upgrade from the release by the steps in docs/deploys.md, while the release is spending."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from budgetstore import BudgetStore, DuplicateRequestError, Grant, SchemaError
from tests.released.loading import HERE
from tests.released.old_replica import WORKERS

RELEASE = "94f74db"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = ["git", "archive", f"--output={folder}/release.zip", RELEASE, "budgetstore"]
    if not shutil.which("git") or subprocess.run(archive, cwd=HERE.parents[1]).returncode:
        pytest.skip(f"Needs git, and a clone whose history has {RELEASE}.")
    shutil.unpack_archive(folder / "release.zip", folder)
    return folder


def test_an_upgrade_under_traffic_loses_nothing(release, empty_url):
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
