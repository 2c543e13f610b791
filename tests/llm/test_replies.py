"""Each provider's way of saying what a reply cost, or that it cost nothing."""

import pytest

from budgetstore import usd
from budgetstore.llm import Price, UnmeteredError
from tests.llm.canned import (
    ANTHROPIC,
    GATEWAY,
    GEMINI,
    OPENAI,
    OPENROUTER,
    chat,
    chat_usage,
    gemini_usage,
    responses,
    usage,
)

pytestmark = pytest.mark.budgetstore_db("sqlite")
CHAT, RESPONSES = f"{GATEWAY}/chat/completions", f"{OPENAI}/responses"
XAI = "https://api.x.ai/v1/chat/completions"
HAIKU = "claude-haiku-4-5"
TEXT = {"choices": [{"delta": {"content": "Hello"}}]}
START = {"type": "message_start", "message": usage(1_000, 1, cache_read_input_tokens=500)}
ERROR = {"error": {"message": "Overloaded"}}


def tokens(call):
    assert not call.estimated
    return call.input_tokens, call.cached_tokens, call.output_tokens


@pytest.mark.parametrize(
    ("url", "model", "stated", "dollars"),
    [
        (OPENROUTER, "openai/gpt-4o", {"cost": 0.0123}, "0.0123"),
        (OPENROUTER, "openai/gpt-4o", {"cost": 0}, "0"),
        (
            OPENROUTER,
            "openai/gpt-4o",
            {"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}},
            "0.021",
        ),
        (
            "https://api.perplexity.ai/chat/completions",
            "sonar",
            {"cost": {"total_cost": 0.0061}},
            "0.0061",
        ),
        (XAI, "grok-4.3", {"cost_in_usd_ticks": 37_756_000}, "0.0037756"),
        *((CHAT, "gpt-4o", {"cost": odd}, "0.0035") for odd in (0, -1, "lots", 1e30, float("nan"))),
    ],
)
def test_a_cost_that_the_reply_states_is_charged(send, url, model, stated, dollars):
    assert send(url, chat(model), chat_usage(**stated)).call.cost == usd(dollars)
    assert send(url, chat(model, stream=True), [chat_usage(**stated)]).call.cost == usd(dollars)


def test_the_users_own_price_outranks_a_stated_cost(send):
    prices = {"openai/gpt-4o": Price(input=1, output=1)}
    call = send(OPENROUTER, chat("openai/gpt-4o"), chat_usage(cost=5), prices=prices).call
    assert call.cost == usd("0.0011")


@pytest.mark.parametrize("delta", [{}, {"role": "assistant", "content": ""}])
def test_usage_beside_an_empty_choice_is_final(send, delta):
    last = chat_usage() | {"choices": [{"delta": delta}]}
    assert tokens(send(CHAT, chat("gpt-4o", stream=True), [TEXT, last]).call) == (1_000, 0, 100)


def test_groq_reports_a_streams_usage_in_a_field_of_its_own(send):
    last = {"choices": [{"finish_reason": "stop"}], "x_groq": chat_usage()}
    assert tokens(send(CHAT, chat("gpt-4o", stream=True), [TEXT, last]).call) == (1_000, 0, 100)


@pytest.mark.parametrize(("read", "expected"), [(0, (1_500, 500, 9)), (2_000, (2_000, 0, 9))])
def test_zeros_in_a_last_event_do_not_erase_the_input(send, read, expected):
    last = {"type": "message_delta"} | usage(read, 9, cache_read_input_tokens=0)
    assert tokens(send(ANTHROPIC, chat(HAIKU, stream=True), [START, last]).call) == expected


@pytest.mark.parametrize(
    "names",
    [
        {"prompt_cache_hit_tokens": 600},
        {"num_cached_tokens": 600},
        {"cached_tokens": 600},
        {"prompt_cache_hit_tokens": 600, "prompt_tokens_details": {"cached_tokens": 600}},
    ],
)
def test_cached_tokens_are_read_once_under_any_name(send, names):
    assert tokens(send(CHAT, chat("gpt-4o"), chat_usage(**names)).call) == (1_000, 600, 100)


@pytest.mark.parametrize(("written", "total"), [(100, 1_160), (160, 1_160)])
def test_xais_reasoning_is_read_once(send, written, total):
    details = {"completion_tokens_details": {"reasoning_tokens": 60}, "total_tokens": total}
    call = send(XAI, chat("grok-4.3"), chat_usage(1_000, written, **details)).call
    assert (call.output_tokens, call.reasoning_tokens) == (160, 60)


FAILED = {"status": "failed", "usage": None} | ERROR
UNBILLED = {"stop_reason": "refusal", "stop_details": {"category": "cyber"}}
FREE = {
    "an error with a status of 200": (CHAT, chat("gpt-4o"), ERROR),
    "a failed response": (RESPONSES, responses("gpt-5"), FAILED),
    "a stream of an error": (CHAT, chat("gpt-4o", stream=True), [ERROR]),
    "an error after the start": (ANTHROPIC, chat(HAIKU, stream=True), [START, ERROR]),
    "a failed streamed response": (
        RESPONSES,
        responses("gpt-5", stream=True),
        [{"type": "response.failed", "response": FAILED}],
    ),
    "a refusal that Anthropic does not bill": (ANTHROPIC, chat(HAIKU), usage(9, 0) | UNBILLED),
    "a failed image": (f"{OPENAI}/images/generations", {"model": "gpt-image-1"}, ERROR),
}


@pytest.mark.parametrize(("url", "body", "reply"), FREE.values(), ids=FREE)
def test_a_failure_before_any_output_costs_nothing(send, url, body, reply):
    assert send(url, body, reply).call is None


def test_a_failure_after_some_output_is_charged(send):
    assert send(CHAT, chat("gpt-4o", stream=True), [TEXT, ERROR]).call.output_tokens > 0
    assert send(RESPONSES, responses("gpt-5"), FAILED | usage()).call.output_tokens == 100


def test_a_tools_schema_is_not_taken_for_an_error_or_a_cut(send):
    created = {"response": {"tools": [{"error": {"reason": "length"}}], "usage": None}}
    call = send(RESPONSES, responses("gpt-5", stream=True), [created]).call
    assert call.input_tokens > 0 and not call.cut


@pytest.mark.parametrize(("category", "dollars"), [("cyber", "0.0075"), ("bio", "0.0175")])
def test_a_model_that_declined_at_once_is_billed_by_the_category(send, category, dollars):
    block = {
        "type": "fallback",
        "from": {"model": "claude-fable-5"},
        "trigger": {"category": category},
    }
    steps = [
        {"type": "message", "model": "claude-fable-5"} | usage(1_000, 0)["usage"],
        {"type": "fallback_message", "model": "claude-opus-5"} | usage()["usage"],
    ]
    events = [
        START,
        {"content_block": block},
        {"type": "message_delta"} | usage(iterations=steps, cache_read_input_tokens=0),
    ]
    body = chat("claude-fable-5", fallbacks="default")
    whole = usage(iterations=steps) | {"content": [block]}
    assert send(ANTHROPIC, body, whole).call.cost == usd(dollars)
    assert send(ANTHROPIC, body | {"stream": True}, events).call.cost == usd(dollars)


def searched(action):
    return {"type": "web_search_call", "action": {"type": action}}


PAINTED = {"type": "image_generation_call", "quality": "high", "size": "1024x1024"}


@pytest.mark.parametrize(
    ("tool", "reply", "dollars"),
    [
        ("web_search", {"output": [*map(searched, ("search", "open_page", "search"))]}, "0.02"),
        ("file_search", {"output": [{"type": "file_search_call"}]}, "0.0025"),
        ("image_generation", {"output": [PAINTED]}, "0.1664"),
        ("image_generation", {"tool_usage": {"image_gen": usage(100, 272)["usage"]}}, "0.01138"),
    ],
)
def test_the_tools_that_openai_runs_are_charged(send, tool, reply, dollars):
    held, call, _ = send(RESPONSES, responses("gpt-5", tools=[{"type": tool}]), usage() | reply)
    assert held.cost >= call.cost == usd("0.00225") + usd(dollars)


@pytest.mark.parametrize(("model", "dollars"), [("2.5-pro", "0.035"), ("3.5-flash", "0.028")])
def test_geminis_grounding_is_charged(send, model, dollars):
    url, body = f"{GEMINI}/gemini-{model}:generateContent", {"tools": [{"googleSearch": {}}]}
    grounded = {"candidates": [{"groundingMetadata": {"webSearchQueries": ["a", "b", ""]}}]}
    plain = send(url, body, gemini_usage()).call
    assert send(url, body, gemini_usage() | grounded).call.cost == plain.cost + usd(dollars)
    assert send(url, body, [grounded, gemini_usage()]).call.cost == plain.cost + usd(dollars)


@pytest.mark.parametrize(
    ("url", "model", "prices", "cause"),
    [
        (CHAT, "mine", {"mine": Price(input=5)}, "no price for output"),
        (CHAT, "text-embedding-3-small", None, "no price for output"),
        ("https://api.cerebras.ai/v1/chat/completions", "qwen-3-coder-480b", None, "no price is"),
    ],
)
def test_a_price_that_is_missing_is_not_taken_for_zero(send, url, model, prices, cause):
    with pytest.raises(UnmeteredError, match=cause):
        send(url, chat(model), chat_usage(), prices=prices)


def test_a_model_is_free_if_its_price_says_so(send):
    assert send(CHAT, chat("m"), chat_usage(), prices={"m": Price(input=0)}).held.cost == 0
    assert send(OPENROUTER, chat("new/model:free"), chat_usage()).held.cost == 0


@pytest.mark.parametrize("count", [10**30, -5, "many", [1]])
def test_an_impossible_count_is_estimated(send, count):
    call = send(CHAT, chat("gpt-4o"), chat_usage(count)).call
    assert call.estimated and call.input_tokens < 100


# The counts are those of each model's own tokenizer.
CHINESE = "今天早上我们在会议室讨论了下个季度的预算、大家都同意先减少不必要的开支。" * 10
RUSSIAN = "Сегодня утром мы обсудили бюджет на следующий квартал и решили сократить расходы. " * 10
DIGITS = " ".join(str(n**5) for n in range(100, 150))
ENGLISH = (
    "This morning we went over the budget for the next quarter, and agreed to spend less. " * 10
)
COUNTED = {
    "gpt-5": (270, 171, 249, 181),
    "deepseek-chat": (180, 241, 249, 181),
    "SmolLM2-135M": (600, 622, 599, 181),
}


@pytest.mark.parametrize(("model", "counts"), COUNTED.items(), ids=COUNTED)
def test_a_cut_streams_text_is_estimated_within_a_third(send, model, counts):
    for text, count in zip((CHINESE, RUSSIAN, DIGITS, ENGLISH), counts, strict=True):
        body = chat(
            model, messages=[{"role": "user", "content": text}], stream=True, max_tokens=5_000
        )
        events = [{"choices": [{"delta": {"content": text}}]}]
        call = send(CHAT, body, events, prices={model: Price(input=1, output=1)}).call
        assert call.input_tokens == pytest.approx(count, rel=1 / 3)
        assert call.output_tokens == pytest.approx(count, rel=1 / 3)


@pytest.mark.parametrize("pieces", [1_000, 1_111, 1_222])
def test_a_long_stream_is_only_sampled_but_its_length_cut_and_usage_are_found(
    send, budget_store, pieces
):
    budget_store.budget("acme").set_limits({"output_tokens": 10_000})  # so that the cap is ours
    body = chat("gpt-4o", stream=True, max_tokens=None)
    text = [{"choices": [{"delta": {"content": " tok"}}]}] * pieces
    ending = [{"choices": [{"finish_reason": "length"}]}, *text[:200], chat_usage(), *text]
    assert send(CHAT, body, text * 2).call.output_tokens == pytest.approx(2 * pieces, rel=0.02)
    call = send(CHAT, body, text + ending).call
    assert (tokens(call), call.cut) == ((1_000, 0, 100), True)
