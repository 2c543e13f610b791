"""Anthropic's Messages."""

from collections.abc import Iterator

from budgetstore.llm.wires.wire import (
    Json,
    Request,
    Wire,
    named,
    only,
    positive,
    text_of,
    with_path,
)


class Messages(Wire):
    maker = "anthropic"
    telltales = ("messages", "max_tokens")
    output = text_of("text", "thinking")
    streamed_output = text_of("text", "partial_json", "thinking", within="delta")

    def read_request(self, path: str) -> None:
        cap = self.body.get("max_tokens")
        self.cap = 0 if cap == 0 else positive(cap)  # a cap of 0 only fills the prompt cache
        thinking = self.body.get("thinking") or {}
        self.least_cap = (positive(thinking.get("budget_tokens")) or 0) + 1

    def write_cap(self, cap: int, provider: str) -> None:
        self.body["max_tokens"] = cap
        self.changed.add("max_tokens")

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        names = "model messages system tools tool_choice thinking output_config mcp_servers"
        path = request.url.path.rstrip("/") + "/count_tokens"
        return with_path(request, path), only(self.body, names)

    def is_cut(self, reply: Json) -> bool:
        return reply.get("stop_reason") == "max_tokens"

    def tier(self, reply: Json) -> dict[str, str]:
        # Anthropic's priority tier is prepaid, so only the `speed` setting changes the price.
        return named("speed", (reply.get("usage") or {}).get("speed") or self.body.get("speed"))

    def assemble(self, first: Json, last: Json) -> tuple[Json, bool]:
        reply = first.get("message", {})
        if last.get("type") != "message_delta":
            return reply, False
        # The last event's counts are totals. Each that is present replaces the first event's.
        totals = {name: count for name, count in last["usage"].items() if count is not None}
        return reply | {"usage": reply.get("usage", {}) | totals}, True

    def side_calls(self, reply: Json) -> Iterator[Json]:
        for step in reply["usage"].get("iterations") or ():
            if step.get("type") in ("compaction", "advisor_message"):
                yield {"model": step.get("model") or reply.get("model"), "usage": step}
