"""The names and endpoints under which clouds and gateways sell models, and images and audio."""

import base64
import io
import json
import struct
import wave
import zlib

import pytest

from budgetstore import usd
from budgetstore.llm import Price, UnmeteredError
from tests.llm.canned import (
    GATEWAY,
    GEMINI,
    HI,
    OPENAI,
    OPENROUTER,
    VERTEX,
    chat,
    chat_usage,
    gemini_usage,
    usage,
)

pytestmark = pytest.mark.budgetstore_db("sqlite")
BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com/model"
HAIKU = "anthropic.claude-haiku-4-5-20251001-v1:0"
CLAUDE = {"anthropic_version": "any", "messages": HI, "max_tokens": 100}
CONVERSED = {"usage": {"inputTokens": 1_000, "outputTokens": 100}}


@pytest.mark.parametrize(
    ("name", "dollars"),
    [
        ("openai/gpt-4o", "0.0035"),
        ("openai/gpt-4o:nitro", "0.0035"),
        ("models/gemini-2.5-flash", "0.00055"),
        ("gemini/gemini-2.5-flash", "0.00055"),
        ("anthropic/claude-haiku-4.5", "0.0015"),
        ("claude-haiku-4-5@20251001", "0.0015"),
        (HAIKU, "0.00165"),
        (f"bedrock/global.{HAIKU}", "0.0015"),
        ("ft:gpt-4.1-2025-04-14:acme:claude:a1", "0.0042"),
        ("ft:gpt-4.1-mini-2025-04-14:acme::a1", "0.00112"),
        ("ft:gpt-4o-mini-2024-07-18:acme::a1", "0.00042"),
    ],
)
def test_a_model_is_found_under_the_names_that_gateways_use(send, name, dollars):
    assert send(f"{GATEWAY}/chat/completions", chat(name), chat_usage()).call.cost == usd(dollars)


@pytest.mark.parametrize("name", ["ft:gpt-5:acme::a1", "meta-llama/Llama-3.3-70B-Instruct"])
def test_no_price_is_guessed_for_a_tuned_model_or_an_unknown_host_of_an_open_one(send, name):
    with pytest.raises(UnmeteredError, match="no price"):
        send(f"{GATEWAY}/chat/completions", chat(name), chat_usage())


METERED = {
    "OpenRouter's routing": (OPENROUTER, chat("openai/gpt-4o:nitro"), chat_usage(), "0.0035"),
    "Azure with no model": (
        "https://c.openai.azure.com/openai/deployments/gpt-4o/chat/completions",
        {"messages": HI},
        chat_usage(),
        "0.0035",
    ),
    "Claude on Vertex": (
        f"{VERTEX}/anthropic/models/claude-haiku-4-5@20251001:rawPredict",
        CLAUDE,
        usage(),
        "0.0015",
    ),
    "Claude on Bedrock": (
        f"{BEDROCK}/global.{HAIKU}/invoke",
        CLAUDE,
        usage() | {"model": "claude-haiku-4-5-20251001"},
        "0.0015",
    ),
    "Converse": (f"{BEDROCK}/us.{HAIKU}/converse", {"messages": HI}, CONVERSED, "0.00165"),
    "compaction": (
        f"{OPENAI}/responses/compact",
        {"model": "gpt-4o", "input": HI},
        usage(),
        "0.0035",
    ),
    "completions": (
        f"{OPENAI}/completions",
        {"model": "gpt-3.5-turbo-instruct", "prompt": "hi"},
        chat_usage(),
        "0.0017",
    ),
    "Gemini's embeddings": (
        f"{GEMINI}/gemini-embedding-001:batchEmbedContents",
        {"requests": []},
        gemini_usage(1_000, 0),
        "0.00015",
    ),
    "Vertex's embeddings": (
        f"{VERTEX}/google/models/gemini-embedding-001:predict",
        {"instances": []},
        {"predictions": [{"embeddings": {"statistics": {"token_count": 500}}}] * 2},
        "0.00015",
    ),
    "Titan's embeddings": (
        f"{BEDROCK}/amazon.titan-embed-text-v2:0/invoke",
        {"inputText": "hi"},
        {"inputTextTokenCount": 1_000},
        "0.00002",
    ),
    "Voyage": (
        "https://api.voyageai.com/v1/embeddings",
        {"model": "voyage-3.5", "input": "hi"},
        {"usage": {"total_tokens": 1_000}},
        "0.00006",
    ),
    "Cohere": (
        "https://api.cohere.com/v2/chat",
        chat("command-a-03-2025", stream=True),
        [{"type": "message-end", "delta": {"usage": {"billed_units": usage()["usage"]}}}],
        "0.0035",
    ),
}


