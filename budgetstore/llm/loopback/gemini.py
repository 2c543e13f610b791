"""Gemini's replies."""

import json
from collections.abc import Iterator

from budgetstore.llm.loopback.replies import TOOL, Event, Json, Served


def generate_content(served: Served) -> Json | Iterator[Event]:
    model, _, action = served.path.rpartition("/")[2].partition(":")
    pieces = served.plan(model, served.body.get("generationConfig", {}).get("maxOutputTokens"))
    if action == "streamGenerateContent":
        # Gemini sends a function call in one piece, even in a stream.
        runs = [pieces] if served.reply.calls_tool or not pieces else [[each] for each in pieces]
        return ((None, _reply(served, run, n == len(runs))) for n, run in enumerate(runs, 1))
    return _reply(served, pieces, True)


def _reply(served: Served, pieces: list[str], last: bool) -> Json:
    choices = served.body.get("generationConfig", {}).get("candidateCount") or 1
    served.output_tokens += len(pieces) * choices
    part: Json = {"text": "".join(pieces)}
    if served.reply.calls_tool:
        arguments = {} if served.capped else json.loads(part["text"])
        part = {"functionCall": {"name": TOOL, "args": arguments}}
    candidate: Json = {"content": {"role": "model", "parts": [part]}}
    if last:
        candidate["finishReason"] = "MAX_TOKENS" if served.capped else "STOP"
    counts = {
        "promptTokenCount": served.input_tokens,
        "cachedContentTokenCount": served.reply.cached_tokens,
        "candidatesTokenCount": served.output_tokens - served.reasoning_tokens,
        "thoughtsTokenCount": served.reasoning_tokens,
        "totalTokenCount": served.input_tokens + served.output_tokens,
        "serviceTier": served.reply.tier or served.body.get("serviceTier"),
    }
    return {
        "candidates": [candidate | {"index": index} for index in range(choices)],
        **served.usage("usageMetadata", {name: each for name, each in counts.items() if each}),
        "modelVersion": served.model,
        "responseId": "1",
    }
