"""Reading a streamed reply's usage as the stream passes to the caller, in constant memory.

A stream is searched as bytes, a batch at a time, and only the events that report usage are parsed.
A full event parser would not preserve the exact bytes for the caller, and would be a tenth slower.
"""

import json
import re

from budgetstore.llm.wires.prompts import BYTES_A_TOKEN
from budgetstore.llm.wires.wire import UNREADABLE, Json, Wire

BATCH = 16_384  # bytes
BREAKS = (b"\n\n", b"\r\n\r\n", b"\r\r")
CUT = re.compile(rb'[rR]eason": ?"(?:length|max_tokens|max_output_tokens|MAX_TOKENS)"')
EVENT = re.compile(rb"(?:[^\r\n]++(?:\r\n|\n|\r|$))++(?:\r\n|\n|\r|$)")


class Watcher:
    """Keeps the usage that a stream reports, and an estimate of its output in case it has none."""

    def __init__(self, wire: Wire) -> None:
        self.needs_cover = False  # the stream needs a larger hold before any more is read
        self.cut = False  # an event has said that the output stopped at its cap
        self._wire = wire
        self._has_finished = False
        self._has_usage = re.compile(rb'"%b": ?\{' % wire.usage_field.encode()).search
        self._unfinished = bytearray()  # the start of an event whose end has not arrived
        self._unread = bytearray()  # events passed to the caller, but not yet scanned
        self._scan_after = BATCH
        self._output_limit: int | None = None
        self._read_bytes = self._pieces = self._text_bytes = 0
        self._first = self._last = b""  # the first and last events that reported usage

    @property
    def size(self) -> int:
        return self._read_bytes + len(self._unread)

    def limit_output(self, output_tokens: int | None) -> None:
        """Set `needs_cover` as soon as the output passes this many tokens."""
        self._output_limit, self.needs_cover = output_tokens, False
        self.output_tokens()

    def feed(self, chunk: bytes, last: bool = False) -> bytes:
        """Take in a chunk, and return the complete events to pass on to the caller."""
        if self._unfinished or not chunk.endswith(BREAKS):
            chunk = self._completed_by(chunk, last)
        hides_usage = self._wire.hides_usage
        if hides_usage and not self._has_finished and chunk.rfind(b'"finish_reason":"') > 0:
            # Many callers stop at this event, so hold it back until the usage event has arrived.
            self._has_finished = True
            if not (last or self._has_usage(chunk)):
                self._unfinished[:0] = chunk
                return b""
        self._unread += chunk
        if len(self._unread) > self._scan_after:
            self.output_tokens()
        if hides_usage:
            # We asked for usage and the caller did not, so remove what our asking has added.
            chunk = chunk.replace(b',"usage":null', b"")
            if chunk.rfind(b'"usage"') > 0:
                return EVENT.sub(self._unless_only_usage, chunk)
        return chunk

    def output_tokens(self) -> int:
        """Scan the new events, and estimate the output so far. Each delta is at least one token."""
        events, self._unread = bytes(self._unread), bytearray()
        self._read_bytes += len(events)
        pieces = self._wire.streamed_output.findall(events)
        self._pieces += len(pieces)
        self._text_bytes += sum(map(len, pieces))
        self.cut = self.cut or (b'eason"' in events and CUT.search(events) is not None)
        if found := self._has_usage(events):
            start = _after_last_break(events, 0, found.start())
            for event in filter(self._has_usage, EVENT.findall(events, start)):
                self._first, self._last = self._first or event, event
        tokens = max(self._pieces, -(-self._text_bytes // BYTES_A_TOKEN))
        room = BATCH if self._output_limit is None else self._output_limit - tokens
        self._scan_after = min(room, BATCH)  # n bytes hold at most n tokens
        self.needs_cover |= room < 0
        return tokens

    def reported(self) -> tuple[Json, bool]:
        """Return a reply made of the usage reported so far, and whether that usage is final."""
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
    """Estimate the output tokens of a reply that was not streamed, from the size of its text."""
    return -(-sum(map(len, wire.output.findall(reply))) // BYTES_A_TOKEN)


def _after_last_break(data: bytes | bytearray, start: int, end: int) -> int:
    found = ((data.rfind(each, start, end), len(each)) for each in BREAKS)
    return max((at + size for at, size in found if at >= 0), default=0)


def _data(event: bytes) -> Json:
    lines = (line[5:] for line in event.splitlines() if line.startswith(b"data:"))
    data: Json = json.loads(b"\n".join(lines))
    return data
