import pytest

from budgetstore.llm import instrument
from tests.llama.model import write_model
from tests.llama.server import serving
from tests.llm.sdks import PRICES
from tests.support.offline import stay_on_loopback


@pytest.fixture(scope="session")
def running_server(tmp_path_factory):

    write_model(model := tmp_path_factory.mktemp("llama") / "model.gguf")
    stay_on_loopback()
    with serving(model) as server, instrument(prices=PRICES):
        yield server


@pytest.fixture
def server(running_server):
    running_server.forget()
    return running_server


@pytest.fixture
def budget(budget_store):
    yield budget_store.create_budget("acme", limits={"cost": 10**12})
    assert budget_store.holds(disposition="open") == []
