"""OpenAI's Chat Completions, Responses and Embeddings, which many other servers speak too."""

from typing import Any

from budgetstore.llm.wires.wire import Json, Wire, positive, text_of

CAPS = ("max_completion_tokens", "max_tokens")
CHAT_TEXT = ("content", "arguments", "refusal", "reasoning", "reasoning_content")


class Chat(Wire):
    maker, flavor = "openai", "chat"
    output, streamed_output = text_of(*CHAT_TEXT), text_of(*CHAT_TEXT, within="delta")
    caches_unasked = True

    def read_request(self, path: str) -> None:
        self.cap = max(filter(None, (positive(self.body.get(name)) for name in CAPS)), default=None)
        self.choices = positive(self.body.get("n")) or 1
        options = self.body.get("stream_options") or {}
        if self.streams and not options.get("include_usage"):
            self.body["stream_options"] = options | {"include_usage": True}
            self.hides_usage = self.changed = True

    def write_cap(self, cap: int, provider: str) -> None:
        # OpenAI's newer models refuse `max_tokens`, and other servers may ignore its newer name.
        usual = CAPS[0] if provider in ("openai", "azure") else CAPS[1]
        given = [name for name in CAPS if self.body.get(name) is not None]
        self.body.update(dict.fromkeys(given or [usual], cap))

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

    def read_request(self, path: str) -> None:
        if self.body.get("background"):
            raise ValueError("a background response goes on spending after its request has ended")
        self.cap = positive(self.body.get("max_output_tokens"))

    def write_cap(self, cap: int, provider: str) -> None:
        self.body["max_output_tokens"] = cap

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
