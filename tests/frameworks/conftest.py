import pytest

from budgetstore.llm import instrument
from budgetstore.llm.loopback import Loopback, Reply
from tests.frameworks.ways import PRICES
from tests.llm.conftest import mode, rig, wire  # noqa: F401
from tests.support.offline import blocked_hosts
from tests.support.processes import CONTEXT

CONTEXT.set_forkserver_preload(["tests.frameworks.ways", "tests.support.preloaded"])


@pytest.fixture(autouse=True)
def nothing_tried_another_host():
    yield
    tried, blocked_hosts[:] = blocked_hosts.copy(), []
    assert tried == []


@pytest.fixture
def provider():
    with Loopback(Reply(input_tokens=25, output_tokens=15)) as server:
        yield server


@pytest.fixture
def instrumented():
    with instrument(prices=PRICES):
        yield


@pytest.fixture
def budget(budget_store):
    yield budget_store.create_budget("acme", limits={"cost": 10**12})
    assert budget_store.holds(disposition="open") == []
