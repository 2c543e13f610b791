"""What metering needs to know of a provider's format."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

import msgspec

Json = dict[str, Any]
# What reading JSON of another shape than was expected can raise.
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Wire:
    """One request, and how to read the reply to it. Raises ValueError if it cannot be metered."""

    maker: ClassVar[str]  # whose format it is, as genai-prices names them
    flavor: ClassVar[str] = "default"  # and its name for the format
    usage_field: ClassVar[str] = "usage"
    output: ClassVar[re.Pattern[bytes]]  # finds what the model wrote, in a plain reply
    streamed_output: ClassVar[re.Pattern[bytes]]
    caches_unasked: ClassVar[bool] = False

    cap: int | None = None  # on the output of each choice
    least_cap = 1
    choices = 1
    hides_usage = False  # the caller did not ask for the event that reports it
    changed = False  # so the body has to be encoded again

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
        """The tier that served the reply or, if it does not say, the one that was asked for."""
        return named("service_tier", reply.get("service_tier") or self.body.get("service_tier"))

    def assemble(self, first: Json, last: Json) -> tuple[Json, bool]:
        """A reply from the first and last events that had usage, and whether it is final."""
        raise NotImplementedError

    def side_calls(self, reply: Json) -> Iterator[Json]:
        """Further replies, for work that is billed but left out of this one's usage."""
        return iter(())

    def further_usage(self, reply: Json, counted: dict[str, Any]) -> dict[str, int]:
        """Counts that the reply has and genai-prices does not read."""
        return {}


def text_of(*fields: str, within: str | None = None) -> re.Pattern[bytes]:
    """Finds these fields' non-empty strings. Inside a string, their quotes would be escaped."""
    names = "|".join(fields).encode()
    # Starting from the object that has them is twice as fast as trying every key.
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
