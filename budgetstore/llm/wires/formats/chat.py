"""OpenAI's Chat Completions and older Completions, which many other servers speak too."""

import json
import re

from budgetstore.llm.wires.formats.responses import cache_lifetime, with_long_writes
from budgetstore.llm.wires.reach import TOOL_PREAMBLE
from budgetstore.llm.wires.wire import (
    Counts,
    Json,
    Part,
    Reader,
    Request,
    Wire,
    model_name,
    only,
    positive,
    text_of,
    with_path,
)

CAPS = ("max_completion_tokens", "max_tokens")
TEXT = ("content", "arguments", "refusal", "reasoning", "reasoning_content")
OPENAIS_OWN = re.compile(r"gpt-(?!oss)|(^|[/:])o[134](-|$)")  # the models that only OpenAI runs
ALWAYS_SEARCHES = re.compile(r"-search-(preview|api)")  # OpenAI bills these one search a call
MAY_SEARCH = re.compile(r":online|deep-research|compound|multi-agent")
# Other servers' names for the tokens that were read from, and written to, a cache.
CACHE_READS = ("prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens")
CACHE_WRITES = ("cache_creation_input_tokens",)


class Chat(Wire):
    maker, flavor = "openai", "chat"
    stand_in = "gpt-5.5-pro"
    output, streamed_output = text_of(*TEXT), text_of(*TEXT, within="delta")

    @classmethod
    def has_its_shape(cls, path: str, body: Json) -> bool:
        return "model" in body or "messages" in body  # the path alone is nearly enough

    def named_model(self) -> object:
        return self.body.get("model") or next(iter(self.body.get("models") or ()), None)

    def read_request(self) -> None:
        body, reach = self.body, self.reach
        self.cap = max(filter(None, (positive(body.get(name)) for name in CAPS)), default=None)
        self.choices = positive(body.get("n")) or 1
        reach.cache = cache_lifetime(body)
        reach.substitutes += map(model_name, body.get("models") or ())  # OpenRouter's fallbacks
        reach.kept_context = bool(body.get("preset"))  # OpenRouter keeps its system prompt
        if body.get("tools") or body.get("functions"):
            reach.add_tools(body.get("tools") or ())
        elif body.get("response_format"):
            reach.preamble += TOOL_PREAMBLE
        if prediction := body.get("prediction"):  # the part that is rejected is billed as output
            reach.added_output += len(json.dumps(prediction))
        asks_to_search = "web_search_options" in body or "search_parameters" in body
        if ALWAYS_SEARCHES.search(self.model):
            reach.add_server_tool("web_searches", 1)
        elif asks_to_search or body.get("plugins") or MAY_SEARCH.search(self.model):
            reach.add_server_tool("web_searches")

    def ask_for_usage(self) -> None:
        options = self.body.get("stream_options") or {}
        if self.streams and isinstance(options, dict) and not options.get("include_usage"):
            self._set(self.body, "stream_options", options | {"include_usage": True})
            self.hides_usage = True

    def write_cap(self, cap: int, seller: str | None) -> None:
        # OpenAI's newer models refuse `max_tokens`, and other servers may ignore its newer name.
        by_name = seller is None and (self.deployment or OPENAIS_OWN.search(self.model))
        usual = CAPS[0] if by_name or seller in ("openai", "azure") else CAPS[1]
        for name in [name for name in CAPS if self.body.get(name) is not None] or [usual]:
            self._set(self.body, name, cap)

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        """This format has no count, so count its text and files as the input of a response."""
        if self.deployment or not self.model.startswith(("gpt-", "o1", "o3", "o4")):
            return None
        parts, counted = [], 0
        try:
            for message in self.body["messages"]:
                content = message.get("content") or ()
                for part in [{"text": content}] if isinstance(content, str) else content:
                    parts.append(converted := _as_input(part))
                    # Each text has at least this many bytes in the request, however it is escaped.
                    texts = (converted.get(name, "") for name in ("text", "image_url", "file_data"))
                    counted += sum(len(text.encode(errors="replace")) for text in texts)
        except (LookupError, TypeError, AttributeError):  # such as audio, which a response lacks
            return None
        self.uncounted_bytes = max(self.size - counted, 1)
        path = self.path.removesuffix("/chat/completions") + "/responses/input_tokens"
        items = [{"role": "user", "content": parts}]
        return with_path(request, path), {"model": self.model, "input": items}

    def assemble(self, first: Json, last: Json, notes: list[Json]) -> tuple[Json, bool]:
        reply = last if last.get("usage") else last | {"usage": last["x_groq"]["usage"]}
        # Some servers report usage on every chunk, and some put an empty choice in the last one.
        has_written = bool(reply["usage"].get("completion_tokens"))
        return reply, all(
            choice.get("finish_reason") or (has_written and _is_empty(choice))
            for choice in last.get("choices") or ()
        )

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        usage, counts = reply["usage"], read(reply)
        counts["output_tokens"] = _output_tokens(usage, counts)
        for count, names in (
            ("cache_read_tokens", CACHE_READS),
            ("cache_write_tokens", CACHE_WRITES),
        ):
            counts[count] = counts.get(count) or next(filter(None, map(usage.get, names)), 0)
        if ALWAYS_SEARCHES.search(self.model):
            counts["web_searches"] = 1
        details = usage.get("prompt_tokens_details")
        return [Part(with_long_writes(counts, details, self.reach.cache), reply.get("model"))]


class Completions(Chat):
    output = streamed_output = text_of("text")

    @classmethod
    def has_its_shape(cls, path: str, body: Json) -> bool:
        return "prompt" in body and ("model" in body or "/deployments/" in path)

    def read_request(self) -> None:
        super().read_request()
        prompt = self.body.get("prompt")
        is_batch = isinstance(prompt, list) and prompt and not isinstance(prompt[0], int)
        each = max(self.choices, positive(self.body.get("best_of")) or 1)
        self.choices = each * (len(self.body["prompt"]) if is_batch else 1)

    def write_cap(self, cap: int, seller: str | None) -> None:
        self._set(self.body, "max_tokens", cap)


def _output_tokens(usage: Json, counts: Counts) -> int:
    """Count reasoning once. Gemini and xAI leave it out of `completion_tokens`, or used to."""
    written, reasoning = usage["completion_tokens"], counts.get("output_reasoning_tokens", 0)
    beyond_input = (usage.get("total_tokens") or 0) - usage["prompt_tokens"]
    if beyond_input >= max(written, reasoning, 1):
        return int(beyond_input)
    return int(written + reasoning if reasoning > written else counts["output_tokens"])


def _is_empty(choice: Json) -> bool:
    delta = choice.get("delta") or {}
    return not choice.get("text") and not any(delta[name] for name in delta.keys() - {"role"})


def _as_input(part: Json) -> Json:
    if "image_url" in part:
        image = part["image_url"]
        detail = image.get("detail", "auto")
        return {"type": "input_image", "image_url": image["url"], "detail": detail}
    if "file" in part:
        return {"type": "input_file"} | only(part["file"], "file_data file_id filename")
    return {"type": "input_text", "text": part["text"]}
