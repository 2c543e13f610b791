"""Anthropic's replies."""

import json
from collections.abc import Iterator

from budgetstore.llm.loopback.replies import TOOL, Event, Json, Served


def messages(served: Served) -> Json | Iterator[Event]:
    pieces = served.plan(served.body["model"], served.body["max_tokens"])
    if served.body.get("stream"):
        return ((kind, {"type": kind} | data) for kind, data in _events(served, pieces))
    served.output_tokens += len(pieces)
    content = [_block(served, "".join(pieces))]
    return _message(served, served.output_tokens) | {"content": content} | _stop(served)


def _events(served: Served, pieces: list[str]) -> Iterator[tuple[str, Json]]:
    yield "message_start", {"message": _message(served, 1)}
    yield "content_block_start", {"index": 0, "content_block": _block(served, "")}
    yield "ping", {}
    for piece in pieces:
        served.output_tokens += 1
        delta = {"type": "text_delta", "text": piece}
        if served.reply.calls_tool:
            delta = {"type": "input_json_delta", "partial_json": piece}
        yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    totals = served.usage("usage", {"input_tokens": None, "output_tokens": served.output_tokens})
    yield "message_delta", {"delta": _stop(served)} | totals
    yield "message_stop", {}


def _message(served: Served, output_tokens: int) -> Json:
    reply = served.reply
    written = reply.cache_write_tokens + reply.cache_write_1h_tokens
    counts = {
        "input_tokens": served.input_tokens - reply.cached_tokens - written,
        "cache_read_input_tokens": reply.cached_tokens,
        "cache_creation_input_tokens": written,
        "cache_creation": {
            "ephemeral_5m_input_tokens": reply.cache_write_tokens,
            "ephemeral_1h_input_tokens": reply.cache_write_1h_tokens,
        },
        "output_tokens": output_tokens,
        "output_tokens_details": {"thinking_tokens": served.reasoning_tokens},
        "service_tier": "standard",
        "speed": reply.tier or served.body.get("speed") or "standard",
    }
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": served.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
    } | served.usage("usage", counts)


def _block(served: Served, text: str) -> Json:
    if served.reply.calls_tool:
        arguments = json.loads(text) if text and not served.capped else {}
        return {"type": "tool_use", "id": "toolu_1", "name": TOOL, "input": arguments}
    return {"type": "text", "text": text}


def _stop(served: Served) -> Json:
    finished = "tool_use" if served.reply.calls_tool else "end_turn"
    return {"stop_reason": "max_tokens" if served.capped else finished, "stop_sequence": None}
