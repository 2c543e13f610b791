"""What metering needs to know of a provider's format."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

import msgspec

Json = dict[str, Any]
# The errors that reading JSON with an unexpected structure can raise.
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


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


class Wire:
    """One request, and how to read the reply to it. Raises ValueError if it cannot be metered."""

    maker: ClassVar[str]  # the provider that defined this format, by its id in genai-prices
    flavor: ClassVar[str] = "default"  # the name of this format in genai-prices
    usage_field: ClassVar[str] = "usage"
    output: ClassVar[re.Pattern[bytes]]  # finds what the model wrote, in an unstreamed reply
    streamed_output: ClassVar[re.Pattern[bytes]]
    # A body that names a model and has one of these fields is taken to be in this format.
    telltales: ClassVar[tuple[str, ...]] = ("prompt", "input", "query", "training_file")
    caches_unasked: ClassVar[bool] = False  # the provider may bill cache writes without being asked

    cap: int | None = None  # the most output tokens that the request allows for each choice
    least_cap = 1
    choices = 1
    hides_usage = False  # we added the request for usage, so the caller must not see that event
    uncounted_bytes = 0  # the part of the request that `count_request` leaves out

    def __init__(self, path: str, body: Json) -> None:
        self.body = body
        self.changed: set[str] = set()  # the names of the fields that we have set
        self.model = self.model_in(path)
        self.streams = bool(body.get("stream"))
        self.read_request(path)

    @classmethod
    def has_its_shape(cls, path: str, body: Json) -> bool:
        """Whether a body that is sent to an unknown host is a request to a model."""
        if "input_file_id" in body or ("requests" in body and "/messages/" in path):
            return True  # a batch
        named = isinstance(body.get("model"), str) or "/deployments/" in path
        return named and not body.keys().isdisjoint(cls.telltales)

    def model_in(self, path: str) -> str:
        model = self.body.get("model")
        if not model or not isinstance(model, str):
            raise ValueError("it names no model")
        return model

    def read_request(self, path: str) -> None:
        raise NotImplementedError

    def write_cap(self, cap: int, provider: str) -> None:
        raise NotImplementedError

    def ask_for_usage(self) -> None:
        """Have a stream report its usage, in a format that does so only when asked."""

    def count_request(self, request: Request) -> tuple[str, Json] | None:
        """The URL and body that ask the provider for a free count of this request's input."""
        return None

    def is_cut(self, reply: Json) -> bool:
        """Whether the reply says that it stopped at the output cap."""
        return False

    def tier(self, reply: Json) -> dict[str, str]:
        """The service tier that the reply names, or else the tier that the request asked for."""
        return named("service_tier", reply.get("service_tier") or self.body.get("service_tier"))

    def assemble(self, first: Json, last: Json) -> tuple[Json, bool]:
        """A reply from the first and last events that had usage, and whether it is final."""
        raise NotImplementedError

    def side_calls(self, reply: Json) -> Iterator[Json]:
        """Usage for work that is billed but not in the reply's totals, such as compaction."""
        return iter(())

    def further_usage(self, reply: Json, counted: dict[str, Any]) -> dict[str, int]:
        """Counts that the reply has and genai-prices does not read."""
        return {}


def text_of(*fields: str, within: str | None = None) -> re.Pattern[bytes]:
    """A pattern for these JSON fields' non-empty strings. It never matches within a string."""
    names = "|".join(fields).encode()
    # Starting the search at the enclosing object is twice as fast as trying every key.
    start = rb'%b": ?\{.*?' % within.encode() if within else b""
    return re.compile(start + rb'"(?:%b)": ?"(?!")([^"\\]*+(?:\\.[^"\\]*+)*+)' % names)


def positive(value: object) -> int | None:
    """A count, read as leniently as a server might. Some take 0 or -1 to mean no limit."""
    try:
        count = msgspec.convert(value, int | None, strict=False)
    except msgspec.ValidationError:
        raise ValueError("its output cap or number of choices is not a whole number") from None
    return count if count and count > 0 else None


def with_path(request: Request, path: str) -> str:
    return str(request.url.copy_with(path=path))


def only(body: Json, names: str) -> Json:
    return {name: body[name] for name in names.split() if name in body}


def named(key: str, value: object) -> dict[str, str]:
    return {key: value.lower()} if isinstance(value, str) else {}
