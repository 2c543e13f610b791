"""A metered client whose transport answers in memory, so that a test can name any provider."""

import json
from typing import NamedTuple

import httpx2

from budgetstore.llm import charging, http_client
from budgetstore.llm.bills import Call

OPENAI = "https://api.openai.com/v1"
ANTHROPIC = "https://api.anthropic.com/v1/messages"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/models"
VERTEX = "https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers"
OPENROUTER = "https://openrouter.ai/api/v1/chat/completions"
GATEWAY = "https://gateway.test/v1"
HI = [{"role": "user", "content": "hi"}]


class Outcome(NamedTuple):
    held: Call
    call: Call | None  # None if nothing was charged
    content: bytes  # what the caller received


def exchange(budget, url, body, reply, *, prices=None, reply_headers=None, **request):
    """Send `body`. `reply` is JSON, a list of events, or bytes with their content type."""
    kind, content = "application/json", b""
    if isinstance(reply, tuple):
        content, kind = reply
    elif isinstance(reply, list):
        kind = "text/event-stream"
        content = "".join(f"data: {json.dumps(event)}\n\n" for event in reply).encode()
    else:
        content = json.dumps(reply).encode()
    chunks = [content[at : at + 50] for at in range(0, len(content), 50)]
    headers = {"content-type": kind, **(reply_headers or {})}
    transport = httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers=headers, content=iter(chunks))
    )
    asked = []
    with (
        http_client(transport=transport, prices=prices) as client,
        charging(budget, amounts=lambda call: asked.append(call) or {}) as bill,
    ):
        response = client.post(url, json=body, **request).raise_for_status()
    return Outcome(asked[0], bill.calls[0] if bill.calls else None, response.content)


def chat(model, **fields):
    return {"model": model, "messages": HI, "max_tokens": 100, **fields}


def responses(model, **fields):
    tier = {"service_tier": "default"}
    return {"model": model, "input": "hi", "max_output_tokens": 100} | tier | fields


def chat_usage(read=1_000, written=100, **more):
    return {"usage": {"prompt_tokens": read, "completion_tokens": written, **more}}


def usage(read=1_000, written=100, **more):
    return {"usage": {"input_tokens": read, "output_tokens": written, **more}}


def gemini_usage(read=1_000, written=100, **more):
    return {"usageMetadata": {"promptTokenCount": read, "candidatesTokenCount": written, **more}}
