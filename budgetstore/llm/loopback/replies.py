"""What the server is told to answer, and its record of each answer."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Event = tuple[str | None, Json | str]  # its name and its data
WORD = " tok"  # the text of every token that the fake model writes
TOOL = "look_up"


@dataclass(frozen=True, kw_only=True)
class Reply:
    """How to answer one request."""

    output_tokens: int = 20  # per choice, including reasoning, up to the request's cap
    reasoning_tokens: int = 0
    input_tokens: int | None = None  # including cached tokens; by default, the body's bytes / 4
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    calls_tool: bool = False  # answer with a call to look_up(query=...) instead of text
    tier: str | None = None  # the service tier to report; by default, the request's
    model: str | None = None  # the model to report; by default, the request's
    status: int = 200
    rejects: tuple[str, ...] = ()  # answer 422, as Mistral does, to a request with such a field
    most_output: int | None = None  # answer 400, as OpenAI does, to a higher output cap
    interval: float = 0  # seconds between the events of a stream
    gzip: bool = False
    reports_usage: bool = True
    stalls: bool = False  # send no headers until `resume()`, or until the caller hangs up
    pauses_after: int | None = None  # stall a stream after this many tokens
    cut_after: int | None = None  # hang up after this many streamed tokens or unstreamed bytes

    def tokens_in(self, size: int) -> int:
        return -(-size // 4) if self.input_tokens is None else self.input_tokens


@dataclass
class Served:
    """One request, and the tokens that a provider would have billed for it."""

    path: str
    body: Json
    reply: Reply
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0  # so far, in a stream
    reasoning_tokens: int = 0
    capped: bool = False
    rejected: bool = False  # for a field or an output cap, so nothing was billed
    hung_up: bool = False  # the caller disconnected while the reply was stalled

    def plan(self, model: str, cap: int | None) -> list[str]:
        """Record the model and the cap, and return the text of one choice, one item a token."""
        self.model = self.reply.model or model
        wanted = self.reply.output_tokens
        self.capped = cap is not None and cap < wanted
        allowed = wanted if cap is None else min(wanted, cap)
        self.reasoning_tokens = self.output_tokens = min(self.reply.reasoning_tokens, allowed)
        pieces = [WORD] * (allowed - self.reasoning_tokens)
        if self.reply.calls_tool and len(pieces) >= 4:
            pieces[:3], pieces[-1] = ['{"qu', 'ery"', ':"a '], 'b"}'
        return pieces

    def usage(self, field: str, counts: Json) -> Json:
        return {field: counts} if self.reply.reports_usage else {}
