"""How many input tokens a request may have, found without a tokenizer."""

from dataclasses import dataclass
from typing import Any

BYTES_A_TOKEN = 4  # in English, on average
TOOL_PREAMBLE = 2_048  # tokens that a provider may add to explain tools or a schema to its model
MOST_AN_ATTACHMENT, USUAL_AN_ATTACHMENT = 16_384, 1_500
LONGEST_CONTEXT = 2**20

WITH_A_PREAMBLE = frozenset({"tools", "functions", "output_config", "response_format"})
# Fields that name something which the provider has or will fetch, of a size that we cannot see.
REFERENCES = frozenset(
    {
        *("image_url", "file_url", "file_id", "fileUri", "file_uri"),
        *("previous_response_id", "previous_message_id", "cachedContent", "cached_content"),
    }
)
# Objects of the user's own design, which are text to the model whatever their fields are called.
FREE_FORM = frozenset({"input", "args", "response", "parameters", "input_schema", "schema"})
MEDIA_TYPES = ("media_type", "mimeType", "mime_type", "format")


@dataclass
class Prompt:
    text_bytes: int
    preamble: int
    attachments: int = 0
    attached_tokens: int = 0  # at most
    cache: str | None = None  # the longest that it asks to be cached: "5m" or "1h"

    def most_tokens(self, context_window: int | None) -> int:
        """No token is shorter than a byte, and a message's JSON is longer than its markers."""
        attached = min(self.attached_tokens, context_window or LONGEST_CONTEXT)
        return self.text_bytes + self.preamble + attached

    def likely_tokens(self) -> int:
        return -(-self.text_bytes // BYTES_A_TOKEN) + self.attachments * USUAL_AN_ATTACHMENT

    def attach(self, media_type: str = "", encoded: str = "") -> None:
        """An image counts by its pixels. Other files are held at a token for each character."""
        self.text_bytes -= len(encoded)
        self.attachments += 1
        size = 0 if media_type.startswith("image/") else len(encoded)
        self.attached_tokens += max(size, MOST_AN_ATTACHMENT)


def measure(body: dict[str, Any], size: int) -> Prompt:
    """`size` is that of the JSON which `body` came from."""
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
    elif key != "url" or node.keys() <= {"url", "type", "detail"}:  # not a citation's
        prompt.attach()
