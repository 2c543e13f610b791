"""llama.cpp's server, and its own counts, which it keeps apart from the usage in its replies."""

import re
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx2

from tests.support.waiting import wait_until

OPTIONS = (
    *("--host", "127.0.0.1", "--offline", "--no-webui", "--metrics", "--temp", "0"),
    *("--parallel", "1", "--threads", "1", "--ctx-size", "4096", "--cache-ram", "0"),
    *("--embeddings", "--pooling", "mean"),
    *("--chat-template-file", str(Path(__file__).with_name("chat.jinja"))),
)


class Counts(NamedTuple):
    read: int  # tokens of prompts that were not in the cache
    written: int


class Server:
    def __init__(self, http):
        self.url, self._http = str(http.base_url), http
        self._counted = Counts(0, 0)

    def new_counts(self):
        """What the server has done since this was last called. It waits for the server to stop."""
        wait_until(lambda: self._metrics()["requests_processing"] == 0)
        metrics, before = self._metrics(), self._counted
        # One request runs at a time, and a prompt fits one batch, so each pass writes one token.
        # The server's `tokens_predicted_total` leaves out the requests that were cancelled.
        self._counted = Counts(metrics["prompt_tokens_total"], metrics["n_decode_total"])
        return Counts(self._counted.read - before.read, self._counted.written - before.written)

    def tokens_in(self, text):
        return len(self._http.post("/tokenize", json={"content": text}).json()["tokens"])

    def forget(self):
        """Replace the cached prompt with one that shares no token with a chat."""
        self._http.post("/completion", json={"prompt": "0", "n_predict": 1}).raise_for_status()
        self.new_counts()

    def _metrics(self):
        found = re.findall(r"^llamacpp:(\w+) (\d+)$", self._http.get("/metrics").text, re.MULTILINE)
        return {name: int(count) for name, count in found}


@contextmanager
def serving(model):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    command = ["llama-server", "--model", model, "--port", str(port), *OPTIONS]
    http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
    with http, subprocess.Popen(command) as process:

        def is_ready():
            assert process.poll() is None, "llama-server has ended"
            with suppress(httpx2.ConnectError):
                return http.get("/health").is_success
            return False

        try:
            wait_until(is_ready)
            yield Server(http)
        finally:
            process.kill()
