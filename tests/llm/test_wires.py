"""Telling a model call from other requests, and what reading and changing one does."""

import copy

import httpx
import httpx2
import pytest

from budgetstore.llm import UnmeteredError, wires
from budgetstore.llm.loopback import Reply
from budgetstore.llm.pricing.prices import PriceList
from budgetstore.llm.pricing.quotes import Quote
from budgetstore.llm.wires.events import Watcher

TEXT = "word " * 10_000
MESSAGES = [{"role": "user", "content": TEXT}]
FORMATS = {
    "chat": ("/v1/chat/completions", {"model": "gpt-5", "messages": MESSAGES}),
    "responses": ("/v1/responses", {"model": "gpt-5", "input": TEXT, "temperature": 1}),
    "messages": (
        "/v1/messages",
        {"model": "claude-haiku-4-5", "messages": MESSAGES, "max_tokens": 900},
    ),
    "gemini": (
        "/v1beta/models/gemini-2.5-flash:generateContent",
        {"contents": [{"parts": [{"text": TEXT}]}]},
    ),
}
PLACE = "/v1beta1/projects/p/locations/global"
every_format = pytest.mark.parametrize(("path", "body"), FORMATS.values(), ids=FORMATS)
both_libraries = pytest.mark.parametrize("library", [httpx, httpx2], ids=["httpx", "httpx2"])


@both_libraries
@pytest.mark.parametrize(
    ("method", "url", "expected"),
    [
        ("POST", "https://api.openai.com/v1/chat/completions", True),
        ("POST", "https://api.openai.com/v1/something/new", True),
        ("POST", "https://api.anthropic.com/v1/messages/batches", True),
        ("POST", "https://gateway.test/v1/batches", True),
        ("POST", "https://aiplatform.googleapis.com/v1/publishers/google/models/m:predict", True),
        ("POST", "https://aiplatform.googleapis.com/v1/endpoints/7:generateContent", True),
        ("POST", f"https://aiplatform.googleapis.com{PLACE}/interactions", True),
        ("POST", f"https://aiplatform.googleapis.com{PLACE}/tuningJobs", True),
        ("POST", "https://aiplatform.googleapis.com/v1beta1/cachedContents", True),
        ("POST", f"https://aiplatform.googleapis.com{PLACE}/datasets", False),
        ("POST", "https://api.openai.com/v1/moderations", False),
        ("GET", "https://api.openai.com/v1/models", False),
        ("POST", "https://storage.googleapis.com/storage/v1/b", False),
        ("POST", "https://oauth2.googleapis.com/token", False),
        ("POST", "https://acme.azure-api.net/orders", False),
        ("POST", "https://acme--app.modal.run/orders", False),
        ("POST", "https://shop.test/orders", False),
        ("PUT", "https://shop.test/responses", False),
    ],
)
def test_a_model_call_is_told_from_its_address(library, method, url, expected):
    unread = library.Request(method, url, content=iter([b"{}"]))
    assert wires.is_model_call(unread) is expected


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/responses", {"survey": 7, "model": "Corolla"}),
        ("/embeddings", {"input": "https://video.test/1"}),
        ("/v1/messages", {"to": "+15550100", "text": "Hello"}),
        ("/batches", {"requests": []}),
        ("/responses", [1]),
        ("/publishers/7/responses", {"text": "Thanks"}),
        ("/v1/models/embedding:predict", {"instances": [1]}),
        ("/model/churn/invoke", {"customer": 7}),
        ("/v1/interactions", {"customer": 7}),
    ],
)
def test_an_applications_own_request_is_not_a_model_call(path, body):
    with pytest.raises(wires.NotAModelCall):
        wires.read(httpx2.Request("POST", f"https://shop.test{path}", json=body))


@pytest.mark.parametrize(
    ("url", "body"),
    [
        ("https://gateway.test/v1/batches", {"input_file_id": "file-1"}),
        (f"https://gateway.test{PLACE}/interactions", {"agent": "deep-research", "input": "hi"}),
        ("https://api.openai.com/v1/responses", {"survey": 7}),
    ],
)
def test_a_model_call_that_cannot_be_metered_is_refused_and_not_passed(url, body):
    with pytest.raises(UnmeteredError) as refusal:
        wires.read(httpx2.Request("POST", url, json=body))
    assert refusal.type is UnmeteredError


def test_reading_changes_nothing_and_each_change_is_named():
    path, body = FORMATS["chat"]
    body = body | {"stream": True}
    wire = wires.read(httpx2.Request("POST", f"https://gateway.test{path}", json=body))
    assert (wire.body, wire.changed, wire.hides_usage) == (body, set(), False)
    wire.ask_for_usage()
    wire.write_cap(50, "openai")
    assert wire.changed == wire.body.keys() - body.keys()
    assert wire.changed == {"stream_options", "max_completion_tokens"}


@every_format
@both_libraries
def test_a_free_count_brings_the_hold_down(provider, library, path, body):
    provider.script(Reply(input_tokens=10_000))
    request = library.Request("POST", provider.url + path, json=body)
    wire = wires.read(request)
    quote, before = Quote(request, wire, PriceList(None, None)), copy.deepcopy(wire.body)
    quote.use_count({"error": "not found"})
    assert quote.worst(10).input_tokens > 50_000
    url, asked = wire.count_request(request)
    assert wires.is_free(library.Request("POST", url))
    quote.use_count(library.post(url, json=asked).json())
    assert 10_000 < quote.worst(10).input_tokens < 11_000
    assert (wire.body, provider.served) == (before, [])


@every_format
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("cap", "cut"), [(20, True), (30, False)])
def test_a_call_has_its_details_and_says_whether_it_was_cut(provider, path, body, stream, cap, cut):
    provider.script(Reply(output_tokens=25, cached_tokens=70, reasoning_tokens=5))
    if stream:
        path, body = path.replace(":generate", ":streamGenerate"), body | {"stream": True}
    request = httpx2.Request("POST", provider.url + path, json=body)
    wire = wires.read(request)
    quote, watcher = Quote(request, wire, PriceList(None, None)), Watcher(wire)
    wire.ask_for_usage()
    wire.write_cap(cap, "openai")
    content = httpx2.post(request.url, json=wire.body).content
    watcher.feed(content, last=True)
    call = quote.of_stream(watcher) if stream else quote.of_reply(content)
    assert (call.cut, call.cached_tokens, call.reasoning_tokens) == (cut, 70, 5)
    worst = quote.worst(cap)
    assert (worst.cached_tokens, worst.reasoning_tokens) == (worst.input_tokens, cap)
