"""The clients that are not httpx: what is metered, what is refused, and what is left alone."""

import json
import socket
import subprocess
import sys
import urllib.request
from contextlib import nullcontext
from pathlib import Path

import aiohttp
import anthropic
import boto3
import dspy
import litellm
import pytest
import requests

from budgetstore import BudgetExceededError
from budgetstore.llm import UnmeteredError, charging, refusal_in
from budgetstore.llm.loopback import Reply
from tests.frameworks import ways
from tests.frameworks.ways import CLAUDE, CLAUDE_REQUEST, GEMINI, KEY, PROMPT, call, finish

pytestmark = [pytest.mark.budgetstore_db("sqlite"), pytest.mark.usefixtures("instrumented")]


def by_requests(url, path, body):
    return requests.post(url + path, json=body).status_code


def by_urllib(url, path, body):
    headers = {"content-type": "application/json"}
    request = urllib.request.Request(url + path, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return response.status


async def by_aiohttp(url, path, body):
    async with aiohttp.ClientSession(url) as session, session.post(path, json=body) as response:
        return response.status


every_client = pytest.mark.parametrize("post", [by_requests, by_urllib, by_aiohttp])


@every_client
def test_a_model_call_is_refused_inside_a_block_only(post, provider, budget):
    with pytest.raises(UnmeteredError, match="send it with httpx"), charging(budget):
        finish(post(provider.url, "/v1/messages", CLAUDE_REQUEST))
    assert provider.served == []
    assert finish(post(provider.url, "/v1/messages", CLAUDE_REQUEST)) == 200


@every_client
@pytest.mark.parametrize("path", ["/orders", "/surveys/7/responses", "/v1/moderations"])
def test_other_requests_are_sent_as_they_came(post, path, provider, budget):
    provider.default = Reply(status=202)
    with charging(budget) as bill:
        assert finish(post(provider.url, path, {"rating": 5})) == 202
    assert ([each.body for each in provider.served], bill.calls) == ([{"rating": 5}], [])


def test_a_model_call_by_requests_through_a_proxy_is_refused(provider, budget):
    with pytest.raises(UnmeteredError), charging(budget):
        url = f"{provider.url}/v1/messages"
        requests.post(url, json=CLAUDE_REQUEST, proxies={"http": provider.url})
    assert provider.served == []


@pytest.fixture
def aws(provider):
    keys = {"aws_access_key_id": KEY, "aws_secret_access_key": KEY, "region_name": "us-east-1"}
    return lambda service: boto3.client(service, endpoint_url=provider.url, **keys)


CONVERSE = {"messages": [{"role": "user", "content": [{"text": PROMPT}]}]}
INVOKE = {"body": json.dumps({"anthropic_version": "bedrock-2023-05-31", **CLAUDE_REQUEST})}
BEDROCK = {
    "converse": CONVERSE,
    "converse_stream": CONVERSE,
    "invoke_model": INVOKE,
    "invoke_model_with_response_stream": INVOKE,
}


@pytest.mark.parametrize("operation", BEDROCK)
def test_bedrock_by_botocore_is_refused(operation, aws, provider, budget):
    client = aws("bedrock-runtime")
    with pytest.raises(UnmeteredError, match=r"botocore.*AnthropicBedrock"), charging(budget):
        getattr(client, operation)(modelId=f"anthropic.{CLAUDE}-v1:0", **BEDROCK[operation])
    assert provider.served == []


def test_the_client_that_botocores_refusal_suggests_is_metered(provider, budget):
    keys = {"aws_access_key": KEY, "aws_secret_key": KEY, "aws_region": "us-east-1"}
    messages = anthropic.AnthropicBedrock(base_url=provider.url, **keys).messages
    request = CLAUDE_REQUEST | {"model": f"anthropic.{CLAUDE}-20251001-v1:0"}
    budget.set_limits({"requests": 1})
    with pytest.raises(BudgetExceededError), charging(budget) as bill:
        messages.with_raw_response.create(**request)
        messages.with_raw_response.create(**request)
    assert len(provider.served) == len(bill.calls) == 1
    assert bill.cost > 0


def test_botocore_is_otherwise_left_alone(aws, provider, budget):
    with charging(budget):
        aws("dynamodb").list_tables()
    aws("bedrock-runtime").invoke_model(modelId=f"anthropic.{CLAUDE}-v1:0", **INVOKE)
    assert len(provider.served) == 2


def test_a_genai_client_that_was_made_in_a_block_still_works_outside(provider, budget):
    with charging(budget) as bill:
        client = ways.genai_client(provider.url).aio
        finish(client.models.generate_content(model=GEMINI, contents=PROMPT))
    finish(client.models.generate_content(model=GEMINI, contents=PROMPT))
    finish(client.aclose())
    assert (len(provider.served), len(bill.calls)) == (2, 1)


def test_genai_with_the_users_own_aiohttp_session_is_refused(provider, budget):
    async def ask():
        async with aiohttp.ClientSession() as session:
            client = ways.genai_client(provider.url, aiohttp_client=session)
            await client.aio.models.generate_content(model=GEMINI, contents=PROMPT)

    with pytest.raises(UnmeteredError, match="aiohttp"), charging(budget):
        finish(ask())
    assert provider.served == []


OCR = {
    "model": "mistral/mistral-ocr-latest",
    "document": {"type": "image_url", "image_url": "data:image/png;base64,AAAA"},
    "api_key": KEY,
}
RUST_ONLY = {
    "messages": lambda url: litellm.anthropic.messages.create(**ways.litellm_request(url, CLAUDE)),
    "ocr": lambda url: litellm.ocr(**OCR, api_base=url),
    "async ocr": lambda url: finish(litellm.aocr(**OCR, api_base=url)),
}


@pytest.mark.parametrize("route", RUST_ONLY)
def test_litellms_other_rust_routes_are_refused(route, provider, budget):
    with pytest.raises(UnmeteredError, match="is in Rust"), charging(budget):
        RUST_ONLY[route](provider.url)
    assert provider.served == []


def test_litellms_rust_runs_outside_a_block_and_counts_tokens_inside(provider, budget):
    provider.default = Reply(status=401)
    with pytest.raises(litellm.AuthenticationError, match="as scripted"):
        RUST_ONLY["ocr"](provider.url)
    with charging(budget):
        assert len(litellm.encode(model=ways.GPT, text="one two three")) == 3


def test_litellm_retries_a_refusal_no_more_often_than_it_is_told_to(provider, budget):
    budget.set_limits({"cost": 1})
    with pytest.raises(BudgetExceededError), charging(budget):
        litellm.completion(**ways.litellm_request(provider.url, ways.GPT), num_retries=2)
    assert provider.served == []
    assert budget.spending()[0].refusals <= 3


@pytest.mark.parametrize("method", ["completion", "acompletion"])
def test_one_budgets_refusals_take_no_deployment_out_of_litellms_router(method, provider, budget):
    model = {"model": ways.GPT, "api_base": provider.url}
    deployments = [
        {"model_name": name, "litellm_params": {**model, "api_key": f"key-{number}"}}
        for number, name in enumerate(["first", "first", "fallback", "fallback"])
    ]
    ask = getattr(litellm.Router(deployments, fallbacks=[{"first": ["fallback"]}]), method)
    spent = budget.child("ann", limits={"cost": 1})
    for _ in range(10):
        with pytest.raises(BudgetExceededError), charging(spent):
            finish(ask("first", ways.MESSAGES))
    with charging(budget.child("bob")):
        finish(ask("fallback", ways.MESSAGES))
    assert (len(provider.served), spent.spending()[0].refusals) == (1, 20)


def test_a_failure_after_a_refusal_is_not_taken_for_it(provider, budget):
    budget.set_limits({"cost": 10**7})
    provider.default = Reply(status=401)
    request = ways.litellm_request(provider.url, ways.GPT)
    with pytest.raises(litellm.AuthenticationError), charging(budget):
        try:
            litellm.completion(**request, max_tokens=10_000)
        except litellm.APIError as error:
            assert isinstance(refusal_in(error), BudgetExceededError)
            litellm.completion(**request, max_tokens=10)


def test_dspys_cache_is_free(provider, budget):
    lm = ways.dspy_lm(provider.url, cache=True)
    with charging(budget) as bill:
        assert lm("Remember this.") == lm("Remember this.")
    assert len(provider.served) == len(bill.calls) == 1


def test_a_dspy_module_does_not_try_another_adapter_after_a_refusal(provider, budget):
    budget.set_limits({"cost": 1})
    with pytest.raises(BudgetExceededError), charging(budget):
        dspy.Predict("question -> answer")(question=PROMPT, lm=ways.dspy_lm(provider.url))
    assert (provider.served, budget.spending()[0].refusals) == ([], 1)


@pytest.mark.parametrize("way", ["call", "acall", "streamify", "async_streamify"])
def test_dspy_pays_nothing_for_an_error_that_it_retries(way, provider, budget):
    provider.script(Reply(status=500), Reply(input_tokens=25, output_tokens=15, gzip=True))
    with charging(budget) as bill:
        assert call(f"dspy-{way}-openai", provider.url) == " tok" * 15
    assert (len(provider.served), [each.output_tokens for each in bill.calls]) == (2, [15])


@pytest.mark.parametrize("method", ["__call__", "acall"])
def test_dspy_raises_its_own_error_and_pays_nothing_if_it_cannot_connect(method, budget):
    messages = []
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        lm = ways.dspy_lm(f"http://127.0.0.1:{deaf.getsockname()[1]}", num_retries=0)
        for block in (nullcontext(), charging(budget)):
            with pytest.raises(dspy.LMTransportError) as caught, block as bill:
                finish(getattr(lm, method)(PROMPT))
            messages.append(str(caught.value))
    assert (messages[1], bill.calls) == (messages[0], [])


def test_dspy_pays_its_hold_for_a_call_that_times_out(provider, budget):
    provider.default = Reply(stalls=True)
    lm = ways.dspy_lm(provider.url, num_retries=0, timeout=0.2, max_tokens=100)
    with pytest.raises(dspy.LMError), charging(budget) as bill:
        lm(PROMPT)
    assert [(each.estimated, each.output_tokens) for each in bill.calls] == [(True, 100)]


def test_frameworks_that_are_imported_after_instrument_are_covered(provider, budget, budget_url):
    command = [sys.executable, "-m", "tests.frameworks.late_imports", budget_url, provider.url]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert budget.snapshot().resources["requests"].consumed == len(provider.served) == 4
