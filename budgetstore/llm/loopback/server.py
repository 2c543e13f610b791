"""The HTTP server, and the ways in which it can be told to fail."""

import json
import select
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from budgetstore.llm.loopback import anthropic, gemini, openai
from budgetstore.llm.loopback.rejections import rejection
from budgetstore.llm.loopback.replies import Event, Json, Reply, Served

PAID: dict[str, Callable[[Served], Json | Iterator[Event]]] = {
    "/chat/completions": openai.chat,
    "/responses": openai.responses,
    "/embeddings": openai.embeddings,
    "/messages": anthropic.messages,
    "enerateContent": gemini.generate_content,
}
COUNTS = {
    "/responses/input_tokens": "input_tokens",
    "/messages/count_tokens": "input_tokens",
    ":countTokens": "totalTokens",
}
GZIP = 31  # the `wbits` value by which zlib writes gzip


class Loopback:
    """Speaks OpenAI's, Anthropic's and Gemini's formats at `url`, inside `with`.

    It answers with the replies given to `script`, in order, and then with `default`.
    `served` lists every request, with the tokens that it was billed. Requests for a token count
    go to `counted` instead. They are told the next reply's `input_tokens`, and do not use it up.
    """

    def __init__(self, default: Reply | None = None) -> None:
        self.default = default or Reply()
        self.served: list[Served] = []
        self.counted: list[Served] = []
        self._script: deque[Reply] = deque()
        self._resumed = threading.Event()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def script(self, *replies: Reply) -> None:
        self._script.extend(replies)

    def resume(self) -> None:
        """Let stalled and paused replies continue. Later replies will not stall or pause."""
        self._resumed.set()

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.resume()
        self._server.shutdown()
        self._server.server_close()

    def _count(self, path: str, body: Json, size: int) -> int:
        reply = next(iter(self._script.copy()), self.default)
        self.counted.append(Served(path, body, reply))
        return reply.tokens_in(size)

    def _receive(self, path: str, body: Json) -> Served:
        try:
            reply = self._script.popleft()
        except IndexError:
            reply = self.default
        self.served.append(served := Served(path, body, reply))
        return served


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, loopback: Loopback) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.loopback = loopback


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        if len(content := self.rfile.read(length)) < length:
            raise ConnectionAbortedError
        is_json = content and "json" in self.headers.get("content-type", "")
        path = self.path.partition("?")[0]
        body, loopback = json.loads(content) if is_json else {}, self.server.loopback
        if field := next((field for end, field in COUNTS.items() if path.endswith(end)), None):
            return self._send(Reply(), {field: loopback._count(path, body, len(content))})
        served = loopback._receive(path, body)
        reply = served.reply
        answer = next((answer for end, answer in PAID.items() if path.endswith(end)), None)
        if reply.status != 200:
            error = {"type": "api_error", "code": reply.status, "message": "as scripted"}
            return self._send(reply, {"type": "error", "error": error})
        if answer is None:
            return self._send(reply, {"object": "list", "data": []})
        if rejected := rejection(served):
            served.rejected = True
            return self._send(replace(reply, status=rejected[0]), rejected[1])
        served.input_tokens = reply.tokens_in(len(content))
        result = answer(served)
        if reply.stalls:
            self._wait(served)
        return (
            self._send(reply, result) if isinstance(result, dict) else self._stream(served, result)
        )

    do_GET = do_DELETE = do_POST

    def _begin(self, reply: Reply, headers: dict[str, str]) -> None:
        self.send_response(reply.status)
        if reply.gzip:
            self.send_header("content-encoding", "gzip")
        if reply.status != 200:
            self.send_header("retry-after-ms", "1")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, reply: Reply, body: Json) -> None:
        content = json.dumps(body, indent=2).encode()
        if reply.gzip:
            content = zlib.compress(content, wbits=GZIP)
        headers = {"content-type": "application/json", "content-length": str(len(content))}
        self._begin(reply, headers)
        self.wfile.write(content[: reply.cut_after])
        self.close_connection |= reply.cut_after is not None

    def _stream(self, served: Served, events: Iterator[Event]) -> None:
        reply, packer = served.reply, zlib.compressobj(wbits=GZIP)
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        self._begin(reply, headers)
        is_gemini = "enerateContent" in served.path
        ending, separators = ("\r\n\r\n", None) if is_gemini else ("\n\n", (",", ":"))
        for name, data in events:
            text = data if isinstance(data, str) else json.dumps(data, separators=separators)
            event = ((f"event: {name}\n" if name else "") + f"data: {text}{ending}").encode()
            self._write(
                packer.compress(event) + packer.flush(zlib.Z_SYNC_FLUSH) if reply.gzip else event
            )
            written = served.output_tokens - served.reasoning_tokens
            if written == reply.cut_after:
                self.close_connection = True
                return
            if written == reply.pauses_after:
                self._wait(served)
            if reply.interval:
                time.sleep(reply.interval)
        if reply.gzip:
            self._write(packer.flush())
        self._write(b"")

    def _write(self, chunk: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def _wait(self, served: Served) -> None:
        while not self.server.loopback._resumed.is_set():
            # A waiting caller sends nothing, so a readable socket means that it has hung up.
            if select.select([self.connection], [], [], 0.005)[0]:
                served.hung_up = True
                raise ConnectionAbortedError
