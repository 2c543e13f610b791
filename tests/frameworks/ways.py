"""Each way to make one model call in each framework, as its users write it, with no client passed.

A way takes the provider's address and returns the answer's text. `WAYS` has them by name.
"""

import asyncio
import inspect
import json
import os
from dataclasses import replace
from functools import cache, partial

import agents
import anthropic
import dspy
import instructor
import litellm
import openai
import pydantic
import pydantic_ai
from google import genai
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.llms.openai import OpenAI as LlamaOpenAI
from llama_index.llms.openai import OpenAIResponses
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from budgetstore.llm import Price

GPT, CODEX, CLAUDE, GEMINI = "gpt-4o-mini", "gpt-5-codex", "claude-haiku-4-5", "gemini-2.5-flash"
PRICES = dict.fromkeys([GPT, CODEX, CLAUDE, GEMINI], Price(input=2, output=8))
KEY, PROMPT = "unused", "Go."
MESSAGES = [{"role": "user", "content": PROMPT}]
CLAUDE_REQUEST = {"model": CLAUDE, "messages": MESSAGES, "max_tokens": 1_000}
WAYS = {}

litellm.telemetry = False
litellm.REPEATED_STREAMING_CHUNK_LIMIT = 10_000  # the loopback provider repeats one word
litellm.disable_hf_tokenizer_download = litellm.suppress_debug_info = True


def way(framework, **variants):
    """Register a function, once for each variant. A variant's value is its last argument."""

    def register(function):
        name = f"{framework}-{function.__name__.removeprefix(f'{framework}_')}"
        if not variants:
            WAYS[name] = function
        for variant, value in variants.items():
            WAYS[f"{name}-{variant}"] = lambda url, value=value: function(url, value)
        return function

    return register


def prepare(provider, name):
    provider.default = replace(provider.default, calls_tool=name.startswith("instructor"))


def finish(result):
    return _loop(os.getpid()).run_until_complete(result) if inspect.isawaitable(result) else result


@cache
def _loop(process):
    """Frameworks keep their async clients, which work only in the loop that first used them."""
    asyncio.set_event_loop(loop := asyncio.new_event_loop())  # a `run_sync` uses this one
    return loop


def call(name, url):
    _loop(os.getpid())
    return finish(WAYS[name](url))


def _delta(chunk):
    return "".join(choice.delta.content or "" for choice in chunk.choices)


# The providers' SDKs


@way("openai")
def openai_chat(url):
    chat = openai.OpenAI(base_url=url, api_key=KEY).chat
    return chat.completions.create(model=GPT, messages=MESSAGES).choices[0].message.content


@way("openai")
def openai_stream(url):
    chat = openai.OpenAI(base_url=url, api_key=KEY).chat
    return "".join(map(_delta, chat.completions.create(model=GPT, messages=MESSAGES, stream=True)))


@way("openai", httpx=lambda: None, aiohttp=openai.DefaultAioHttpClient)
async def openai_async(url, http):
    async with openai.AsyncOpenAI(base_url=url, api_key=KEY, http_client=http()) as client:
        return (await client.responses.create(model=GPT, input=PROMPT)).output_text


@way("openai")
async def openai_async_stream(url):
    client = openai.AsyncOpenAI(base_url=url, api_key=KEY)
    async with client, client.responses.stream(model=GPT, input=PROMPT) as stream:
        return (await stream.get_final_response()).output_text


@way("anthropic")
def anthropic_create(url):
    client = anthropic.Anthropic(base_url=url, api_key=KEY)
    return client.messages.create(**CLAUDE_REQUEST).content[0].text


@way("anthropic")
def anthropic_stream(url):
    with anthropic.Anthropic(base_url=url, api_key=KEY).messages.stream(**CLAUDE_REQUEST) as stream:
        return stream.get_final_text()


@way("anthropic")
async def anthropic_async(url):
    async with anthropic.AsyncAnthropic(base_url=url, api_key=KEY) as client:
        return (await client.messages.create(**CLAUDE_REQUEST)).content[0].text


@way("anthropic")
async def anthropic_async_stream(url):
    client = anthropic.AsyncAnthropic(base_url=url, api_key=KEY)
    async with client, client.messages.stream(**CLAUDE_REQUEST) as stream:
        return await stream.get_final_text()


def genai_client(url, **options):
    return genai.Client(api_key=KEY, http_options={"base_url": url, **options})


@way("genai")
def genai_generate(url):
    with genai_client(url) as client:
        return client.models.generate_content(model=GEMINI, contents=PROMPT).text


