"""The connection under a metered request."""

import socket
import struct
from threading import Thread

import anyio
import httpx2
import pytest

from budgetstore.llm import async_http_client, charging, http_client
from tests.llm.asking import PATH, chat
from tests.llm.sdks import PRICES

pytestmark = pytest.mark.budgetstore_db("sqlite")


def test_a_request_that_could_not_be_written_costs_nothing(budget_store):
    def reset_while_the_body_arrives():
        connection, _ = listener.accept()
        connection.recv(100)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()

    with socket.create_server(("127.0.0.1", 0)) as listener, http_client(prices=PRICES) as client:
        Thread(target=reset_while_the_body_arrives).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{PATH}"
        with (
            pytest.raises(httpx2.TransportError),
            charging(budget_store.create_budget("a")) as bill,
        ):
            client.post(url, json=chat("word " * 4_000_000, max_tokens=100))
    assert bill.calls == []
    assert [hold.disposition for hold in budget_store.holds()] == ["reversed"]


@pytest.mark.parametrize("stage", ["headers", "body"])
def test_a_write_that_fails_during_the_reply_is_charged(budget_store, stage):
    """HTTP/2 writes acknowledgements while it reads, so httpcore can raise WriteError then."""

    def body():
        yield b"{"
        raise httpx2.WriteError("broken pipe")

    def answer(request):
        if stage == "body":
            return httpx2.Response(200, content=body())
        request.extensions["trace"]("http2.send_request_body.complete", {})
        raise httpx2.WriteError("broken pipe")

    with (
        http_client(prices=PRICES, transport=httpx2.MockTransport(answer)) as client,
        pytest.raises(httpx2.WriteError),
        charging(budget_store.create_budget("acme")) as bill,
    ):
        client.post(f"http://127.0.0.1{PATH}", json=chat(max_tokens=100))
    assert [call.output_tokens for call in bill.calls] == [100]


@pytest.mark.anyio
async def test_a_call_that_is_cancelled_before_it_has_a_connection_costs_nothing(
    budget_store, provider
):
    async with (
        async_http_client(prices=PRICES) as client,
        charging(budget_store.create_budget("acme")) as bill,
    ):
        with anyio.CancelScope() as scope:
            scope.cancel()  # taking the hold is shielded, so this is first noticed by the pool
            await client.post(provider.url + PATH, json=chat())
    assert (bill.calls, provider.served) == ([], [])
    assert [hold.disposition for hold in budget_store.holds()] == ["reversed"]


def test_the_callers_trace_still_runs(budget_store, provider):
    events = []
    tracing = {"trace": lambda event, _: events.append(event)}
    with http_client(prices=PRICES) as client, charging(budget_store.create_budget("acme")):
        client.post(provider.url + PATH, json=chat(), extensions=tracing)
    assert "http11.send_request_body.complete" in events


def test_a_silent_connection_is_probed(provider):
    with http_client() as client:
        connection = client.get(provider.url).extensions["network_stream"].get_extra_info("socket")
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 60
