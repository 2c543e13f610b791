"""A hold covers what a provider adds to a request, and the dearest way that it can be served."""

import pytest

from budgetstore import usd
from budgetstore.llm import UnmeteredError
from tests.llm.canned import (
    ANTHROPIC,
    GEMINI,
    OPENAI,
    OPENROUTER,
    VERTEX,
    chat,
    chat_usage,
    gemini_usage,
    responses,
    usage,
)

pytestmark = pytest.mark.budgetstore_db("sqlite")
RESPONSES, CHAT = f"{OPENAI}/responses", f"{OPENAI}/chat/completions"
XAI = "https://api.x.ai/v1/chat/completions"
OPUS, LONG = "claude-opus-5", [{"role": "user", "content": "x" * 1_000}]
CONTENTS = {"contents": [{"parts": [{"text": "x" * 1_000}]}]}
CAPPED = CONTENTS | {"generationConfig": {"maxOutputTokens": 100}}
PDF = {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0x"}
CITED = {"type": "document", "source": {"type": "text"}, "citations": {"enabled": True}}
IMAGE = {"type": "image_url", "image_url": {"url": "https://files.test/a.png"}}


def saying(model, part):
    return chat(model, messages=[{"role": "user", "content": [part]}])


def step(kind, model, read, written):
    return {"type": kind, "model": model, "input_tokens": read, "output_tokens": written}


ADDED = {
    "browser toolset": (
        ANTHROPIC,
        chat(OPUS, tools=[{"type": "browser_toolset_20260801"}]),
        usage(6_610),
    ),
    "computer toolset": (
        ANTHROPIC,
        chat(OPUS, tools=[{"type": "computer_toolset_20260801"}]),
        usage(4_520),
    ),
    "citations": (ANTHROPIC, saying(OPUS, CITED), usage(700)),
    "a small PDF of many pages": (
        ANTHROPIC,
        saying(OPUS, {"type": "document", "source": PDF}),
        usage(900_000),
    ),
    "a thread": (ANTHROPIC, chat(OPUS, thread={"previous_message_id": "msg_1"}), usage(900_000)),
    "compaction": (
        ANTHROPIC,
        chat(OPUS, messages=LONG, context_management={"edits": [{"type": "compact_20260112"}]}),
        usage(iterations=[step("compaction", None, 1_000, 100)]),
    ),
    "an advisor": (
        ANTHROPIC,
        chat("claude-haiku-4-5", tools=[{"type": "advisor_20260301", "model": "claude-fable-5"}]),
        usage(iterations=[step("advisor_message", "claude-fable-5", 90_000, 5_000)]),
    ),
    "web search": (
        ANTHROPIC,
        chat(OPUS, tools=[{"type": "web_search_20250305", "max_uses": 30}]),
        usage(90_000, server_tool_use={"web_search_requests": 30}),
    ),
    "pro mode": (RESPONSES, responses("gpt-5.6-sol", reasoning={"mode": "pro"}), usage(1_549)),
    "an item by id": (
        RESPONSES,
        responses("gpt-5", input=[{"type": "item_reference", "id": "a"}]),
        usage(270_000),
    ),
    "reasoning by id": (
        RESPONSES,
        responses("gpt-5", input=[{"type": "reasoning", "id": "a"}]),
        usage(90_000),
    ),
    "a chained response": (
        RESPONSES,
        responses("gpt-4.1", previous_response_id="a"),
        usage(1_047_000),
    ),
    "a file by id": (CHAT, saying("gpt-4o", {"file": {"file_id": "a"}}), chat_usage(120_000)),
    "gpt-4o-mini's image": (CHAT, saying("gpt-4o-mini", IMAGE), chat_usage(48_169)),
    "an image at full size": (CHAT, saying("gpt-6-sol", IMAGE), chat_usage(36_000)),
    "a rejected prediction": (
        CHAT,
        chat("gpt-4o", prediction={"content": "x" * 900}),
        chat_usage(10, 1_000),
    ),
    "xAI's own prompt": (XAI, chat("grok-4-fast-non-reasoning"), chat_usage(700)),
    "xAI's reasoning": (XAI, chat("grok-4.3"), chat_usage(200, total_tokens=90_000)),
    "Gemini's cache": (
        f"{GEMINI}/gemini-2.5-flash:generateContent",
        CAPPED | {"cachedContent": "cachedContents/a"},
        gemini_usage(1_048_000),
    ),
    "a dearer host": (OPENROUTER, chat("openai/gpt-oss-120b"), chat_usage(70, cost=0.00009)),
}


@pytest.mark.parametrize(("url", "body", "reply"), ADDED.values(), ids=ADDED)
def test_what_the_provider_adds_is_held_for(send, url, body, reply):
    held, call, _ = send(url, body, reply)
    assert not call.estimated
    assert call.cost <= held.cost
    assert call.input_tokens <= held.input_tokens and call.output_tokens <= held.output_tokens


def test_an_ordinary_image_or_encrypted_reasoning_does_not_hold_the_context_window(send):
    image = {"type": "image", "source": {"type": "file", "file_id": "a"}}
    reasoning = {"type": "reasoning", "id": "a", "encrypted_content": "abc"}
    assert send(ANTHROPIC, saying(OPUS, image), usage()).held.cost < usd("0.10")
    assert send(RESPONSES, responses("gpt-5", input=[reasoning]), usage()).held.input_tokens < 500


FALLBACK = [
    step("message", "claude-sonnet-5", 1_000, 100),
    step("fallback_message", OPUS, 1_000, 100),
]
WRITTEN = {"cache_write_tokens": 1_000}
SPLIT = WRITTEN | {"cache_write_tokens_details": {"ttl_12h_tokens": 400, "ttl_30m_tokens": 600}}
TWELVE_HOURS = responses("gpt-6.2-sol", input=LONG, prompt_cache_options={"ttl": "12h"})
DEARER = {
    "inference in the US": (
        ANTHROPIC,
        chat(OPUS, messages=LONG, inference_geo="us"),
        usage(inference_geo="us"),
        "0.00825",
    ),
    "a workspace's default region": (
        ANTHROPIC,
        chat(OPUS),
        usage(70, inference_geo="us"),
        "0.003135",
    ),
    "a project's default tier": (
        CHAT,
        chat("gpt-5", messages=LONG),
        chat_usage() | {"service_tier": "priority"},
        "0.0045",
    ),
    "a regional address": (
        "https://eu.api.openai.com/v1/responses",
        responses("gpt-5.4", input=LONG),
        usage(),
        "0.0044",
    ),
    "12-hour cache writes": (RESPONSES, TWELVE_HOURS, usage(input_tokens_details=WRITTEN), "0.005"),
    "writes for both lifetimes": (
        RESPONSES,
        TWELVE_HOURS,
        usage(input_tokens_details=SPLIT),
        "0.0041",
    ),
    "a fallback model": (
        ANTHROPIC,
        chat("claude-sonnet-5", messages=LONG, fallbacks=[{"model": OPUS}]),
        usage(iterations=FALLBACK),
        "0.0105",
    ),
    "the default fallback": (
        ANTHROPIC,
        chat("claude-sonnet-5", messages=LONG, fallbacks="default"),
        usage(iterations=FALLBACK),
        "0.0105",
    ),
    "OpenRouter's other models": (
        OPENROUTER,
        chat("openai/gpt-4o-mini", messages=LONG, models=["openai/gpt-4o"]),
        chat_usage() | {"model": "openai/gpt-4o"},
        "0.0035",
    ),
    "a deployment that is not the body's model": (
        "https://a.openai.azure.com/openai/deployments/gpt-4o/chat/completions",
        chat("gpt-4o-mini", messages=LONG),
        chat_usage() | {"model": "gpt-4o-2024-08-06"},
        "0.0035",
    ),
}


@pytest.mark.parametrize(("url", "body", "reply", "dollars"), DEARER.values(), ids=DEARER)
def test_the_dearest_way_is_held_for_and_charged(send, url, body, reply, dollars):
    held, call, _ = send(url, body, reply)
    assert held.cost >= call.cost == usd(dollars)


@pytest.mark.parametrize(
    ("traffic", "dollars"), [("ON_DEMAND_PRIORITY", "0.00099"), ("ON_DEMAND", "0.00055")]
)
def test_vertexs_priority_header_is_held_for_and_charged_if_it_served(send, traffic, dollars):
    held, call, _ = send(
        f"{VERTEX}/google/models/gemini-2.5-flash:generateContent",
        CAPPED,
        gemini_usage(trafficType=traffic),
        headers={"X-Vertex-AI-LLM-Shared-Request-Type": "priority"},
    )
    assert held.cost >= usd("0.00099") and call.cost == usd(dollars)


def test_a_deployment_is_held_high_until_a_reply_has_named_its_model(send):
    url = "https://b.openai.azure.com/openai/deployments/prod/chat/completions"
    reply = chat_usage() | {"model": "gpt-4.1-2025-04-14"}
    first, second = (send(url, chat("prod", messages=LONG), reply) for _ in range(2))
    assert first.call.cost == second.call.cost == usd("0.0028")
    assert first.held.cost > 5 * second.held.cost > 5 * usd("0.0028")


@pytest.mark.parametrize("name", ["assistant", "gpt-4o-mini"])
def test_a_deployments_response_is_charged_for_the_model_in_its_headers(send, name):
    url, served = "https://c.openai.azure.com/openai/v1/responses", "gpt-4.1-2025-04-14"
    body, reply = responses(name), usage() | {"model": name}
    call = send(url, body, reply, reply_headers={"x-ms-served-model": served}).call
    assert (call.cost, call.estimated) == (usd("0.0028"), False)


@pytest.mark.parametrize("name", ["model-router", "ProdRouter"])
def test_a_model_routers_cheap_answer_does_not_lower_its_next_hold(send, name):
    url = f"https://b.openai.azure.com/openai/deployments/{name}/chat/completions"
    body = chat(name, messages=LONG)
    send(url, body, chat_usage() | {"model": "gpt-5-nano"})
    held, call, _ = send(url, body, chat_usage() | {"model": "gpt-5"})
    assert held.cost >= call.cost == usd("0.00225")


def test_a_deployment_whose_model_has_no_price_is_estimated_once_and_then_refused(send):
    url = "https://b.openai.azure.com/openai/deployments/other/chat/completions"
    reply = chat_usage() | {"model": "unheard-of"}
    assert send(url, chat("other"), reply).call.estimated
    with pytest.raises(UnmeteredError, match="'other'"):
        send(url, chat("other"), reply)


def test_a_model_that_may_answer_instead_needs_a_price(send):
    with pytest.raises(UnmeteredError, match="unheard/of"):
        send(OPENROUTER, chat("openai/gpt-4o", models=["unheard/of"]), chat_usage())


@pytest.mark.parametrize(
    ("model", "most"),
    [("gpt-4o", 16_384), ("gpt-5", 128_000), ("gpt-5-pro", 272_000), ("gemini-2.5-pro", 65_536)],
)
def test_a_request_with_no_cap_holds_the_most_that_its_model_can_write(send, model, most):
    body = chat(model, max_tokens=None)
    assert send("https://gateway.test/chat/completions", body, {}).held.output_tokens == most


def test_a_background_stream_that_is_left_is_charged_its_hold(send):
    body = responses("gpt-5", background=True, stream=True)
    whole = send(RESPONSES, body, [{"response": usage(10, 20) | {"status": "completed"}}])
    left = send(RESPONSES, body, [{"response": {"status": "queued", "usage": None}}])
    assert (whole.call.output_tokens, left.call.cost) == (20, left.held.cost)