@way("genai")
def genai_stream(url):
    with genai_client(url) as client:
        stream = client.models.generate_content_stream(model=GEMINI, contents=PROMPT)
        return "".join(chunk.text or "" for chunk in stream)


@way("genai")
async def genai_async(url):
    async with genai_client(url).aio as client:
        return (await client.models.generate_content(model=GEMINI, contents=PROMPT)).text


@way("genai")
async def genai_async_stream(url):
    async with genai_client(url).aio as client:
        stream = await client.models.generate_content_stream(model=GEMINI, contents=PROMPT)
        return "".join([chunk.text or "" async for chunk in stream])


# The OpenAI Agents SDK


def _agents_run(url):
    provider = agents.OpenAIProvider(base_url=url, api_key=KEY)
    config = agents.RunConfig(model_provider=provider, tracing_disabled=True)
    return {"starting_agent": agents.Agent("a", model=GPT), "input": PROMPT, "run_config": config}


@way("agents")
async def agents_run(url):
    return (await agents.Runner.run(**_agents_run(url))).final_output


@way("agents")
def agents_run_sync(url):
    return agents.Runner.run_sync(**_agents_run(url)).final_output


@way("agents")
async def agents_run_streamed(url):
    run = agents.Runner.run_streamed(**_agents_run(url))
    async for _ in run.stream_events():
        pass
    return run.final_output


# LangChain

CHATS = {
    "openai": partial(ChatOpenAI, model=GPT, api_key=KEY),
    "anthropic": partial(ChatAnthropic, model=CLAUDE, api_key=KEY, max_tokens=1_000),
}


@way("langchain", **CHATS)
def langchain_invoke(url, chat):
    return chat(base_url=url).invoke(PROMPT).text


@way("langchain", **CHATS)
async def langchain_ainvoke(url, chat):
    return (await chat(base_url=url).ainvoke(PROMPT)).text


@way("langchain", **CHATS)
def langchain_stream(url, chat):
    return "".join(chunk.text for chunk in chat(base_url=url).stream(PROMPT))


@way("langchain", **CHATS)
async def langchain_astream(url, chat):
    return "".join([chunk.text async for chunk in chat(base_url=url).astream(PROMPT)])


# LlamaIndex

LLMS = {
    "openai": lambda url: LlamaOpenAI(model=GPT, api_base=url, api_key=KEY),
    "responses": lambda url: OpenAIResponses(model=GPT, api_base=url, api_key=KEY),
}


@way("llamaindex", **LLMS)
def llamaindex_complete(url, llm):
    return llm(url).complete(PROMPT).text


@way("llamaindex", **LLMS)
async def llamaindex_acomplete(url, llm):
    return (await llm(url).acomplete(PROMPT)).text


@way("llamaindex", **LLMS)
def llamaindex_stream(url, llm):
    return "".join(chunk.delta or "" for chunk in llm(url).stream_complete(PROMPT))


@way("llamaindex")
def llamaindex_chat_engine(url):
    """The engine reads the stream in a thread of its own."""
    engine = SimpleChatEngine.from_defaults(llm=LLMS["openai"](url))
    return "".join(engine.stream_chat(PROMPT).response_gen)


# pydantic-ai


def _pydantic_agent(model, name, provider, url):
    settings = {"max_tokens": 1_000} if name == CLAUDE else None
    connected = provider(base_url=url, api_key=KEY)
    return pydantic_ai.Agent(model(name, provider=connected), model_settings=settings)


AGENTS = {
    "openai": partial(_pydantic_agent, OpenAIResponsesModel, GPT, OpenAIProvider),
    "anthropic": partial(_pydantic_agent, AnthropicModel, CLAUDE, AnthropicProvider),
    "google": partial(_pydantic_agent, GoogleModel, GEMINI, GoogleProvider),
}


@way("pydantic_ai", **AGENTS)
def pydantic_ai_run_sync(url, agent):
    return agent(url).run_sync(PROMPT).output


@way("pydantic_ai", **AGENTS)
async def pydantic_ai_run_stream(url, agent):
    async with agent(url).run_stream(PROMPT) as run:
        return await run.get_output()


# instructor

LookUp = pydantic.create_model("look_up", query=str)  # the tool that the loopback provider calls


@way("instructor")
def instructor_create(url):
    client = instructor.from_openai(openai.OpenAI(base_url=url, api_key=KEY))
    return client.create(model=GPT, messages=MESSAGES, response_model=LookUp).query


