import os
import socket
from functools import partial

import pytest

from budgetstore.llm import http_client
from budgetstore.llm.loopback import Loopback, Reply
from tests.llm.asking import PATH, chat
from tests.llm.canned import exchange
from tests.llm.rig import Rig
from tests.llm.sdks import PRICES


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Nothing in the environment may send an SDK elsewhere, and no other name resolves."""
    for name in list(os.environ):
        elsewhere = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "LANGSMITH_", "LANGCHAIN_")
        if name.startswith(elsewhere) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    # Loopback needs no certificates, and each client would spend 30 ms reading the machine's.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", os.devnull)
    database = os.environ.get("BUDGETSTORE_TEST_POSTGRES_URL", "")
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host
        assert name in ("127.0.0.1", "localhost") or f"@{name}" in database, name
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)


@pytest.fixture
def provider():
    with Loopback() as server:
        yield server


@pytest.fixture
def ask(provider):
    """Makes one blocking chat call, and raises its refusal."""
    provider.default = Reply(input_tokens=30)
    with http_client(prices=PRICES, base_url=provider.url) as client:

        def ask(*text, headers=None, **fields):
            return client.post(PATH, json=chat(*text, **fields), headers=headers).raise_for_status()

        yield ask


@pytest.fixture
def wire():
    return "chat"


@pytest.fixture
def mode():
    return "blocking"


@pytest.fixture
async def rig(wire, mode, provider, budget_store, async_budget_store):
    rig = Rig(wire, mode, provider, budget_store, async_budget_store)
    yield rig
    await rig.close()
    assert budget_store.holds(disposition="open") == []


@pytest.fixture
def send(budget_store):
    """`canned.exchange`, for a budget with no limits."""
    return partial(exchange, budget_store.create_budget("acme"))
