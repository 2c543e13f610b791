"""Which changes a request can take: none if it is signed, and none that its server has rejected.

Metering may add two things to a request: an output cap, and the option that makes a stream report
its usage. No list says which servers take them, so this is learned from their errors, which
cost nothing.
"""

import re
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass, replace
from math import inf
from time import monotonic

import httpx2

REJECTED = (400, 422)
MOST_LOWERINGS = 4
LOWEST_GUESS = 1_024  # no server has a lower maximum for an output cap
MOST_REMEMBERED, REMEMBERED_FOR = 1_024, 3_600  # models, and seconds

_SIGNED_HEADERS = ("signature", "content-digest", "digest", "content-md5", "x-amz-content-sha256")
_USAGE_OPTION = re.compile(r"stream_options|include_usage")
_OUTPUT_CAP = re.compile(r"max[\w ]{0,20}tokens|maximum context|context (length|window|size)")
_UNKNOWN_FIELD = re.compile(r"unknown|unrecogni|unsupported|unexpected|extra |not (permit|allow)")

Key = tuple[bytes, str, str]  # a server's address, the path, and the model


@dataclass(frozen=True)
class Tolerance:
    takes_usage_option: bool = True
    takes_cap: bool = True
    highest_cap: float = inf
    lowerings: int = 0
    depends_on_prompt: bool = False  # the cap was too high for what the prompt left of the context

    def after(self, error: str, changed: Collection[str], cap: int) -> "Tolerance | None":
        """What to try after this error, or None if the error is not about a field in `changed`."""
        error = error.lower()
        if "stream_options" in changed and _USAGE_OPTION.search(error):
            return replace(self, takes_usage_option=False)
        if {*changed} <= {"stream_options"} or not _OUTPUT_CAP.search(error):
            return None
        about_context = "context" in error
        lower = _lower_cap(cap, error)
        is_too_high = about_context or not _UNKNOWN_FIELD.search(error)
        if is_too_high and lower >= LOWEST_GUESS and self.lowerings < MOST_LOWERINGS:
            return Tolerance(
                self.takes_usage_option, True, lower, self.lowerings + 1, about_context
            )
        return None if about_context else replace(self, takes_cap=False)


ANY_CHANGE = Tolerance()
NO_CHANGE = Tolerance(takes_usage_option=False, takes_cap=False)
_remembered: OrderedDict[Key, tuple[Tolerance, float]] = OrderedDict()


def tolerance_of(request: httpx2.Request, model: str) -> Tolerance:
    if _is_signed(request):
        return NO_CHANGE
    if not _remembered:
        return ANY_CHANGE
    tolerance, until = _remembered.get(_key(request, model), (ANY_CHANGE, inf))
    return tolerance if monotonic() < until else ANY_CHANGE


def remember(request: httpx2.Request, model: str, tolerance: Tolerance) -> None:
    """Note what a server has just accepted, so that later calls need not be rejected first."""
    highest_cap = inf if tolerance.depends_on_prompt else tolerance.highest_cap
    lasting = Tolerance(tolerance.takes_usage_option, tolerance.takes_cap, highest_cap)
    _remembered[_key(request, model)] = lasting, monotonic() + REMEMBERED_FOR
    if len(_remembered) > MOST_REMEMBERED:
        _remembered.popitem(last=False)


def _key(request: httpx2.Request, model: str) -> Key:
    return request.url.netloc, request.url.path, model


def _is_signed(request: httpx2.Request) -> bool:
    headers = {name.lower(): value for name, value in request.headers.raw}
    in_authorization = b"signature=" in headers.get(b"authorization", b"").lower()
    return in_authorization or any(name.encode() in headers for name in _SIGNED_HEADERS)


def _lower_cap(rejected: int, error: str) -> int:
    """The maximum that an error seems to state, or else the next lower power of two.

    A wrong guess is safe, because the guess is sent as the cap and is what is held.
    """
    numbers = (int(each.replace(",", "")) for each in re.findall(r"\d[\d,]{3,8}", error))
    stated = [number for number in numbers if LOWEST_GUESS <= number < rejected]
    return max(stated, default=1 << (rejected - 1).bit_length() >> 1)
