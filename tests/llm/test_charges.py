"""A call that ends well is charged what the provider reports."""

import json
import logging
from decimal import Decimal

import httpx2
import pytest
from genai_prices.types import ModelPrice, Tier, TieredPrices

from budgetstore import usd
from budgetstore.llm import charging
from budgetstore.llm.loopback import Reply
from tests.llm.asking import chat
from tests.llm.rig import both_modes, every_wire, figure, on_sqlite
from tests.llm.sdks import MODEL, PROMPT

pytestmark = on_sqlite
plain_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


@every_wire
@both_modes
async def test_plain_streamed_and_gzipped_replies_are_charged_their_usage(rig, provider):
    for gzip in (False, True):
        provider.default = Reply(input_tokens=25, output_tokens=15, gzip=gzip)
        assert await rig.ask() == await rig.ask(stream=True) == " tok" * 15
    assert rig.charged() == figure(4 * 25, 4 * 15, requests=4)
    assert rig.estimated() == [False] * 4


@every_wire
@plain_and_streamed
async def test_a_tool_call_is_output(rig, provider, stream):
    provider.script(Reply(input_tokens=300, output_tokens=12, calls_tool=True))
    async with rig.charging():
        reply = await rig.send(tools=True, stream=stream)
        assert any(
            "look_up" in each.model_dump_json() for each in ([*reply] if stream else [reply])
        )
    assert rig.charged() == figure(300, 12)


@every_wire
@plain_and_streamed
async def test_cached_tokens_are_charged_once_at_their_own_price(rig, provider, stream):
    provider.script(Reply(input_tokens=10_000, cached_tokens=8_000, output_tokens=500))
    await rig.ask(stream=stream, cap=500)
    assert rig.charged() == figure(10_000, 500, usd("0.0096"))


@every_wire
@plain_and_streamed
async def test_reasoning_is_part_of_the_output(rig, provider, stream):
    provider.script(Reply(input_tokens=1_000, output_tokens=2_000, reasoning_tokens=1_500))
    await rig.ask(stream=stream, cap=2_000)
    assert rig.charged() == figure(1_000, 2_000, usd("0.018"))


@every_wire
async def test_one_token_past_the_long_context_line_reprices_them_all(rig, provider):
    def cliff(below, above):
        return TieredPrices(Decimal(below), [Tier(200_000, Decimal(above))])

    rig.connect(prices={MODEL: ModelPrice(input_mtok=cliff(3, 6), output_mtok=cliff(15, 30))})
    provider.script(*(Reply(input_tokens=n, output_tokens=10) for n in (200_000, 200_001)))
    await rig.ask()
    assert rig.charged()["cost"] == usd("0.60015")
    await rig.ask()
    assert rig.charged()["cost"] == usd("0.60015") + usd("1.200306")


@pytest.mark.parametrize("wire", ["messages"])
@plain_and_streamed
async def test_a_cache_write_for_an_hour_costs_double(rig, provider, stream):
    written = {"cache_write_tokens": 1_000, "cache_write_1h_tokens": 2_000}
    provider.script(Reply(input_tokens=3_100, output_tokens=10, **written))
    await rig.ask(model="claude-haiku-4-5", stream=stream)
    assert rig.charged()["cost"] == 100 * 1_000 + 1_000 * 1_250 + 2_000 * 2_000 + 10 * 5_000


@pytest.mark.parametrize(
    ("wire", "asked", "served", "dollars"),
    [
        ("chat", {"model": "gpt-5"}, None, "0.00135"),
        ("chat", {"model": "gpt-5", "service_tier": "priority"}, None, "0.0027"),
        ("chat", {"model": "gpt-5", "service_tier": "priority"}, "default", "0.00135"),
        ("responses", {"model": "gpt-5"}, "priority", "0.0027"),
        ("responses", {"model": "gpt-5", "service_tier": "flex"}, None, "0.000675"),
        ("messages", {"speed": "fast"}, None, "0.00416"),
        ("gemini", {"service_tier": "priority"}, None, "0.00416"),
    ],
)
async def test_the_tier_that_served_sets_the_price(rig, provider, asked, served, dollars):
    provider.default = Reply(input_tokens=1_000, output_tokens=10, tier=served)
    await rig.ask(**asked)
    await rig.ask(stream=True, **asked)
    assert rig.charged()["cost"] == 2 * usd(dollars)


async def test_the_model_that_served_sets_the_price(rig, provider):
    replies = (Reply(input_tokens=1_000, output_tokens=0, model=m) for m in ("gpt-5", "unheard-of"))
    provider.script(*replies)
    await rig.ask(model="gpt-5-mini")
    await rig.ask(model="gpt-5-mini")
    assert rig.charged()["cost"] == usd("0.00125") + usd("0.00025")


@pytest.mark.parametrize("wire", ["chat", "gemini"])
@plain_and_streamed
async def test_every_choice_is_charged(rig, provider, stream):
    provider.script(Reply(input_tokens=25, output_tokens=10))
    await rig.ask(n=3, stream=stream)
    assert rig.charged() == figure(25, 30)


@pytest.mark.parametrize("wire", ["chat", "responses", "messages"])
async def test_the_sdks_stream_helpers_are_metered(rig, provider, wire):
    provider.script(Reply(input_tokens=25, output_tokens=15))
    rig.connect(strict=False)
    sdk, messages = rig.caller.sdk, [{"role": "user", "content": PROMPT}]
    if wire == "responses":
        helper = sdk.responses.stream(model=MODEL, input=PROMPT)
    else:
        resource = sdk.chat.completions if wire == "chat" else sdk.messages
        helper = resource.stream(model=MODEL, messages=messages, max_tokens=100)
    with charging(rig.budget), helper as stream:
        stream.until_done()
    assert (rig.charged(), rig.estimated()) == (figure(25, 15), [False])


