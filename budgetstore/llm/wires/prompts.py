"""How many input tokens a request may have, found without a tokenizer."""

from dataclasses import dataclass
from typing import Any

BYTES_A_TOKEN = 4  # in English, on average
TOOL_PREAMBLE = 2_048  # tokens that a provider may add to explain tools or a schema to its model
MOST_AN_ATTACHMENT, USUAL_AN_ATTACHMENT = 16_384, 1_500
LONGEST_CONTEXT = 2**20

WITH_A_PREAMBLE = frozenset({"tools", "functions", "output_config", "response_format"})
# Fields that refer to a file or an earlier reply, whose size the request does not show.
REFERENCES = frozenset(
    {
        *("image_url", "file_url", "file_id", "fileUri", "file_uri"),
        *("previous_response_id", "previous_message_id", "cachedContent", "cached_content"),
    }
)
# Fields that hold the user's own JSON. It counts as text, even if it has a key such as "url".
FREE_FORM = frozenset({"input", "args", "response", "parameters", "input_schema", "schema"})
MEDIA_TYPES = ("media_type", "mimeType", "mime_type", "format")


@dataclass
class Prompt:
    text_bytes: int
    preamble: int
    attachments: int = 0
    attached_tokens: int = 0  # an upper bound for all attachments together
    cache: str | None = None  # the longest cache lifetime that the request asks for: "5m" or "1h"

    def most_tokens(self, context_window: int | None) -> int:
        """An upper bound: one token a byte. JSON syntax covers the tokens that mark messages."""
        attached = min(self.attached_tokens, context_window or LONGEST_CONTEXT)
        return self.text_bytes + self.preamble + attached

    def likely_tokens(self) -> int:
        return -(-self.text_bytes // BYTES_A_TOKEN) + self.attachments * USUAL_AN_ATTACHMENT

    def attach(self, media_type: str = "", encoded: str = "") -> None:
        """Count a file. An image has a fixed bound, and other files a token a character."""
        self.text_bytes -= len(encoded)
        self.attachments += 1
        size = 0 if media_type.startswith("image/") else len(encoded)
        self.attached_tokens += max(size, MOST_AN_ATTACHMENT)


def measure(body: dict[str, Any], size: int) -> Prompt:
    """Measure a request's prompt. `size` is the length in bytes of the JSON of `body`."""
    prompt = Prompt(size, 0 if WITH_A_PREAMBLE.isdisjoint(body) else TOOL_PREAMBLE)
    if body.get("conversation") or body.get("prompt"):
        prompt.attach()
    unseen: list[Any] = [body]
    while unseen:
        node = unseen.pop()
        if type(node) is list:
            unseen += node
        elif type(node) is dict:
            for key, value in node.items():
                if type(value) is str:
                    if key in REFERENCES or key in ("url", "data", "file_data"):
                        _note_attachment(prompt, node, key, value)
                elif type(value) is not dict:
                    unseen.append(value)
                elif key == "cache_control":
                    prompt.cache = "1h" if "1h" in (prompt.cache, value.get("ttl")) else "5m"
                elif key not in FREE_FORM:
                    unseen.append(value)
    return prompt


def _note_attachment(prompt: Prompt, node: dict[str, Any], key: str, value: str) -> None:
    if value.startswith("data:") and ";base64," in value[:200]:
        prompt.attach(value[5:200], value)
    elif key == "data":
        media_type = next((str(node[name]) for name in MEDIA_TYPES if name in node), "text/")
        if not media_type.startswith("text/"):
            prompt.attach(media_type, value)
    elif key != "url" or node.keys() <= {"url", "type", "detail"}:  # skip a citation's URL
        prompt.attach()
