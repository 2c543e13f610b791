"""What a request's prompt is made of: text, images, and files whose size it does not show."""

import json
from dataclasses import dataclass
from typing import Any

from budgetstore.llm.wires import tokens
from budgetstore.llm.wires.wire import Wire, only

USUAL_AN_ATTACHMENT = 1_500  # tokens
USUAL_FOR_TOOLS = {"claude": 520, "llama-4": 660, "nova": 340, "deepseek": 250}  # as recorded
TOKENS_A_MESSAGE = 3  # beside its role and its text

# Fields whose text is a file, or says where one is.
SOURCES = frozenset(
    {
        *("url", "image_url", "file_url", "document_url", "video_url", "audio_url", "file_id"),
        *("fileUri", "file_uri", "uri", "data", "file_data", "bytes", "input_audio"),
    }
)
# Fields that hold the user's own JSON. It counts as text, even if it has a key such as "url".
FREE_FORM = frozenset(
    {
        *("input", "args", "response", "json", "metadata", "parameters", "schema"),
        *("input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema"),
    }
)
MEDIA_TYPES = ("media_type", "mimeType", "mime_type", "format")
TEXT_TYPES = ("text/", "txt", "md", "csv", "html")
# A "url" beside any other field is a citation's, which the provider does not fetch.
BESIDE_A_FILES_URL = {"url", "type", "detail", "format"}
PROMPT_FIELDS = """
    messages input inputs prompt instructions system systemInstruction system_instruction contents
    content tools functions toolConfig response_format text documents requests instances texts
    inputText
"""
NOT_PROMPT = frozenset({"model", "type", "id", "tool_call_id", "call_id", "tool_use_id"})
OPAQUE = frozenset({"encrypted_content", "signature", "thoughtSignature", "thought_signature"})


@dataclass(slots=True)
class Prompt:
    text_bytes: int  # these bound the tokens, as JSON's syntax covers those that mark messages
    images: int = 0
    files: int = 0  # a few bytes of a PDF or a video can be many tokens, so their size is no bound
    cache: str | None = None  # the longest cache lifetime that it asks for: "short" or "long"
    cites: bool = False
    has_audio: bool = False


def measure(body: dict[str, Any], size: int) -> Prompt:
    """Measure a request's prompt. `size` is the length in bytes of the JSON of `body`."""
    prompt = Prompt(size)
    unseen: list[tuple[str, Any]] = [("", body)]
    while unseen:
        within, node = unseen.pop()
        for key, value in node.items():
            kind = type(value)
            if kind is str:
                if key in SOURCES:
                    _note_source(prompt, f"{within} {node.get('type')} {key}", node, key)
            elif kind is list:
                unseen += [("", each) for each in value if type(each) is dict]
            elif kind is not dict or key in FREE_FORM:
                continue
            elif key in ("cache_control", "cachePoint"):
                is_long = prompt.cache == "long" or value.get("ttl") == "1h"
                prompt.cache = "long" if is_long else "short"
            elif key == "citations":
                prompt.cites = True
            else:
                unseen.append((f"{within[-50:]} {node.get('type')} {key}", value))
    return prompt


def _note_source(prompt: Prompt, labels: str, node: dict[str, Any], key: str) -> None:
    """Count a file. `labels` has the types and keys of the objects around it."""
    value = node[key]
    media_type = next((str(node[name]) for name in MEDIA_TYPES if name in node), "")
    is_inline = key in ("data", "bytes", "file_data")
    if value.startswith("data:") and ";base64," in value[:200]:
        media_type, is_inline = value[5:200], True
    elif key == "data" and not media_type:
        return  # redacted thinking, which is bounded as text is
    elif key == "url" and not node.keys() <= BESIDE_A_FILES_URL:
        return
    is_audio = media_type.startswith("audio/") or "audio" in labels
    prompt.has_audio |= is_audio
    if is_inline and (is_audio or media_type.startswith(TEXT_TYPES)):
        return  # these have fewer tokens than their base64 has bytes
    prompt.text_bytes -= len(value)
    if media_type.startswith("image/") or "image" in labels or "screenshot" in labels:
        prompt.images += 1
    else:
        prompt.files += 1


def likely_tokens(wire: Wire) -> int:
    """Estimate the input tokens of a request, for a reply that does not report them."""
    texts: list[str] = []
    has_tools = wire.body.get("tools") or wire.body.get("toolConfig")
    added = next((n for name, n in USUAL_FOR_TOOLS.items() if has_tools and name in wire.model), 0)
    unseen: list[tuple[str, Any]] = list(only(wire.body, PROMPT_FIELDS).items())
    while unseen:
        key, value = unseen.pop()
        if type(value) is list:
            unseen += [(key, each) for each in value]
        elif (
            type(value) is dict
            and key in FREE_FORM
            and "role" not in value
            and "call_id" not in value
        ):
            texts.append(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
        elif type(value) is dict:
            unseen += value.items()
            added += TOKENS_A_MESSAGE * ("role" in value)
        elif type(value) is int:
            added += key in ("input", "prompt")  # a prompt may be given as tokens
        elif type(value) is not str or key in NOT_PROMPT or key in OPAQUE:
            continue
        elif key in SOURCES:
            added += USUAL_AN_ATTACHMENT
        else:
            texts.append(value)
    return added + tokens.estimate(" ".join(texts), wire.model)