@way("instructor")
async def instructor_async(url):
    client = instructor.from_anthropic(anthropic.AsyncAnthropic(base_url=url, api_key=KEY))
    return (await client.create(**CLAUDE_REQUEST, response_model=LookUp)).query


@way("instructor")
def instructor_partial(url):
    client = instructor.from_openai(openai.OpenAI(base_url=url, api_key=KEY))
    return [*client.create_partial(model=GPT, messages=MESSAGES, response_model=LookUp)][-1].query


@way("instructor")
def instructor_litellm(url):
    client = instructor.from_litellm(litellm.completion)
    return client.create(**litellm_request(url, GPT), response_model=LookUp).query


# litellm

ROUTES = {"gpt": GPT, "codex": CODEX, "claude": f"anthropic/{CLAUDE}", "gemini": f"gemini/{GEMINI}"}


def litellm_request(url, model):
    cap = {"max_tokens": 1_000} if CLAUDE in model else {}
    return {"model": model, "messages": MESSAGES, "api_base": url, "api_key": KEY, **cap}


@way("litellm", **ROUTES)
def litellm_completion(url, model):
    return litellm.completion(**litellm_request(url, model)).choices[0].message.content


@way("litellm", **ROUTES)
async def litellm_acompletion(url, model):
    return (await litellm.acompletion(**litellm_request(url, model))).choices[0].message.content


@way("litellm", **ROUTES)
def litellm_stream(url, model):
    return "".join(map(_delta, litellm.completion(**litellm_request(url, model), stream=True)))


@way("litellm", **ROUTES)
async def litellm_async_stream(url, model):
    stream = await litellm.acompletion(**litellm_request(url, model), stream=True)
    return "".join([_delta(chunk) async for chunk in stream])


@way("litellm")
def litellm_responses(url):
    return litellm.responses(model=CODEX, input=PROMPT, api_base=url, api_key=KEY).output_text


@way("litellm")
async def litellm_router(url):
    deployment = {"model": GPT, "api_base": url, "api_key": KEY}
    router = litellm.Router([{"model_name": "chat", "litellm_params": deployment}])
    return (await router.acompletion("chat", MESSAGES)).choices[0].message.content


@way("litellm")
async def litellm_rust_messages(url):
    reply = await litellm.anthropic.messages.acreate(**litellm_request(url, ROUTES["claude"]))
    return reply["content"][0]["text"]


@way("litellm")
async def litellm_rust_messages_stream(url):
    request = litellm_request(url, ROUTES["claude"])
    stream = await litellm.anthropic.messages.acreate(**request, stream=True)
    lines = b"".join([chunk async for chunk in stream]).splitlines()
    events = [json.loads(line[5:]) for line in lines if line.startswith(b"data:")]
    return "".join(event.get("delta", {}).get("text", "") for event in events)


# DSPy


def dspy_lm(url, model=f"openai/{GPT}", engine="lm15", **options):
    cap = {"max_tokens": 1_000} if CLAUDE in model else {}
    url += "/v1" * (engine == "lm15")
    return dspy.LM(
        model, api_base=url, api_key=KEY, engine=engine, **{"cache": False} | cap | options
    )


LMS = {
    "openai": dspy_lm,
    "anthropic": partial(dspy_lm, model=ROUTES["claude"]),
    "gemini": partial(dspy_lm, model=ROUTES["gemini"]),
    "litellm": partial(dspy_lm, engine="litellm"),
}


@way("dspy", **LMS)
def dspy_call(url, lm):
    return lm(url)(PROMPT)[0]


@way("dspy", **LMS)
async def dspy_acall(url, lm):
    return (await lm(url).acall(PROMPT))[0]


class Ask(dspy.Module):
    def __init__(self, lm):
        self.lm = lm

    def forward(self, prompt):
        return dspy.Prediction(answer=self.lm(prompt)[0])

    async def aforward(self, prompt):
        return dspy.Prediction(answer=(await self.lm.acall(prompt))[0])


@way("dspy", **LMS)
def dspy_streamify(url, lm):
    """DSPy runs the program in a worker thread of an event loop in the background."""
    return [*dspy.streamify(Ask(lm(url)), async_streaming=False)(prompt=PROMPT)][-1].answer


@way("dspy", **LMS)
async def dspy_async_streamify(url, lm):
    program = dspy.streamify(Ask(lm(url)), is_async_program=True)
    return [each async for each in program(prompt=PROMPT)][-1].answer
