"""OpenAI's image generation and editing, which are billed by the token or by the image."""

import math
import re

from budgetstore.llm.wires import tokens
from budgetstore.llm.wires.formats import forms
from budgetstore.llm.wires.wire import (
    NO_CAP_FIELD,
    Counts,
    Json,
    Part,
    Reader,
    Request,
    Unbounded,
    Wire,
    positive,
    text_of,
)

# The output tokens of GPT Image 1 and 1.5, for a square and for a larger image.
FIRST_MODELS = re.compile(r"gpt-image-1|chatgpt-image")
FIRST_TOKENS = {"low": (272, 408), "medium": (1_056, 1_584), "high": (4_160, 6_240)}
# Later models lay a grid over the image, with at most this many cells on its longer side.
GRID, FINEST_GRID, LARGEST = {"low": 16, "medium": 48}, 96, (2_880, 2_880)
MOST_IMAGES = 1_000
A_PARTIAL_IMAGE = 100  # tokens
MOST_TEXT = 1_024  # output tokens, which some models write beside an image


class Images(Wire):
    maker, flavor = "openai", "images"
    priced_by = ({"images"}, {"input_mtok", "output_mtok"})
    output = streamed_output = text_of("b64_json", "url")
    reports_tokens = False
    least_cap = NO_CAP_FIELD

    @classmethod
    def parse(cls, request: Request) -> Json:
        return forms.parse(request)

    def read_request(self) -> None:
        self.choices = self.reach.units["images"] = positive(self.body.get("n")) or 1
        if self.choices > MOST_IMAGES:
            raise Unbounded(f"it asks for more than {MOST_IMAGES:,} images")
        self.cap = most_tokens(self.model, self.body)
        files = [each for name in ("image", "mask") for each in self.body.get(name) or ()]
        uploads = [each for each in files if isinstance(each, bytes)]
        self.size -= sum(map(len, uploads))
        self.reach.uploads = len(uploads)

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        made = len(reply["data"]) if isinstance(reply.get("data"), list) else self.choices
        usage = reply.get("usage")
        # In a stream, each image's event has its own usage, and only the last event is kept.
        if (
            isinstance(usage, dict)
            and usage.get("output_tokens")
            and (made == 1 or "data" in reply)
        ):
            return [Part(counts_in(usage) | {"images": made})]
        each = likely_counts(self.model, self.body | reply)
        counts = {name: count * made for name, count in each.items()}
        return [Part(counts, estimated=True)]


def most_tokens(model: str, settings: Json) -> int:
    """The most output tokens for one image. "auto" may choose the finest and largest."""
    partial = A_PARTIAL_IMAGE * (positive(settings.get("partial_images")) or 0)
    return _image_tokens(model, settings) + partial + MOST_TEXT


def likely_counts(model: str, settings: Json) -> Counts:
    """The counts for an image of a known size and quality, if its reply reports none."""
    prompt = str(settings.get("revised_prompt") or settings.get("prompt") or "")
    written = _image_tokens(model, settings)
    counts = {"output_tokens": written, "output_image_tokens": written, "images": 1}
    return counts | {"input_tokens": tokens.estimate(prompt, model)}


def counts_in(usage: Json) -> Counts:
    """Read the usage of an image, or of the image tool. Output that is not itemized is image."""
    read, written = (usage.get(f"{way}_tokens_details") or {} for way in ("input", "output"))
    return {
        "input_tokens": usage.get("input_tokens") or 0,
        "input_image_tokens": read.get("image_tokens") or 0,
        "output_tokens": usage["output_tokens"],
        "output_image_tokens": written.get("image_tokens") or usage["output_tokens"],
        "images": 1,
    }


def _image_tokens(model: str, settings: Json) -> int:
    quality = str(settings.get("quality"))
    size = re.fullmatch(r"([1-9]\d{1,4})x([1-9]\d{1,4})", str(settings.get("size")))
    short, long = sorted(map(int, size.groups())) if size else LARGEST
    if FIRST_MODELS.search(model):
        return FIRST_TOKENS.get(quality, FIRST_TOKENS["high"])[long > 1_024]
    cells = GRID.get(quality, FINEST_GRID)
    return math.ceil(cells * math.ceil(cells * short / long) * (2e6 + short * long) / 4e6)
