"""What metering needs to know of a provider's format."""

import json
import re
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import msgspec

from budgetstore.llm.wires.reach import Reach

Json = dict[str, Any]
Counts = dict[str, Any]  # by the names that genai-prices gives to usage, and also "images"
Reader = Callable[[Json], Counts]  # the counts that genai-prices finds in a reply
# The errors that reading JSON with an unexpected structure can raise.
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, ArithmeticError)
NO_CAP_FIELD = 2**62  # as `least_cap`, this says that the format has no output cap to write
LONGEST_NAME = 2_048
VERTEX_TIER = "x-vertex-ai-llm-shared-request-type"  # a header
GOOGLES_PATH = re.compile(
    r"/publishers/[^/]+/models/|/v1beta/models/"
    r"|/(v1beta1?|projects/[^/]+/locations/[^/]+)/(interactions|cachedContents|tuningJobs)"
)
DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")


class Unbounded(ValueError):
    """A request cannot be metered. The message says why, and quotes nothing from the request."""


class Request(Protocol):
    """What a request of httpx and one of httpx2 have in common."""

    @property
    def method(self) -> str: ...
    @property
    def url(self) -> Any: ...
    @property
    def headers(self) -> Any: ...
    @property
    def content(self) -> bytes: ...


class Part(NamedTuple):
    """What one model used for a reply. A reply's first part is its answer."""

    counts: Counts
    model: str | None = None  # if None, the model that the request named
    estimated: bool = False


class Wire:
    """One request, and how to read the reply to it. Raises Unbounded if it cannot be metered."""

    maker: ClassVar[str]  # the provider that defined this format, by its id in genai-prices
    flavor: ClassVar[str] = "default"  # the name of this format in genai-prices
    # A body that names a model and has one of these fields is taken to be in this format.
    telltales: ClassVar[tuple[str, ...]] = ("prompt", "input", "query", "training_file")
    # The model must have all the prices in one of these sets.
    priced_by: ClassVar[tuple[set[str], ...]] = ({"input_mtok", "output_mtok"},)
    # An Azure deployment whose model is not known yet is held at the prices of this dear model.
    stand_in: ClassVar[str | None] = None
    framing: ClassVar[str | None] = "sse"  # or "aws", or None if a stream has no events
    usage_field: ClassVar[str] = "usage"
    in_usage: ClassVar[bytes] = b"_tokens"  # every event that reports usage has this text
    output: ClassVar[re.Pattern[bytes]]  # finds what the model wrote, in an unstreamed reply
    streamed_output: ClassVar[re.Pattern[bytes]]
    reports_tokens: ClassVar[bool] = True  # if not, `parts` does its own estimating

    cap: int | None = None  # the most output tokens that the request allows for each choice
    least_cap = 1
    choices = 1
    hides_usage = False  # we added the request for usage, so the caller must not see that event
    noteworthy: bytes | None = None  # events with this text are given to `assemble`
    outlives_stream = False  # the provider goes on writing after the stream is closed
    uncounted_bytes = 0  # the part of the request that `count_request` leaves out

    def __init__(self, request: Request, path: str, body: Json) -> None:
        self.body, self.path, self.headers = body, path, request.headers
        self.size = len(request.content)  # in bytes, less those of any uploaded files
        self.changed: set[str] = set()  # the names of the fields that we have set
        self.streams = bool(body.get("stream"))
        found = DEPLOYMENT.search(path)
        self.deployment = found[1] if found else None  # Azure serves this, whatever the body says
        self.model = model_name(self.named_model() or self.deployment)
        self.reach = Reach()
        self.read_request()
        self.asked_tier = self.tier({})

    @classmethod
    def parse(cls, request: Request) -> Json:
        body: Json = json.loads(request.content)
        return body

    @classmethod
    def has_its_shape(cls, path: str, body: Json) -> bool:
        """Whether a body that is sent to an unknown host is a request to a model."""
        if "input_file_id" in body or ("requests" in body and "/messages/" in path):
            return True  # a batch
        if GOOGLES_PATH.search(path):
            return True
        is_named = isinstance(body.get("model"), str) or "/deployments/" in path
        return is_named and not body.keys().isdisjoint(cls.telltales)

    def named_model(self) -> object:
        return self.body.get("model")

    def read_request(self) -> None:
        """Set `cap`, `reach` and the like."""
        raise NotImplementedError

    def write_cap(self, cap: int, seller: str | None) -> None:
        raise NotImplementedError

    def ask_for_usage(self) -> None:
        """Have a stream report its usage, in a format that does so only when asked."""

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        """The URL and body that ask the provider for a free count of this request's input."""
        return None

    def tier(self, reply: Json) -> dict[str, str]:
        """The service tier that the reply names, or else the tier that the request asked for."""
        stated = reply.get("service_tier") or self.body.get("service_tier")
        return named("service_tier", stated or self.headers.get(VERTEX_TIER))

    def assemble(self, first: Json, last: Json, notes: list[Json]) -> tuple[Json, bool]:
        """A reply from the first and last events that had usage, and whether it is final."""
        return last, True

    def parts(self, reply: Json, read: Reader) -> list[Part]:
        """What the provider bills for a reply. Raises one of UNREADABLE if it has no usage."""
        return [Part(read(reply), reply.get("model"))]

    def _set(self, fields: Json, name: str, value: object) -> None:
        fields[name] = value
        self.changed.add(name)


def is_failure(reply: Json) -> bool:
    """Whether a reply with a status of 200, or an event of a stream, reports an error."""
    kind = reply.get("type") or reply.get("object")
    return bool(reply.get("error")) or kind in ("error", "response.failed")


def text_of(*fields: str, within: str | None = None) -> re.Pattern[bytes]:
    """A pattern for these JSON fields' non-empty strings. It never matches within a string."""
    names = "|".join(fields).encode()
    # Starting the search at the enclosing object is twice as fast as trying every key.
    start = rb'%b": ?\{.*?' % within.encode() if within else b""
    return re.compile(start + rb'"(?:%b)": ?"(?!")([^"\\]*+(?:\\.[^"\\]*+)*+)' % names)


def model_name(value: object) -> str:
    if not value or not isinstance(value, str) or len(value) > LONGEST_NAME:
        raise Unbounded("it names no model")
    return value


def positive(value: object) -> int | None:
    """A count, read as leniently as a server might. Some take 0 or -1 to mean no limit."""
    try:
        count = None if value is None else msgspec.convert(value, int, strict=False)
    except msgspec.ValidationError:
        raise Unbounded("its output cap or number of choices is not a whole number") from None
    return count if count and count > 0 else None


def with_path(request: Request, path: str) -> str:
    return str(request.url.copy_with(path=path))


def only(body: Json, names: str) -> Json:
    return {name: body[name] for name in names.split() if name in body}


def named(key: str, value: object) -> dict[str, str]:
    return {key: value.lower()[:50]} if isinstance(value, str) else {}
