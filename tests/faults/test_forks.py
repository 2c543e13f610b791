"""A store that was already in use when its process forked."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork.")
on_postgres = pytest.mark.budgetstore_db("postgresql")


def run(arguments, cwd, timeout):
    """The pipe closes once the program and all of its descendants have ended."""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-m", "tests.faults.forking"]
    with subprocess.Popen(
        [*command, *map(str, arguments)], cwd=cwd, stderr=subprocess.PIPE, process_group=0
    ) as process:
        try:
            errors = process.communicate(timeout=timeout)[1].decode()
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    assert (process.returncode, errors) == (0, ""), errors


@pytest.mark.parametrize(
    ("program", "face"),
    [
        ("side by side", "sync"),
        ("side by side", "async"),
        ("parent closes first", "sync"),
        ("parent closes first", "async"),
        ("parent exits first", "sync"),
        ("parent exits first", "async"),
        ("amid threads", "sync"),
        ("from two threads", "sync"),
        pytest.param("child exits mid-transaction", "sync", marks=on_postgres),
        ("child exits mid-transaction", "async"),
    ],
)
def test_parent_and_child_both_go_on_using_the_store(
    traffic, budget_url, budget_store, tmp_path, pytestconfig, program, face
):
    forks = len([*traffic.faults("fork", share=4)])
    arguments = [program, face, budget_url, traffic.provider.url, traffic.anchor, tmp_path, forks]
    run(arguments, pytestconfig.rootpath, 25 + 10 * forks)
    traffic.clients += [pickle.loads(file.read_bytes()) for file in tmp_path.iterdir()]
    traffic.audit(budget_store)
