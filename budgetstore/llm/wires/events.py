"""Reading a streamed reply's usage as the stream passes to the caller, in constant memory.

A stream is searched as bytes, a batch at a time, and only the events that report usage are parsed.
A full event parser would not preserve the exact bytes for the caller, and would be a tenth slower.
"""

import json
import re
from collections import deque
from collections.abc import Iterator

from budgetstore.llm.wires.frames import Frames
from budgetstore.llm.wires.tokens import estimate_escaped
from budgetstore.llm.wires.wire import UNREADABLE, Json, Wire, is_failure

BATCH = 12_288  # bytes
SKIPS = 15  # batches of plain text, after each one that is scanned
NO_USAGE, UNFINISHED_CHOICE = b',"usage":null', b'"finish_reason":null}]'
SHORTEST_EVENT = 64  # bytes, in the chat format
MOST_NOTES = 16
BREAKS = (b"\n\n", b"\r\n\r\n", b"\r\r")
EVENT = re.compile(rb"(?:[^\r\n]++(?:\r\n|\n|\r|$))++(?:\r\n|\n|\r|$)")
# The lookbehinds keep out a tool's argument that is merely called "reason".
CUT = re.compile(
    rb'eason": ?"(?:max_output_tokens"|(?:(?<=[_a-z][rR]eason":")|(?<=[_a-z][rR]eason": "))'
    rb'(?:length|max_tokens|MAX_TOKENS)")'
)


