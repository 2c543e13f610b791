"""A hold is the worst case, so that the provider's bill stays under the cap."""

import json
from decimal import Decimal

import pytest
from genai_prices.types import ModelPrice, Tier, TieredPrices

from budgetstore import BudgetExceededError
from budgetstore.llm.loopback import Reply
from tests.llm.rig import CACHE_WRITE, INPUT, OUTPUT, every_wire, on_sqlite
from tests.llm.sdks import MODEL

pytestmark = on_sqlite
WINDOW = 2**20  # taken for a model whose context window is not listed
ENCODED = "QUJD" * 25_000


async def hold_for(rig, **options):
    await rig.ask(**options)
    return rig.store.events(kind="authorize")[-1].exposure


@every_wire
async def test_the_hold_covers_a_token_for_every_byte_and_the_whole_cap(rig, wire):
    held = await hold_for(rig, prompt="é" * 5_000, cap=300)
    assert 10_000 < held["input_tokens"] < 30_200  # Google's SDK sends each é as six bytes
    rate = CACHE_WRITE if wire in ("chat", "responses") else INPUT  # OpenAI caches unasked
    assert held["cost"] == held["input_tokens"] * rate + 300 * OUTPUT
    assert (held["tokens"], held["requests"]) == (held["input_tokens"] + 300, 1)


@pytest.mark.parametrize("wire", ["chat", "gemini"])
async def test_the_cap_is_held_for_every_choice(rig):
    assert (await hold_for(rig, cap=300, n=4))["output_tokens"] == 1_200


@pytest.mark.parametrize("wire", ["messages"])
@pytest.mark.parametrize(
    ("options", "input_rate", "output_rate"),
    [
        ({"cache_control": {"type": "ephemeral"}}, CACHE_WRITE, OUTPUT),
        ({"cache_control": {"type": "ephemeral", "ttl": "1h"}}, 2 * INPUT, OUTPUT),
        ({"speed": "fast"}, 2 * INPUT, 2 * OUTPUT),
    ],
)
async def test_the_hold_is_at_the_dearest_rate_asked_for(rig, options, input_rate, output_rate):
    held = await hold_for(rig, **options)
    assert held["cost"] == held["input_tokens"] * input_rate + 100 * output_rate


async def test_a_prompt_that_may_be_long_is_held_at_the_long_price_with_any_fee(rig):
    cliff = TieredPrices(Decimal(1), [Tier(1_000, Decimal(5))])
    price = ModelPrice(input_mtok=cliff, output_mtok=cliff, requests_kcount=Decimal(5))
    rig.connect(prices={MODEL: price})
    short, long = await hold_for(rig), await hold_for(rig, prompt="x" * 1_000)
    assert short["cost"] == short["tokens"] * 1_000 + 5_000_000
    assert long["cost"] == long["tokens"] * 5_000 + 5_000_000


@every_wire
async def test_tools_leave_room_for_the_providers_own_instructions(rig):
    assert (await hold_for(rig, tools=True))["input_tokens"] > 2_048


def inline(media_type):
    return {"source": {"type": "base64", "media_type": media_type, "data": ENCODED}}


@pytest.mark.parametrize(
    ("wire", "part", "tokens"),
    [
        ("chat", {"image_url": {"url": f"data:image/png;base64,{ENCODED}"}}, 16_384),
        ("chat", {"image_url": {"url": "https://example.com/a.png"}}, 16_384),
        ("chat", {"input_audio": {"format": "wav", "data": ENCODED}}, 100_000),
        ("chat", {"file": {"file_data": f"data:application/pdf;base64,{ENCODED}"}}, WINDOW),
        ("chat", {"file": {"file_id": "file-1"}}, WINDOW),
        ("chat", {"text": f"data:image/png;base64,{ENCODED}"}, 100_000),
        ("messages", inline("image/png"), 16_384),
        ("messages", inline("application/pdf"), WINDOW),
        ("messages", inline("text/plain"), 100_000),
        ("messages", {"type": "image", "source": {"type": "url", "url": "https://a.test"}}, 16_384),
        ("messages", {"type": "document", "source": {"url": "https://a.test"}}, WINDOW),
        ("messages", {"type": "tool_use", "input": {"url": "https://example.com"}}, 0),
        ("messages", {"type": "tool_use", "input": inline("image/png")}, 100_000),
        ("gemini", {"inline_data": {"mime_type": "image/png", "data": b"x" * 75_000}}, 16_384),
    ],
)
async def test_what_an_attachment_holds(rig, part, tokens):
    assert tokens <= (await hold_for(rig, prompt=[part]))["input_tokens"] < tokens + 300


@every_wire
async def test_shrink_lowers_the_cap_to_what_fits(rig, provider):
    provider.default = Reply(output_tokens=1_000)
    whole = await hold_for(rig, cap=500)
    left = whole["cost"] - 200 * OUTPUT - 1
    rig.budget.set_limits({"cost": rig.charged()["cost"] + left})
    assert await rig.ask(cap=500, shrink=True) == " tok" * 299


@pytest.mark.parametrize("wire", ["chat", "responses", "gemini"])
async def test_shrink_gives_a_cap_to_a_request_with_none_and_meets_every_limit(rig, provider):
    provider.default = Reply(output_tokens=1_000)
    rig.budget.set_limits({"cost": 10_000_000, "output_tokens": 40, "tokens": 900})
    assert await rig.ask(cap=None, shrink=True, stream=True) == " tok" * 40
    with pytest.raises(BudgetExceededError):
        await rig.ask(shrink=True)


@pytest.mark.parametrize(
    ("model", "given", "sent"),
    [
        ("gpt-5", {}, {"max_completion_tokens": 40}),
        ("gpt-4o", {"max_tokens": 500}, {"max_tokens": 40}),
        ("deepseek-chat", {}, {"max_tokens": 40}),
        ("house-model", {}, {"max_tokens": 40}),
    ],
)
async def test_shrink_uses_the_name_that_the_server_knows(rig, provider, model, given, sent):
    rig.budget.set_limits({"output_tokens": 40})
    await rig.ask(model=model, cap=None, shrink=True, **given)
    assert {k: v for k, v in provider.served[0].body.items() if k.startswith("max_")} == sent


@pytest.mark.parametrize(
    ("wire", "room", "options"),
    [
        ("responses", 15, {}),
        ("messages", 1_024, {"thinking": {"type": "enabled", "budget_tokens": 1_024}}),
    ],
)
async def test_shrink_refuses_rather_than_send_a_cap_that_is_not_allowed(rig, room, options):
    rig.budget.set_limits({"output_tokens": room})
    with pytest.raises(BudgetExceededError):
        await rig.ask(cap=2_000, shrink=True, **options)


async def test_a_10_mb_request_is_parsed_once(rig, provider, monkeypatch):
    parsed = []
    decode = json.JSONDecoder.decode
    monkeypatch.setattr(
        json.JSONDecoder,
        "decode",
        lambda self, text: parsed.append(len(text)) or decode(self, text),
    )
    rig.budget.set_limits({"output_tokens": 40})
    await rig.ask(prompt="word " * 2_000_000, stream=True, shrink=True)
    assert sum(size > 10**7 for size in parsed) == 2  # the other is the server's