@pytest.mark.parametrize(("url", "body", "reply", "dollars"), METERED.values(), ids=METERED)
def test_an_endpoint_is_metered(send, url, body, reply, dollars):
    call = send(url, body, reply).call
    assert (call.cost, call.estimated) == (usd(dollars), False)


def test_every_prompt_and_candidate_of_a_completion_is_held_for(send):
    body = {"model": "gpt-3.5-turbo-instruct", "prompt": ["a", "b"], "best_of": 3, "max_tokens": 10}
    assert send(f"{OPENAI}/completions", body, chat_usage()).held.output_tokens == 60


def frame(header, kind, payload):
    """One frame of AWS's event stream, with one header whose value is a string."""
    headers = struct.pack(f">B{len(header)}sBH", len(header), header, 7, len(kind)) + kind
    content = json.dumps(payload).encode()
    sizes = struct.pack(">II", 16 + len(headers) + len(content), len(headers))
    start = sizes + struct.pack(">I", zlib.crc32(sizes)) + headers + content
    return start + struct.pack(">I", zlib.crc32(start))


def chunk(event):
    encoded = base64.b64encode(json.dumps(event).encode()).decode()
    return frame(b":event-type", b"chunk", {"bytes": encoded})


START = chunk({"type": "message_start", "message": usage(1_000, 1)})
DELTA = chunk({"delta": {"type": "text_delta", "text": " tok"}})
END = chunk({"type": "message_delta", "usage": {"output_tokens": 100}})
THROTTLED = frame(b":exception-type", b"throttlingException", {"message": "Slow down"})


@pytest.mark.parametrize(
    ("action", "content", "expected"),
    [
        ("invoke-with-response-stream", START + DELTA + END, (1_000, 100, False)),
        ("invoke-with-response-stream", START + DELTA * 7 + END[:30], (1_000, 7, True)),
        ("invoke-with-response-stream", START + b"\xff" * 40 + END, (1_000, 1, True)),
        ("invoke-with-response-stream", START + THROTTLED, None),
        ("converse-stream", frame(b":event-type", b"metadata", CONVERSED), (1_000, 100, False)),
    ],
    ids=["whole", "cut", "garbled", "failed", "Converse"],
)
def test_bedrocks_binary_stream_is_read_and_passed_on(send, action, content, expected):
    reply = content, "application/vnd.amazon.eventstream"
    _, call, received = send(f"{BEDROCK}/{HAIKU}/{action}", CLAUDE, reply)
    assert (call and (call.input_tokens, call.output_tokens, call.estimated)) == expected
    assert received == content


@pytest.mark.parametrize(
    ("settings", "written", "dollars"),
    [
        ({"model": "gpt-image-1", "quality": "low", "size": "1024x1024", "n": 2}, 544, "0.02181"),
        ({"model": "gpt-image-2", "quality": "high", "size": "3840x2160"}, 13_342, "0.40031"),
        ({"model": "gpt-image-2"}, 23_719, "0.71162"),
    ],
)
def test_an_image_is_held_by_its_size_and_quality(send, settings, written, dollars):
    reply = usage(10, written) | {"data": [{}] * settings.get("n", 1)}
    held, call, _ = send(f"{OPENAI}/images/generations", settings | {"prompt": "A cat"}, reply)
    assert call.cost == usd(dollars) <= held.cost < call.cost + usd("0.10")


def test_an_image_can_have_a_price_of_its_own(send):
    body, prices = {"model": "m", "prompt": "A cat", "n": 3}, {"m": Price(image="0.04")}
    held, call, _ = send(f"{GATEWAY}/images/generations", body, {"data": [{}, {}]}, prices=prices)
    assert (held.cost, call.cost, call.estimated) == (usd("0.12"), usd("0.08"), False)