class Watcher:
    """Keeps the usage that a stream reports, and an estimate of its output in case it has none."""

    def __init__(self, wire: Wire) -> None:
        self.cut = False  # an event has said that the output stopped at its cap
        self.failed = False  # an event has reported an error before any output
        self._wire = wire
        self._frames = Frames() if wire.framing == "aws" else None
        self._has_finished = False
        self._has_usage = re.compile(rb'"%b": ?\{' % wire.usage_field.encode()).search
        self._marks = [mark for mark in (wire.in_usage, wire.noteworthy) if mark]
        self._unfinished = bytearray()  # the start of an event whose end has not arrived
        self._unread = bytearray()  # events passed to the caller, but not yet scanned
        self._skipped = bytearray()  # the last batch, if it was not scanned
        self._needs_framing = wire.framing != "sse"  # the next chunk does not start an event
        self._read_bytes = self._skips_left = 0
        self._tokens = self._tokens_a_byte = 0.0
        self._first = self._last = b""  # the first and last events that reported usage
        self._notes: deque[bytes] = deque(maxlen=MOST_NOTES)

    @property
    def size(self) -> int:
        return self._read_bytes + len(self._unread)

    def feed(self, chunk: bytes, last: bool = False) -> bytes:
        """Take in a chunk, and return what to pass on to the caller."""
        if self._needs_framing or chunk[-2:] != b"\n\n":
            if self._wire.framing != "sse":
                return self._feed_frames(chunk)
            chunk = self._completed_by(chunk, last)
        unread = self._unread
        if self._wire.hides_usage:
            before, null, after = chunk.partition(NO_USAGE)
            if null and len(after) < SHORTEST_EVENT and before.endswith(UNFINISHED_CHOICE):
                chunk = before + after  # the usual chunk, which is one event from mid-answer
                unread += chunk
            else:
                chunk = self._without_usage(chunk, last)
        else:
            unread += chunk
        if len(unread) > BATCH:
            self._skim()
        return chunk

    def output_tokens(self) -> int:
        """Estimate the output so far. Each delta is at least one token."""
        self._scan()
        return round(self._tokens)

    def reported(self) -> tuple[Json, bool]:
        """Return a reply made of the usage reported so far, and whether that usage is final."""
        self._scan()
        try:
            notes = [_data(event) for event in self._notes]
            return self._wire.assemble(_data(self._first), _data(self._last), notes)
        except UNREADABLE:
            return {}, False

    def _feed_frames(self, chunk: bytes) -> bytes:
        if self._frames is not None:
            self._unread += self._frames.events_in(chunk)
        if len(self._unread) > BATCH:
            self._skim()
        return chunk

    def _skim(self) -> None:
        """Scan a full batch, unless it is more of the same text as the last batch that was scanned.

        The text matters only if the stream never reports its usage, so a sample of it is enough.
        """
        unread = self._unread
        found = max(map(unread.rfind, self._marks))  # this is several times faster than `find`
        if found >= 0 or not self._skips_left or len(unread) > 2 * BATCH:
            before, size = self._tokens, len(unread)
            is_first = not before
            self._scan()
            self._tokens_a_byte = (self._tokens - before) / size
            self._skips_left = 0 if is_first or not self._tokens_a_byte else SKIPS
            return
        self._skips_left -= 1
        self._read_bytes += len(unread)
        self._tokens += len(unread) * self._tokens_a_byte
        self._skipped, self._unread = unread, bytearray()

    def _scan(self) -> None:
        # The event that says why the output stopped comes just before the usage, or the end.
        self.cut = self.cut or CUT.search(self._skipped) is not None
        self._skipped = bytearray()
        if not self._unread:
            return
        wire, events, self._unread = self._wire, bytes(self._unread), bytearray()
        self._read_bytes += len(events)
        pieces = wire.streamed_output.findall(events)
        self._tokens += max(len(pieces), estimate_escaped(pieces, wire.model))
        self.cut = self.cut or CUT.search(events) is not None
        if found := self._has_usage(events):
            for event in filter(self._has_usage, _events_from(events, found.start())):
                self._first, self._last = self._first or event, event
        if wire.noteworthy and (at := events.find(wire.noteworthy)) >= 0:
            self._notes += (each for each in _events_from(events, at) if wire.noteworthy in each)
        # Output that follows an error shows that the error was not the stream's end.
        self.failed = not self._tokens and (
            self.failed or any(map(_reports_failure, _events_from(events, 0)))
        )

    def _without_usage(self, chunk: bytes, last: bool) -> bytes:
        """Remove what our asking for usage has added, since the caller did not ask for it."""
        if not self._has_finished and chunk.rfind(b'"finish_reason":"') > 0:
            # Many callers stop at this event, so hold it back until the usage event has arrived.
            self._has_finished = True
            if not (last or self._has_usage(chunk)):
                self._unfinished[:0] = chunk
                self._needs_framing = True
                return b""
        self._unread += chunk
        chunk = chunk.replace(NO_USAGE, b"")
        at = chunk.find(b'"usage"')
        if at < 0:
            return chunk
        start = _after_last_break(chunk, 0, at)
        return chunk[:start] + EVENT.sub(self._unless_only_usage, chunk[start:])

    def _completed_by(self, chunk: bytes, last: bool) -> bytes:
        unfinished, start = self._unfinished, max(len(self._unfinished) - 3, 0)
        unfinished += chunk
        end = len(unfinished) if last else _after_last_break(unfinished, start, len(unfinished))
        events = bytes(unfinished[:end])
        del unfinished[:end]
        self._needs_framing = bool(unfinished)
        return events

    def _unless_only_usage(self, event: re.Match[bytes]) -> bytes:
        try:
            data = _data(event[0]) if self._has_usage(event[0]) else None
            return b"" if data and not data.get("choices") and not data.get("error") else event[0]
        except UNREADABLE:
            return event[0]


def _events_from(events: bytes, at: int) -> Iterator[bytes]:
    """The event that has this position, and those after it."""
    return (found[0] for found in EVENT.finditer(events, _after_last_break(events, 0, at)))


def _after_last_break(data: bytes | bytearray, start: int, end: int) -> int:
    after = 0
    for each in BREAKS:  # each search starts at the break found so far, so that it is short
        if (at := data.rfind(each, max(start, after - 1), end)) >= 0:
            after = at + len(each)
    return after


def _reports_failure(event: bytes) -> bool:
    try:
        return (b"error" in event or b"failed" in event) and is_failure(_data(event))
    except UNREADABLE:
        return False


def _data(event: bytes) -> Json:
    lines = (line[5:] for line in event.splitlines() if line.startswith(b"data:"))
    data: Json = json.loads(b"\n".join(lines))
    return data
