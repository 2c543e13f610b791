"""OpenAI's replies."""

import base64
import struct
from collections.abc import Iterator

from budgetstore.llm.loopback.replies import TOOL, Event, Json, Served


def chat(served: Served) -> Json | Iterator[Event]:
    body = served.body
    pieces = served.plan(body["model"], body.get("max_completion_tokens") or body.get("max_tokens"))
    choices = range(body.get("n") or 1)
    head = {"id": "chatcmpl-1", "created": 1, "model": served.model, "service_tier": _tier(served)}
    finish = "length" if served.capped else "tool_calls" if served.reply.calls_tool else "stop"
    if body.get("stream"):
        return _chunks(served, head | {"object": "chat.completion.chunk"}, pieces, choices, finish)
    served.output_tokens += len(pieces) * len(choices)
    message: Json = {"role": "assistant", "content": "".join(pieces), "refusal": None}
    if served.reply.calls_tool:
        message |= {"content": None, "tool_calls": [_tool_call("".join(pieces))]}
    answers = [{"index": n, "message": message, "finish_reason": finish} for n in choices]
    return head | {"object": "chat.completion", "choices": answers} | _chat_usage(served)


def _chunks(
    served: Served, head: Json, pieces: list[str], choices: range, finish: str
) -> Iterator[Event]:
    asked = (served.body.get("stream_options") or {}).get("include_usage")
    with_usage = asked and served.reply.reports_usage

    def chunk(index: int, delta: Json, reason: str | None = None) -> Event:
        choice = {"index": index, "delta": delta, "logprobs": None, "finish_reason": reason}
        usage = {"usage": None} if with_usage else {}
        return None, head | {"choices": [choice]} | usage | {"obfuscation": "x7Qp"}

    for index in choices:
        yield chunk(index, {"role": "assistant", "content": "", "refusal": None})
        if served.reply.calls_tool:
            yield chunk(index, {"tool_calls": [{"index": 0} | _tool_call("")]})
        for piece in pieces:
            served.output_tokens += 1
            call = {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
            yield chunk(index, call if served.reply.calls_tool else {"content": piece})
        yield chunk(index, {}, finish)
    if with_usage:
        yield None, head | {"choices": []} | _chat_usage(served)
    yield None, "[DONE]"


def _tool_call(arguments: str) -> Json:
    return {"id": "call_1", "type": "function", "function": {"name": TOOL, "arguments": arguments}}


def _chat_usage(served: Served) -> Json:
    return served.usage("usage", _counts(served, "prompt", "completion"))


def _counts(served: Served, read: str, written: str) -> Json:
    return {
        f"{read}_tokens": served.input_tokens,
        f"{read}_tokens_details": {
            "cached_tokens": served.reply.cached_tokens,
            "cache_write_tokens": served.reply.cache_write_tokens,
        },
        f"{written}_tokens": served.output_tokens,
        f"{written}_tokens_details": {"reasoning_tokens": served.reasoning_tokens},
        "total_tokens": served.input_tokens + served.output_tokens,
    }


def _tier(served: Served) -> str:
    tier = served.reply.tier or served.body.get("service_tier") or "auto"
    return "default" if tier == "auto" else tier


def responses(served: Served) -> Json | Iterator[Event]:
    pieces = served.plan(served.body["model"], served.body.get("max_output_tokens"))
    if served.body.get("stream"):
        events = enumerate(_response_events(served, pieces))
        return ((kind, {"type": kind, "sequence_number": n} | data) for n, (kind, data) in events)
    served.output_tokens += len(pieces)
    return _response(served, "".join(pieces))


def _response_events(served: Served, pieces: list[str]) -> Iterator[tuple[str, Json]]:
    text, calls_tool = "".join(pieces), served.reply.calls_tool
    item: Json = {"item_id": "item_1", "output_index": 0}
    part = item | {"content_index": 0}
    yield "response.created", {"response": _response(served, None)}
    yield "response.output_item.added", {"output_index": 0, "item": _item(served, None)}
    if not calls_tool:
        yield "response.content_part.added", part | {"part": _text("")}
    for piece in pieces:
        served.output_tokens += 1
        if calls_tool:
            yield "response.function_call_arguments.delta", item | {"delta": piece}
        else:
            yield "response.output_text.delta", part | {"delta": piece, "logprobs": []}
    if calls_tool:
        yield "response.function_call_arguments.done", item | {"name": TOOL, "arguments": text}
    else:
        yield "response.output_text.done", part | {"text": text, "logprobs": []}
        yield "response.content_part.done", part | {"part": _text(text)}
    yield "response.output_item.done", {"output_index": 0, "item": _item(served, text)}
    whole = _response(served, text)
    yield f"response.{whole['status']}", {"response": whole}


def _response(served: Served, text: str | None) -> Json:
    begun = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": served.model,
        "status": "in_progress",
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": served.body.get("tools", []),
        "service_tier": _tier(served),
        "usage": None,
    }
    if text is None:
        return begun
    ended = {
        "status": "incomplete" if served.capped else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if served.capped else None,
        "output": [_item(served, text)],
    }
    return begun | ended | served.usage("usage", _counts(served, "input", "output"))


def _item(served: Served, text: str | None) -> Json:
    item = {"id": "item_1", "status": "in_progress" if text is None else "completed"}
    if served.reply.calls_tool:
        call = {"type": "function_call", "call_id": "call_1", "name": TOOL}
        return item | call | {"arguments": text or ""}
    content = [] if text is None else [_text(text)]
    return item | {"type": "message", "role": "assistant", "content": content}


def _text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def embeddings(served: Served) -> Json:
    served.plan(served.body["model"], 0)
    given = served.body["input"]
    count = 1 if isinstance(given, str) or isinstance(given[0], int) else len(given)
    vector: object = [0.5, 0.25]
    if served.body.get("encoding_format") == "base64":
        vector = base64.b64encode(struct.pack("<2f", 0.5, 0.25)).decode()
    data = [{"object": "embedding", "index": n, "embedding": vector} for n in range(count)]
    counts = {"prompt_tokens": served.input_tokens, "total_tokens": served.input_tokens}
    return {"object": "list", "model": served.model, "data": data} | served.usage("usage", counts)