def test_an_edit_holds_for_its_uploads_and_not_for_their_bytes(send):
    form = {"data": {"model": "gpt-image-1", "prompt": "A hat"}, "files": {"image[]": b"x" * 10**6}}
    reply = usage(6_000, 272, input_tokens_details={"image_tokens": 6_000})
    held, call, _ = send(f"{OPENAI}/images/edits", None, reply, **form)
    assert call.cost == usd("0.07088") and 6_000 < held.input_tokens < 20_000


def test_speech_is_charged_by_the_character_and_passed_on(send):
    audio = b"\xff\xfb" * 500
    body = {"model": "tts-1", "input": "é" * 1_000}
    held, call, received = send(f"{OPENAI}/audio/speech", body, (audio, "audio/mpeg"))
    assert (held.cost, call.cost, call.estimated) == (usd("0.015"), usd("0.015"), False)
    assert received == audio


def wav(seconds):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8_000, 0, "NONE", ""))
        writer.writeframes(bytes(8_000 * seconds))
    return file.getvalue()


SILENT_FLAC = b"fLaC" + bytes(14) + (16_000 << 44 | 16_000 * 600).to_bytes(8)


@pytest.mark.parametrize(
    ("model", "audio", "reply", "most", "dollars"),
    [
        ("whisper-1", wav(60), {"usage": {"seconds": 60}}, "0.0061", "0.006"),
        ("whisper-1", wav(60), (b"Hello", "text/plain"), "0.0061", "0.0061"),
        ("whisper-1", bytes(75_000), {"duration": 19.5}, "0.01", "0.002"),
        ("whisper-1", SILENT_FLAC, {"duration": 600}, "0.06", "0.06"),
        ("gpt-4o-transcribe", wav(60), usage(1_000, 200), "0.03", "0.008"),
        ("mine", wav(60), {"duration": 60}, "0.61", "0.6"),
    ],
    ids=["WAV", "no usage", "compressed", "FLAC", "by the token", "own price"],
)
def test_a_transcription_is_bounded_by_its_file(send, model, audio, reply, most, dollars):
    form = {"data": {"model": model}, "files": {"file": audio}}
    prices = {"mine": Price(minute="0.60")}
    held, call, _ = send(f"{OPENAI}/audio/transcriptions", None, reply, prices=prices, **form)
    assert call.cost == usd(dollars) <= held.cost <= usd(most)


def test_a_gateways_path_may_name_the_host_of_an_open_model(send):
    url, body = f"{GATEWAY}/team/groq/openai/chat/completions", chat("llama-3.3-70b-versatile")
    call = send(url, body, chat_usage()).call
    assert (call.provider, call.cost) == ("groq", usd("0.000669"))


def test_the_host_in_a_gateways_path_comes_before_the_models_maker(send):
    body = chat("openai/gpt-oss-120b")
    direct = send("https://api.groq.com/openai/v1/chat/completions", body, chat_usage()).call
    for path in ("groq/openai", "openai/groq"):
        call = send(f"{GATEWAY}/{path}/chat/completions", body, chat_usage()).call
        assert (call.provider, call.cost) == ("groq", direct.cost)


def test_a_deployment_that_is_named_like_a_free_endpoint_is_charged(send):
    url = "https://a.openai.azure.com/openai/deployments/conversations/embeddings"
    reply = {"model": "text-embedding-3-small", "usage": {"prompt_tokens": 1_000}}
    assert send(url, {"input": "hi"}, reply).call.cost == usd("0.00002")


def test_groq_bills_at_least_ten_seconds(send):
    url = "https://api.groq.com/openai/v1/audio/transcriptions"
    form = {"data": {"model": "whisper-large-v3-turbo"}, "files": {"file": wav(2)}}
    held, call, _ = send(url, None, {"duration": 2}, **form)
    assert held.cost == call.cost == 111_112


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/audio/speech", {"model": "gpt-4o-mini-tts", "input": "hi"}, "no price for characters"),
        ("/audio/transcriptions", {"model": "whisper-1", "url": "a"}, "length of its audio"),
        ("/images/generations", {"model": "painter", "prompt": "A cat"}, r"Price\(image="),
    ],
)
def test_media_that_cannot_be_bounded_or_priced_is_refused_with_the_cause(send, path, body, cause):
    with pytest.raises(UnmeteredError, match=cause):
        send(OPENAI + path, body, {})
