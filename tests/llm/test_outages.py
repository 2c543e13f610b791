"""The database is away when a call ends, or before it starts."""

import sqlite3
from contextlib import closing

import httpx2
import pytest
from sqlalchemy import make_url

from budgetstore import AsyncBudgetStore, BudgetStore, BusyError, OutcomeUnknownError, StorageError
from budgetstore.llm.loopback import Reply
from tests.llm.rig import Rig, both_modes, figure, settled
from tests.support.proxy import CommitProxy

pytestmark = pytest.mark.anyio


@pytest.fixture
def wire():
    return "messages"  # whose SDK would send a request again if the transport raised


@pytest.fixture
def outage(budget_url, budgetstore_db):
    """A URL, and what takes its database away and brings it back."""
    if budgetstore_db == "postgresql":
        with CommitProxy(budget_url) as proxy:
            yield proxy.url, proxy.go_away, proxy.restore
    else:
        path = make_url(budget_url).database
        with closing(sqlite3.connect(path, check_same_thread=False)) as other:
            yield budget_url, lambda: other.execute("BEGIN IMMEDIATE"), other.rollback


@pytest.fixture
async def rig(wire, mode, provider, outage):
    stores = [kind(outage[0], lock_timeout=0.2) for kind in (BudgetStore, AsyncBudgetStore)]
    rig = Rig(wire, mode, provider, *stores)
    rig.stores = stores
    yield rig
    await rig.close()
    for store in stores:
        await settled(store.close())


@both_modes
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
async def test_the_reply_is_delivered_and_its_figure_is_written_later(
    rig, provider, outage, mode, stream, budget_store, caplog
):
    _, go_away, come_back = outage
    provider.script(Reply(input_tokens=25, output_tokens=15))
    rig.connect(retries=2, transport=going_away(mode, go_away))
    assert await rig.ask(stream=stream) == " tok" * 15
    assert len(provider.served) == 1 and "could not settle" in caplog.text
    assert len(budget_store.holds(disposition="open")) == 1
    come_back()
    for store in rig.stores:
        await settled(store.close())
    (hold,) = budget_store.holds()
    assert (hold.disposition, dict(hold.realized)) == ("reconciled", figure(25, 15))


def going_away(mode, go_away):
    """A transport under metering, so that the outage starts between the hold and the charge."""

    class Blocking(httpx2.HTTPTransport):
        def handle_request(self, request):
            go_away()
            return super().handle_request(request)

    class Async(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            go_away()
            return await super().handle_async_request(request)

    return Blocking() if mode == "blocking" else Async()


@both_modes
async def test_nothing_is_sent_while_nothing_can_be_held(rig, provider, outage):
    _, go_away, come_back = outage
    rig.connect(retries=2)
    go_away()
    with pytest.raises((BusyError, StorageError, OutcomeUnknownError)):
        await rig.ask()
    come_back()
    assert provider.served == []
