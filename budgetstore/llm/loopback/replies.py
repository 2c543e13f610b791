"""What the server is told to answer, and its record of each answer."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Event = tuple[str | None, Json | str]  # its name and its data
WORD = " tok"  # every token that the model writes
TOOL = "look_up"


@dataclass(frozen=True, kw_only=True)
class Reply:
    """How to answer one request."""

    output_tokens: int = 20  # of each choice, with reasoning, unless the request's cap is lower
    reasoning_tokens: int = 0
    input_tokens: int | None = None  # with the cache's; by default, a quarter of the body's bytes
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    calls_tool: bool = False  # look_up(query=...), in place of text
    tier: str | None = None  # by default, the one that was asked for
    model: str | None = None  # likewise
    status: int = 200
    interval: float = 0  # seconds between the events of a stream
    gzip: bool = False
    reports_usage: bool = True
    stalls: bool = False  # before its headers, until `resume()` or until the caller hangs up
    pauses_after: int | None = None  # that many tokens of a stream, likewise
    cut_after: int | None = None  # tokens of a stream, or bytes of a plain reply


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
    hung_up: bool = False  # the caller did, while the server waited

    def plan(self, model: str, cap: int | None) -> list[str]:
        """Take the request on, and give the pieces of one choice, a token each."""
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
