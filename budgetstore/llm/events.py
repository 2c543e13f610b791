"""Watching a reply go by, in constant memory.

A stream is searched as bytes, a batch at a time, and only the events that report usage are parsed.
An event parser would not keep the bytes that the caller is owed, and would add a tenth to the work.
"""

import json
import re

from budgetstore.llm.prompts import BYTES_A_TOKEN
from budgetstore.llm.wires.wire import UNREADABLE, Json, Wire

BATCH = 16_384  # bytes
BREAKS = (b"\n\n", b"\r\n\r\n", b"\r\r")
EVENT = re.compile(rb"(?:[^\r\n]++(?:\r\n|\n|\r|$))++(?:\r\n|\n|\r|$)")


class Watcher:
    """Keeps the usage that a reply reports, and a measure of its output in case it reports none."""

    def __init__(self, wire: Wire) -> None:
        self.over_allowance = False
        self._wire = wire
        self._hides_usage = self._awaits_finish = wire.hides_usage
        self._has_usage = re.compile(rb'"%b": ?\{' % wire.usage_field.encode()).search
        self._unfinished = bytearray()  # the start of an event
        self._unread = bytearray()  # events that the caller has had
        self._patience = BATCH
        self._allowance: int | None = None
        self._read_bytes = self._pieces = self._text_bytes = 0
        self._first = self._last = b""  # of the events with usage

    @property
    def size(self) -> int:
        return self._read_bytes + len(self._unread)

    def allow(self, output_tokens: int | None) -> None:
        """Set `over_allowance` as soon as the output passes this."""
        self._allowance, self.over_allowance = output_tokens, False
        self.output_tokens()

    def feed(self, chunk: bytes, last: bool = False) -> bytes:
        """The events that this chunk completes, as the caller is to see them."""
        if self._unfinished or not chunk.endswith(BREAKS):
            chunk = self._completed_by(chunk, last)
        if self._awaits_finish and chunk.rfind(b'"finish_reason":"') > 0:
            # Many callers stop here, so it waits for the next event, which has the usage.
            self._awaits_finish = False
            if not (last or self._has_usage(chunk)):
                self._unfinished[:0] = chunk
                return b""
        self._unread += chunk
        if len(self._unread) > self._patience:
            self.output_tokens()
        if self._hides_usage:
            chunk = chunk.replace(b',"usage":null', b"")  # which asking for it puts in every event
            if chunk.rfind(b'"usage"') > 0:
                return EVENT.sub(self._unless_only_usage, chunk)
        return chunk

    def output_tokens(self) -> int:
        """An estimate, of all that was fed. Each piece of a stream is at least one token."""
        events, self._unread = bytes(self._unread), bytearray()
        self._read_bytes += len(events)
        pieces = self._wire.streamed_output.findall(events)
        self._pieces += len(pieces)
        self._text_bytes += sum(map(len, pieces))
        if found := self._has_usage(events):
            start = _after_last_break(events, 0, found.start())
            for event in filter(self._has_usage, EVENT.findall(events, start)):
                self._first, self._last = self._first or event, event
        tokens = max(self._pieces, -(-self._text_bytes // BYTES_A_TOKEN))
        room = BATCH if self._allowance is None else self._allowance - tokens
        self._patience = min(room, BATCH)  # so many bytes cannot hold more tokens
        self.over_allowance |= room < 0
        return tokens

    def reported(self) -> tuple[Json, bool]:
        """The stream as a reply with the usage so far, and whether that is its last word."""
        self.output_tokens()
        try:
            return self._wire.assemble(_data(self._first), _data(self._last))
        except UNREADABLE:
            return {}, False

    def _completed_by(self, chunk: bytes, last: bool) -> bytes:
        unfinished, start = self._unfinished, max(len(self._unfinished) - 3, 0)
        unfinished += chunk
        end = len(unfinished) if last else _after_last_break(unfinished, start, len(unfinished))
        events = bytes(unfinished[:end])
        del unfinished[:end]
        return events

    def _unless_only_usage(self, event: re.Match[bytes]) -> bytes:
        try:
            data = _data(event[0]) if self._has_usage(event[0]) else None
            return b"" if data and not data.get("choices") and not data.get("error") else event[0]
        except UNREADABLE:
            return event[0]


def tokens_written(wire: Wire, reply: bytes) -> int:
    """An estimate of a plain reply's output."""
    return -(-sum(map(len, wire.output.findall(reply))) // BYTES_A_TOKEN)


def _after_last_break(data: bytes | bytearray, start: int, end: int) -> int:
    found = ((data.rfind(each, start, end), len(each)) for each in BREAKS)
    return max((at + size for at, size in found if at >= 0), default=0)


def _data(event: bytes) -> Json:
    lines = (line[5:] for line in event.splitlines() if line.startswith(b"data:"))
    data: Json = json.loads(b"\n".join(lines))
    return data
