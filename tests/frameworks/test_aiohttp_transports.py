"""The SDKs' own aiohttp clients, which call any lost connection a failure to connect."""

import asyncio
import socket

import anthropic
import openai
import pytest

from budgetstore.llm import charging

pytestmark = [pytest.mark.budgetstore_db("sqlite"), pytest.mark.usefixtures("instrumented")]
every_sdk = pytest.mark.parametrize("sdk", [openai, anthropic])


async def bill_of_a_failed_call(sdk, port, budget):
    options = {"base_url": f"http://127.0.0.1:{port}", "api_key": "unused", "max_retries": 0}
    kind = openai.AsyncOpenAI if sdk is openai else anthropic.AsyncAnthropic
    async with kind(http_client=sdk.DefaultAioHttpClient(), **options) as client:
        api = client.chat.completions if sdk is openai else client.messages
        with pytest.raises(sdk.APIConnectionError):
            async with charging(budget) as bill:
                await api.create(model="claude-haiku-4-5", messages=[], max_tokens=100)
    return bill


@every_sdk
def test_a_request_that_arrived_and_got_no_reply_is_charged(sdk, budget):
    async def hang_up(reader, writer):
        await reader.readuntil(b"claude-haiku")
        writer.close()

    async def main():
        async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
            return await bill_of_a_failed_call(sdk, server.sockets[0].getsockname()[1], budget)

    [call] = asyncio.run(main()).calls
    assert (call.output_tokens, call.estimated) == (100, True)


@every_sdk
def test_a_refused_connection_costs_nothing(sdk, budget):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        assert asyncio.run(bill_of_a_failed_call(sdk, port, budget)).calls == []
