"""Reading AWS's binary event stream, in which Bedrock streams its replies."""

import base64
import json
import struct

from budgetstore.llm.wires.wire import UNREADABLE

PRELUDE = struct.Struct(">III")  # the sizes of the frame and of its headers, and a checksum
CHECKSUM = 4  # bytes, at the end of a frame
LARGEST_FRAME = 2**25
FAILURES = (b":exception-type", b":error-code")  # the headers of a frame that reports an error


class Frames:
    """Rewrites frames as server-sent events, so that a stream of either kind is scanned alike."""

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._is_broken = False

    def events_in(self, chunk: bytes) -> bytes:
        if self._is_broken:
            return b""
        data, at, events = self._unfinished, 0, []
        data += chunk
        while len(data) - at >= PRELUDE.size:
            size, headers_size, _ = PRELUDE.unpack_from(data, at)
            if not PRELUDE.size + headers_size + CHECKSUM <= size <= LARGEST_FRAME:
                self._is_broken = True
                break
            if len(data) - at < size:
                break
            start = at + PRELUDE.size + headers_size
            payload = _payload(data[at + PRELUDE.size : start], data[start : at + size - CHECKSUM])
            events.append(b"data:%b\n\n" % payload.translate(None, b"\r\n"))
            at += size
        del data[:at]
        return b"".join(events)


def _payload(headers: bytearray, payload: bytearray) -> bytes:
    if any(name in headers for name in FAILURES):
        return b'{"type":"error"}'
    if not headers.count(b"\x00\x05chunk"):
        return bytes(payload)
    try:  # InvokeModel wraps each of the model's own events in base64
        return base64.b64decode(json.loads(payload)["bytes"])
    except UNREADABLE:
        return b"{}"
