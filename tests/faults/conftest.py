"""How many faults each test injects, and the summary of what came of them.

BUDGETSTORE_SOAK_FAULTS=2000 spreads at least that many over the kinds, by each test's share.
"""

import os
import time
from collections import Counter
from random import Random

import pytest
from anyio.from_thread import start_blocking_portal

from budgetstore import BudgetStore
from budgetstore.llm.loopback import Loopback
from budgetstore.testing.local_postgres import LocalPostgres, find_binaries
from budgetstore.testing.plugin import skip_or_fail_in_ci
from tests.faults.jobs import instrumented
from tests.faults.traffic import Traffic
from tests.integration.drivers import Application

SOAK = int(os.environ.get("BUDGETSTORE_SOAK_FAULTS") or 0)
if SOAK:
    os.environ.setdefault("BUDGETSTORE_TEST_WAY", "engine")


class Provider(Loopback):
    """Takes a moment, so that faults often find a paid call under way."""

    def _receive(self, path, body):
        time.sleep(0.02)
        return super()._receive(path, body)


def pytest_collection_modifyitems(items):
    for item in items:
        if SOAK and "traffic" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.timeout(180 + SOAK))


@pytest.fixture
def traffic(request):
    with Provider() as provider, instrumented():
        traffic = Traffic(Random(request.node.name), SOAK, provider)
        yield traffic
    # As a property of the report, the tally also finds its way back from an xdist worker.
    request.node.user_properties.append(("faults", traffic.tally()))


@pytest.fixture
def app(driver, budget_url):
    with start_blocking_portal() as portal, Application(driver, budget_url, portal) as application:
        yield application


@pytest.fixture
def make_server():
    """For tests that stop a server, and so cannot share one."""
    if find_binaries() is None:
        skip_or_fail_in_ci("PostgreSQL's server binaries are not installed.")
    servers = []
    yield lambda **settings: servers.append(LocalPostgres(settings)) or servers[-1]
    for server in servers:
        server.close()


@pytest.fixture
def server(make_server):
    server = make_server()
    server.start()
    with BudgetStore(server.url) as store:
        store.migrate()
    return server


def pytest_terminal_summary(terminalreporter):
    faults, calls, longest = Counter(), Counter(), 0
    for report in terminalreporter.stats.get("", ()):
        if report.when == "teardown" and (tally := dict(report.user_properties).get("faults")):
            faults.update(tally[0])
            calls.update(tally[1])
            longest = max(longest, tally[2])
    if not faults:
        return
    terminalreporter.section("faults")
    for label, count in [*sorted(faults.items()), ("all faults", faults.total()), *calls.items()]:
        terminalreporter.line(f"{label:<32}{count:>10,}")
    terminalreporter.line(f"{'longest call, in seconds':<32}{longest:>10.1f}")
