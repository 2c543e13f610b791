"""Anthropic's Messages, from Anthropic or from Vertex AI."""

from budgetstore.llm.wires.reach import TOOL_PREAMBLE, Run
from budgetstore.llm.wires.wire import (
    Json,
    Part,
    Reader,
    Request,
    Wire,
    model_name,
    named,
    only,
    positive,
    text_of,
    with_path,
)

COUNTED = "messages system tools tool_choice thinking output_config mcp_servers"
INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
# A refusal before any output is billed in the other categories.
UNBILLED_REFUSALS = (None, "cyber", "cryptanalysis", "general_harms")
DEFAULT_FALLBACK = "claude-opus-5"  # the request does not name it, so an Opus is held for
ADVISORS_CAP = 16_384  # an allowance, for an advisor with no `max_tokens`


class Messages(Wire):
    maker = "anthropic"
    telltales = ("messages", "max_tokens")
    stand_in = "claude-opus-4-1"
    output = text_of("text", "thinking")
    streamed_output = text_of("text", "partial_json", "thinking", within="delta")

    def read_request(self) -> None:
        body, reach = self.body, self.reach
        cap = body.get("max_tokens")
        self.cap = 0 if cap == 0 else positive(cap)  # a cap of 0 only fills the prompt cache
        self.least_cap = (positive((body.get("thinking") or {}).get("budget_tokens")) or 0) + 1
        reach.kept_context = bool((body.get("thread") or {}).get("previous_message_id"))
        if tools := body.get("tools"):
            reach.add_tools(tools)
            reach.runs += [_advisor(tool) for tool in tools if _is_a(tool, "advisor_")]
        if body.get("output_config") or body.get("output_format") or body.get("compaction"):
            reach.preamble += TOOL_PREAMBLE
        if body.get("mcp_servers"):
            reach.add_server_tool()
        edits = (body.get("context_management") or {}).get("edits") or ()
        if any(_is_a(edit, "compact_") for edit in edits):
            reach.added_input += TOOL_PREAMBLE  # the instructions for the summary
            reach.runs.append(Run())
        if fallbacks := body.get("fallbacks"):
            listed = [{"model": DEFAULT_FALLBACK}] if fallbacks == "default" else fallbacks
            reach.runs += map(_fallback, listed)
            self.noteworthy = b'"fallback"'

    def write_cap(self, cap: int, seller: str | None) -> None:
        self._set(self.body, "max_tokens", cap)

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        if self.reach.kept_context:
            return None  # the count takes no thread
        return with_path(request, f"{self.path}/count_tokens"), only(self.body, f"model {COUNTED}")

    def tier(self, reply: Json) -> dict[str, str]:
        # Anthropic's priority tier is prepaid, so `service_tier` does not change the price.
        usage = reply.get("usage") or {}
        speed, place = (usage.get(key) or self.body.get(key) for key in ("speed", "inference_geo"))
        return named("speed", speed) | named("inference_geo", place)

    def assemble(self, first: Json, last: Json, notes: list[Json]) -> tuple[Json, bool]:
        blocks = [note["content_block"] for note in notes if "content_block" in note]
        reply = first.get("message", {}) | {"content": blocks}
        if last.get("type") != "message_delta":
            return reply, False
        # The last event's counts are totals, and replace the first event's. But some gateways send
        # zeros for the input there, which only mean that they do not know.
        totals = {name: count for name, count in last["usage"].items() if count is not None}
        if not any(map(totals.get, INPUT_COUNTS)):
            totals = {
                name: totals[name] for name in totals if "input" not in name and "cache" not in name
            }
        usage = dict.fromkeys(INPUT_COUNTS, 0) | reply.get("usage", {}) | totals
        return reply | (last.get("delta") or {}) | {"usage": usage}, True

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        """The top-level counts leave out compaction, advisors, and models that declined."""
        steps = reply["usage"].get("iterations") or ()
        fallbacks = (step["model"] for step in steps if step.get("type") == "fallback_message")
        answered_by = next(fallbacks, None)
        parts = [Part(read(reply), answered_by or reply.get("model"))]
        refusal = reply.get("stop_details") if reply.get("stop_reason") == "refusal" else None
        if _is_unbilled(reply["usage"], refusal):
            parts.clear()
        triggers = {
            block["from"]["model"]: block.get("trigger")
            for block in (reply.get("content") or () if answered_by else ())
            if block.get("type") == "fallback"
        }
        for step in steps:
            model = step.get("model")
            declined = answered_by and step.get("type") == "message" and model != answered_by
            if declined and _is_unbilled(step, triggers.get(model)):
                continue
            if declined or step.get("type") in ("compaction", "advisor_message"):
                parts.append(Part(read({"usage": step}), model))
        return parts


class VertexMessages(Messages):
    def named_model(self) -> object:
        return self.path.rpartition("/")[2].rpartition(":")[0]

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        path = self.path.rpartition("/")[0] + "/count-tokens:rawPredict"
        body = only(self.body, f"anthropic_version {COUNTED}") | {"model": self.model}
        return None if self.reach.kept_context else (with_path(request, path), body)


def _is_a(thing: object, kind: str) -> bool:
    return isinstance(thing, dict) and str(thing.get("type")).startswith(kind)


def _advisor(tool: Json) -> Run:
    return Run(model_name(tool.get("model")), positive(tool.get("max_tokens")) or ADVISORS_CAP)


def _fallback(entry: Json) -> Run:
    tier = tuple(named("speed", entry.get("speed")).items())
    return Run(model_name(entry.get("model")), positive(entry.get("max_tokens")), tier)


def _is_unbilled(usage: Json, refusal: Json | None) -> bool:
    if not refusal or usage.get("output_tokens"):
        return False
    return refusal.get("category") in UNBILLED_REFUSALS
