"""The example as it is deployed: migrated by Alembic, and served by two uvicorn workers."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

from budgetstore import BudgetStore
from budgetstore.testing.local_postgres import free_port

EXAMPLES = Path(__file__).parents[2] / "examples"


class Deployment(NamedTuple):
    client: httpx.Client
    store: BudgetStore


def environment(url):
    return os.environ | {"DATABASE_URL": url.replace("sqlite:", "sqlite+aiosqlite:")}


def alembic(url, *arguments):
    command = [sys.executable, "-m", "alembic", "-c", EXAMPLES / "metered_api" / "alembic.ini"]
    return subprocess.run(
        [*command, *arguments], env=environment(url), capture_output=True, text=True
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def deploy(url, log_file, stack):
    migrated = alembic(url, "upgrade", "head")
    assert migrated.returncode == 0, migrated.stderr
    store = stack.enter_context(BudgetStore(url))
    store.create_budget("crashed").spend({"cents": 3}, ttl=0.001)

    port = free_port()
    options = ["--app-dir", EXAMPLES, "--host", "127.0.0.1", "--port", str(port), "--workers", "2"]
    server = subprocess.Popen(
        [sys.executable, "-m", "uvicorn", "metered_api.app:app", "--no-access-log", *options],
        env=environment(url),
        stderr=stack.enter_context(log_file.open("wb")),
    )
    stack.callback(server.wait, 60)
    stack.callback(server.terminate)

    def both_workers_are_up():
        log = log_file.read_text()
        assert server.poll() is None and "Traceback" not in log, log
        return log.count("Application startup complete") == 2

    wait_until(both_workers_are_up)
    # Each request gets a new connection, which either worker may accept.
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        headers={"Connection": "close"},
        transport=httpx.HTTPTransport(retries=5),
        timeout=60,
        trust_env=False,
    )
    return Deployment(stack.enter_context(client), store)


@pytest.fixture(scope="module")
def deployments():
    with ExitStack() as stack:
        yield {}, stack


@pytest.fixture
def deployment(request, budgetstore_db, tmp_path_factory):
    """One for each database, shared by a module's tests, which each sign up their own tenant."""
    postgres = budgetstore_db == "postgresql" and request.getfixturevalue("budgetstore_postgres")
    running, stack = request.getfixturevalue("deployments")
    if budgetstore_db not in running:
        folder = tmp_path_factory.mktemp("metered")
        url = f"sqlite:///{folder / 'metered.db'}"
        if postgres:
            url = postgres.create_database()
            stack.callback(postgres.drop_database, url)
        running[budgetstore_db] = deploy(url, folder / "uvicorn.log", stack)
    return running[budgetstore_db]
