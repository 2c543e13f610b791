"""OpenAI's Chat Completions, Responses and Embeddings, which many other servers speak too."""

import json
from typing import Any

from budgetstore.llm.wires.wire import Json, Request, Wire, only, positive, text_of, with_path

CAPS = ("max_completion_tokens", "max_tokens")
CHAT_TEXT = ("content", "arguments", "refusal", "reasoning", "reasoning_content")


class Chat(Wire):
    maker, flavor = "openai", "chat"
    output, streamed_output = text_of(*CHAT_TEXT), text_of(*CHAT_TEXT, within="delta")
    caches_unasked = True

    @classmethod
    def has_its_shape(cls, path: str, body: Json) -> bool:
        return "model" in body or "messages" in body  # the path alone is nearly enough

    def read_request(self, path: str) -> None:
        self.cap = max(filter(None, (positive(self.body.get(name)) for name in CAPS)), default=None)
        self.choices = positive(self.body.get("n")) or 1

    def ask_for_usage(self) -> None:
        options = self.body.get("stream_options") or {}
        if self.streams and not options.get("include_usage"):
            self.body["stream_options"] = options | {"include_usage": True}
            self.hides_usage = True
            self.changed.add("stream_options")

    def write_cap(self, cap: int, provider: str) -> None:
        # OpenAI's newer models refuse `max_tokens`, and other servers may ignore its newer name.
        usual = CAPS[0] if provider in ("openai", "azure") else CAPS[1]
        given = [name for name in CAPS if self.body.get(name) is not None]
        self.body.update(dict.fromkeys(given or [usual], cap))
        self.changed.update(given or [usual])

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        """This format has no count, so count its messages' text as the input of a response."""
        messages = self.body.get("messages") or ()
        texts = [text for each in messages if isinstance(text := each.get("content"), str)]
        if not texts or not self.model.startswith(("gpt-", "o1", "o3", "o4")):
            return None
        counted = sum(
            len(json.dumps(text, ensure_ascii=False).encode(errors="replace")) for text in texts
        )
        self.uncounted_bytes = max(len(request.content) - counted, 0)
        path = request.url.path.rpartition("/chat/")[0] + "/responses/input_tokens"
        items = [{"role": "user", "content": text} for text in texts]
        return with_path(request, path), {"model": self.model, "input": items}

    def is_cut(self, reply: Json) -> bool:
        return any(each.get("finish_reason") == "length" for each in reply.get("choices") or ())

    def assemble(self, first: Json, last: Json) -> tuple[Json, bool]:
        # Some servers report usage on every chunk, so it is final only once all choices have ended.
        return last, all(choice.get("finish_reason") for choice in last.get("choices") or ())

    def further_usage(self, reply: Json, counted: dict[str, Any]) -> dict[str, int]:
        # In this format, Gemini counts its thinking tokens only in `total_tokens`.
        beyond_input = (reply["usage"].get("total_tokens") or 0) - counted["input_tokens"]
        return {"output_tokens": max(counted["output_tokens"], beyond_input)}


class Responses(Wire):
    maker, flavor = "openai", "responses"
    output = text_of("text", "arguments", "refusal")
    streamed_output = text_of("delta")  # the other events only repeat the deltas' text
    caches_unasked = True
    least_cap = 16
    telltales = (
        "input",
        "instructions",
        "prompt",
        "previous_response_id",
        "conversation",
        "stream",
    )

    def read_request(self, path: str) -> None:
        if self.body.get("background"):
            raise ValueError("a background response goes on spending after its request has ended")
        self.cap = positive(self.body.get("max_output_tokens"))

    def write_cap(self, cap: int, provider: str) -> None:
        self.body["max_output_tokens"] = cap
        self.changed.add("max_output_tokens")

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        if self.body.get("prompt"):
            return None  # the count takes no stored prompt
        names = "model input instructions conversation previous_response_id reasoning text tools"
        body = only(self.body, f"{names} tool_choice parallel_tool_calls truncation")
        return with_path(request, request.url.path.rstrip("/") + "/input_tokens"), body

    def is_cut(self, reply: Json) -> bool:
        return (reply.get("incomplete_details") or {}).get("reason") == "max_output_tokens"

    def assemble(self, first: Json, last: Json) -> tuple[Json, bool]:
        reply = last["response"]
        return reply, reply.get("status") not in ("queued", "in_progress")

    def further_usage(self, reply: Json, counted: dict[str, Any]) -> dict[str, int]:
        searches = (reply.get("tool_usage") or {}).get("web_search") or {}
        return {"web_searches": searches.get("num_requests") or 0}


class Embeddings(Wire):
    maker, flavor = "openai", "embeddings"
    output = streamed_output = text_of("content")

    def read_request(self, path: str) -> None:
        self.cap = 0