async def test_an_embedding_token_costs_twenty(rig, provider):
    provider.script(Reply(input_tokens=1))
    async with rig.charging():
        rig.connect(strict=False)  # its types do not allow for the base64 that it asks for
        reply = rig.caller.sdk.embeddings.create(model="text-embedding-3-small", input="a")
    assert reply.data[0].embedding == [0.5, 0.25]
    assert rig.charged() == figure(1, 0, 20)


@every_wire
@plain_and_streamed
async def test_a_reply_with_no_usage_is_charged_an_estimate(rig, provider, stream):
    rig.connect(strict=False)
    provider.script(Reply(output_tokens=40, reports_usage=False))
    await rig.ask(stream=stream, prompt="word" * 1_000)
    charged = rig.charged()
    assert 1_000 <= charged["input_tokens"] < 1_050
    # A stream shows each of its tokens. A whole reply shows only their 120 letters.
    assert charged == figure(charged["input_tokens"], 40 if stream else 30)
    assert rig.estimated() == [True]


def canned(rig, reply):
    rig.connect(
        strict=False, transport=httpx2.MockTransport(lambda _: httpx2.Response(200, **reply))
    )


@pytest.mark.parametrize(
    "reply",
    [
        {"content": b"<html>"},
        {"json": [1]},
        {"json": {"usage": "lots"}},
        {"json": {"usage": {"prompt_tokens": -1, "completion_tokens": 1}}},
        {"json": {"usage": {"prompt_tokens": 0, "completion_tokens": 0}}},
    ],
)
async def test_usage_that_makes_no_sense_is_estimated(rig, reply):
    canned(rig, reply)
    async with rig.charging():
        rig.http.post(f"{rig.provider.url}/chat/completions", json=chat("Say it again"))
    assert (rig.charged(), rig.estimated()) == (figure(7, 0), [True])


@pytest.mark.parametrize(
    ("wire", "model", "reply", "expected"),
    [
        pytest.param(
            "chat",
            MODEL,
            {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}},
            figure(10, 105),
            id="thinking that is only in the total",
        ),
        pytest.param(
            "chat",
            MODEL,
            {
                "usage": {
                    "prompt_tokens": 10,
                    "prompt_tokens_details": {"cached_tokens": 50},
                    "completion_tokens": 5,
                }
            },
            figure(10, 5),
            id="parts that pass their total",
        ),
        pytest.param(
            "messages",
            MODEL,
            {
                "usage": {
                    "input_tokens": 10,
                    "output_tokens": 5,
                    "iterations": [
                        {"type": "compaction", "input_tokens": 900, "output_tokens": 70},
                        {"type": "message", "input_tokens": 10, "output_tokens": 5},
                    ],
                }
            },
            figure(910, 75),
            id="a compaction",
        ),
        pytest.param(
            "responses",
            "gpt-5",
            {
                "usage": {"input_tokens": 8, "output_tokens": 1},
                "tool_usage": {"web_search": {"num_requests": 2}},
            },
            figure(8, 1, usd("0.02002")),
            id="web searches",
        ),
    ],
)
async def test_work_outside_the_usual_counts_is_charged(rig, model, reply, expected):
    canned(rig, {"json": reply})
    async with rig.charging():
        await rig.send(model=model)
    assert rig.charged() == expected


async def test_a_sellers_own_way_of_counting_is_used(rig, provider):
    usage = {"prompt_tokens": 10, "completion_tokens": 5}
    reply = {"usage": usage | {"completion_tokens_details": {"reasoning_tokens": 100}}}
    answers = httpx2.MockTransport(lambda _: httpx2.Response(200, json=reply))
    rig.connect(strict=False, provider="x-ai", transport=answers)
    async with rig.charging():
        await rig.send()
    assert rig.charged() == figure(10, 105)


@both_modes
async def test_a_call_is_tagged_and_also_charged_elsewhere(rig, budget_store):
    project = budget_store.create_budget("project")
    async with rig.charging(tags={"feature": "chat"}, also=iter(["project"])):
        await rig.send(model="claude-haiku-4-5")
        await rig.send(model="gpt-5")
    assert [dict(hold.tags) for hold in budget_store.holds()] == [
        {"feature": "chat", "model": "claude-haiku-4-5", "provider": "anthropic"},
        {"feature": "chat", "model": "gpt-5", "provider": "openai"},
    ]
    assert project.snapshot().resources["cost"].consumed == rig.charged()["cost"]


async def test_the_innermost_block_pays(rig, budget_store):
    other = budget_store.create_budget("other")
    async with rig.charging():
        with charging(other):
            await rig.send()
        await rig.send()
    assert [hold.budget for hold in budget_store.holds()] == ["other", "acme"]


@every_wire
async def test_no_prompt_answer_or_key_is_stored_or_logged(rig, provider, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, logger="budgetstore")
    await rig.ask()
    await rig.ask(stream=True)
    rig.store.export_to(tmp_path / "export")
    kept = (tmp_path / "export").read_text() + caplog.text
    assert MODEL in kept and PROMPT in json.dumps(provider.served[0].body)
    assert not any(secret in kept for secret in (PROMPT, " tok tok", "secret-key"))
