"""What metering needs to know of a provider's format."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec

Json = dict[str, Any]
# The errors that reading JSON with an unexpected structure can raise.
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Wire:
    """One request, and how to read the reply to it. Raises ValueError if it cannot be metered."""

    maker: ClassVar[str]  # the provider that defined this format, by its id in genai-prices
    flavor: ClassVar[str] = "default"  # the name of this format in genai-prices
    usage_field: ClassVar[str] = "usage"
    output: ClassVar[re.Pattern[bytes]]  # finds what the model wrote, in an unstreamed reply
    streamed_output: ClassVar[re.Pattern[bytes]]
    caches_unasked: ClassVar[bool] = False  # the provider may bill cache writes without being asked

    cap: int | None = None  # the most output tokens that the request allows for each choice
    least_cap = 1
    choices = 1
    hides_usage = False  # we added the request for usage, so the caller must not see that event
    changed = False  # we edited the body, so it must be encoded again

    def __init__(self, path: str, body: Json) -> None:
        self.body = body
        self.model = self.model_in(path)
        self.streams = bool(body.get("stream"))
        self.read_request(path)

    def model_in(self, path: str) -> str:
        model = self.body.get("model")
        if not model or not isinstance(model, str):
            raise ValueError("it names no model")
        return model

    def read_request(self, path: str) -> None:
        raise NotImplementedError

    def write_cap(self, cap: int, provider: str) -> None:
        raise NotImplementedError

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


def named(key: str, value: object) -> dict[str, str]:
    return {key: value.lower()} if isinstance(value, str) else {}
