"""pydantic-ai and LangChain, when they are given a metered client instead of `instrument()`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from budgetstore import BudgetExceededError
from budgetstore.llm import async_http_client, charging
from budgetstore.llm.loopback import Reply
from tests.llm.rig import every_wire, figure, on_sqlite
from tests.llm.sdks import MODEL, PRICES

pytestmark = on_sqlite
TEXT = Reply(input_tokens=25, output_tokens=15)
TOOL_CALL = Reply(input_tokens=25, output_tokens=15, calls_tool=True)


def make_agent(wire, url, http, **options):
    model, seller = {
        "chat": (OpenAIChatModel, OpenAIProvider),
        "responses": (OpenAIResponsesModel, OpenAIProvider),
        "messages": (AnthropicModel, AnthropicProvider),
        "gemini": (GoogleModel, GoogleProvider),
    }[wire]
    connected = seller(base_url=url, api_key="unused", http_client=http)
    return Agent(model(MODEL, provider=connected), **options)


def look_up(query: str) -> str:
    return "found"


@every_wire
@pytest.mark.parametrize("mode", ["async"])
async def test_a_pydantic_ai_agent_pays_for_each_step_until_it_is_refused(rig, provider, wire):
    agent = make_agent(wire, provider.url, rig.http, tools=[look_up])
    rig.budget.set_limits({"requests": 6})
    provider.script(TOOL_CALL, TEXT, TOOL_CALL, TEXT)
    provider.default = TOOL_CALL
    async with rig.charging():
        assert (await agent.run("Go.")).output == " tok" * 15
        async with agent.run_stream("Go.") as run:
            assert await run.get_output() == " tok" * 15
    with pytest.raises(BudgetExceededError):
        async with rig.charging():
            await agent.run("Go on for ever.")
    assert len(provider.served) == 6
    assert rig.charged() == figure(6 * 25, 6 * 15, requests=6)


def test_run_sync_is_paid_by_a_blocking_budget(provider, budget_store):
    budget = budget_store.create_budget("acme", limits={"requests": 1})
    http = async_http_client(prices=PRICES)
    agent = make_agent("chat", provider.url, http)

    def run_twice():
        with asyncio.Runner() as runner:
            runner.get_loop()  # run_sync uses this thread's loop
            with pytest.raises(BudgetExceededError), charging(budget):
                agent.run_sync("Go.")
                agent.run_sync("Go.")
            runner.run(http.aclose())

    with ThreadPoolExecutor() as pool:
        pool.submit(run_twice).result()
    assert (len(provider.served), budget.remaining("requests")) == (1, 0)


@pytest.mark.parametrize("wire", ["chat", "responses", "messages"])
async def test_langchain_pays_for_each_way_of_calling_until_it_is_refused(rig, provider, wire):
    provider.default = TEXT
    rig.budget.set_limits({"requests": 6})
    async with async_http_client(prices=PRICES) as async_client:
        options = {"model": MODEL, "base_url": provider.url, "api_key": "unused"}
        options |= {"http_client": rig.http, "http_async_client": async_client}
        if wire == "messages":
            chat = ChatAnthropic(**options)
        else:
            chat = ChatOpenAI(**options, use_responses_api=wire == "responses")
        with charging(rig.budget):
            texts = [
                chat.invoke("Go.").text,
                "".join(chunk.text for chunk in chat.stream("Go.")),
                *(reply.text for reply in chat.batch(["Go.", "In threads."])),
                (await chat.ainvoke("Go.")).text,
                "".join([chunk.text async for chunk in chat.astream("Go.")]),
            ]
        with pytest.raises(BudgetExceededError), charging(rig.budget):
            chat.invoke("Go.")
    assert texts == [" tok" * 15] * 6
    assert rig.charged() == figure(6 * 25, 6 * 15, requests=6)
