"""OpenAI's Responses, and the compaction of one."""

from collections.abc import Iterator

from budgetstore.llm.wires.formats import images
from budgetstore.llm.wires.reach import TOOL_PREAMBLE, Run
from budgetstore.llm.wires.wire import (
    NO_CAP_FIELD,
    Counts,
    Json,
    Part,
    Reader,
    Request,
    Unbounded,
    Wire,
    model_name,
    only,
    positive,
    text_of,
    with_path,
)

KEPT = ("previous_response_id", "conversation", "prompt")
# An item of these types with an id stands for content that only the provider has.
KEPT_ITEMS = (None, "item_reference", "reasoning", "image_generation_call", "compaction")
KEPT_RESULTS = ("web_search_call", "file_search_call", "code_interpreter_call")
PRO_RUNS = 4  # pro mode runs the model several times, and OpenAI does not say how many
DEFAULT_PAINTER = "gpt-image-1"


class Responses(Wire):
    maker, flavor = "openai", "responses"
    telltales = ("input", "instructions", "stream", *KEPT)
    stand_in = "gpt-5.5-pro"
    output = text_of("text", "arguments", "refusal")
    streamed_output = text_of("delta")  # the other events only repeat the deltas' text
    least_cap = 16
    _painter = DEFAULT_PAINTER  # the model of the image_generation tool

    @classmethod
    def has_its_shape(cls, path: str, body: Json) -> bool:
        is_stored = isinstance(body.get("prompt"), dict) and "id" in body["prompt"]
        return is_stored or super().has_its_shape(path, body)

    def read_request(self) -> None:
        body, reach = self.body, self.reach
        self.outlives_stream = bool(body.get("background"))
        if self.outlives_stream and not self.streams:
            raise Unbounded("a background response reports its cost only if it is streamed")
        self.cap = positive(body.get("max_output_tokens"))
        items = body["input"] if isinstance(body.get("input"), list) else ()
        reach.kept_context = any(map(body.get, KEPT)) or any(map(_is_kept, items))
        reach.cache = cache_lifetime(body)
        reach.substitutes += map(model_name, body.get("models") or ())
        if tools := body.get("tools"):
            reach.add_tools(tools)
            self._allow_for_images(tools)
        elif (body.get("text") or {}).get("format"):
            reach.preamble += TOOL_PREAMBLE
        if (body.get("reasoning") or {}).get("mode") == "pro":
            reach.added_input += TOOL_PREAMBLE
            reach.runs += [Run()] * (PRO_RUNS - 1)
        if body.get("context_management"):
            reach.runs.append(Run())  # a compaction

    def _allow_for_images(self, tools: list[Json]) -> None:
        for tool in tools:
            if isinstance(tool, dict) and tool.get("type") == "image_generation":
                self._painter = model_name(tool.get("model") or DEFAULT_PAINTER)
                most = images.most_tokens(self._painter, tool)
                self.reach.runs.append(Run(self._painter, most, reads_prompt=False))

    def write_cap(self, cap: int, seller: str | None) -> None:
        self._set(self.body, "max_output_tokens", cap)

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        if self.body.get("prompt"):
            return None  # the count takes no stored prompt
        names = "model input instructions conversation previous_response_id reasoning text tools"
        body = only(self.body, f"{names} tool_choice parallel_tool_calls truncation")
        return with_path(request, self.path.removesuffix("/compact") + "/input_tokens"), body

    def assemble(self, first: Json, last: Json, notes: list[Json]) -> tuple[Json, bool]:
        reply = last["response"]
        return reply, reply.get("status") not in ("queued", "in_progress")

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        details = reply["usage"].get("input_tokens_details")
        counts = with_long_writes(read(reply), details, self.reach.cache)
        used = reply.get("tool_usage") or {}
        searches = [
            item
            for item in _completed(reply, "web_search_call")
            if (item.get("action") or {}).get("type", "search") == "search"  # a page read is free
        ]
        counts["web_searches"] = (used.get("web_search") or {}).get("num_requests", len(searches))
        counts["storage_searches"] = len([*_completed(reply, "file_search_call")])
        parts = [Part(counts, reply.get("model"))]
        if (used.get("image_gen") or {}).get("output_tokens"):
            return [*parts, Part(images.counts_in(used["image_gen"]), self._painter)]
        for item in _completed(reply, "image_generation_call"):
            parts.append(Part(images.likely_counts(self._painter, item), self._painter, True))
        return parts


class Compaction(Responses):
    least_cap = NO_CAP_FIELD

    def read_request(self) -> None:
        super().read_request()
        self.reach.added_input += TOOL_PREAMBLE  # the instructions for the summary


def cache_lifetime(body: Json) -> str:
    """OpenAI may bill cache writes without being asked for them."""
    return "long" if (body.get("prompt_cache_options") or {}).get("ttl") == "12h" else "short"


def with_long_writes(counts: Counts, details: Json | None, asked: str | None) -> Counts:
    """Add the 12-hour cache writes. They cost twice the input, as an hour's do elsewhere."""
    if split := (details or {}).get("cache_write_tokens_details"):
        counts["cache_write_1h_tokens"] = split.get("ttl_12h_tokens") or 0
    elif asked == "long":
        counts["cache_write_1h_tokens"] = counts.get("cache_write_tokens", 0)
    return counts


def _is_kept(item: object) -> bool:
    if not isinstance(item, dict) or not item.get("id") or item.get("encrypted_content"):
        return False
    return "role" not in item and item.get("type") in (*KEPT_ITEMS, *KEPT_RESULTS)


def _completed(reply: Json, kind: str) -> Iterator[Json]:
    items = reply.get("output") or ()
    return (item for item in items if item.get("type") == kind and item.get("status") != "failed")
