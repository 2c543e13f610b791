"""The FastAPI example as it is deployed: migrated by Alembic, and served by two uvicorn workers."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from typing import NamedTuple

import httpx
import pytest

from budgetstore import BudgetStore, usd
from budgetstore.testing.local_postgres import free_port
from tests.example_app.serving import EXAMPLES, Server, client_for, running

# uvicorn's own log does not say which worker answered.
LOGGING = {
    "version": 1,
    "formatters": {"by_worker": {"format": "<%(process)d> %(message)s"}},
    "handlers": {"log": {"class": "logging.StreamHandler", "formatter": "by_worker"}},
    "loggers": {"uvicorn": {"handlers": ["log"], "level": "INFO"}},
}


class Deployment(NamedTuple):
    client: httpx.Client
    store: BudgetStore
    server: Server


def environment(url):
    return os.environ | {"DATABASE_URL": url.replace("sqlite:", "sqlite+aiosqlite:")}


def alembic(url, *arguments):
    command = [sys.executable, "-m", "alembic", "-c", EXAMPLES / "metered_api" / "alembic.ini"]
    return subprocess.run(
        [*command, *arguments], env=environment(url), capture_output=True, text=True
    )


def deploy(url, folder, stack):
    migrated = alembic(url, "upgrade", "head")
    assert migrated.returncode == 0, migrated.stderr
    store = stack.enter_context(BudgetStore(url))
    store.create_budget("crashed").spend({"cost": usd(3)}, ttl=0.001)

    port = free_port()
    (folder / "logging.json").write_text(json.dumps(LOGGING))
    command = [
        *("uvicorn", "metered_api.app:app", "--app-dir", EXAMPLES, "--workers", 2),
        *("--host", "127.0.0.1", "--port", port, "--log-config", "logging.json"),
    ]
    server = stack.enter_context(running(command, folder, **environment(url)))
    server.wait_for("Application startup complete", times=2)
    return Deployment(stack.enter_context(client_for(port)), store, server)


@pytest.fixture(scope="module")
def deployments():
    with ExitStack() as stack:
        yield {}, stack


@pytest.fixture
def deployment(request, budgetstore_db, tmp_path_factory):
    """One for each database, shared by a module's tests, which each sign up their own tenant."""
    postgres = budgetstore_db == "postgresql" and request.getfixturevalue("budgetstore_postgres")
    deployed, stack = request.getfixturevalue("deployments")
    if budgetstore_db not in deployed:
        folder = tmp_path_factory.mktemp("metered")
        url = f"sqlite:///{folder / 'metered.db'}"
        if postgres:
            url = postgres.create_database()
            stack.callback(postgres.drop_database, url)
        deployed[budgetstore_db] = deploy(url, folder, stack)
    return deployed[budgetstore_db]
