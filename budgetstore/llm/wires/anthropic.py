"""Anthropic's Messages."""

from collections.abc import Iterator

from budgetstore.llm.wires.wire import Json, Wire, named, positive, text_of


class Messages(Wire):
    maker = "anthropic"
    output = text_of("text", "thinking")
    streamed_output = text_of("text", "partial_json", "thinking", within="delta")

    def read_request(self, path: str) -> None:
        cap = self.body.get("max_tokens")
        self.cap = 0 if cap == 0 else positive(cap)  # 0 only fills the cache
        thinking = self.body.get("thinking") or {}
        self.least_cap = (positive(thinking.get("budget_tokens")) or 0) + 1

    def write_cap(self, cap: int, provider: str) -> None:
        self.body["max_tokens"] = cap

    def tier(self, reply: Json) -> dict[str, str]:
        # Its priority tier is capacity that was bought beforehand. What costs more is speed.
        return named("speed", (reply.get("usage") or {}).get("speed") or self.body.get("speed"))

    def assemble(self, first: Json, last: Json) -> tuple[Json, bool]:
        reply = first.get("message", {})
        if last.get("type") != "message_delta":
            return reply, False
        # These are totals that replace those at the start, where they are given at all.
        totals = {name: count for name, count in last["usage"].items() if count is not None}
        return reply | {"usage": reply.get("usage", {}) | totals}, True

    def side_calls(self, reply: Json) -> Iterator[Json]:
        for step in reply["usage"].get("iterations") or ():
            if step.get("type") in ("compaction", "advisor_message"):
                yield {"model": step.get("model") or reply.get("model"), "usage": step}
