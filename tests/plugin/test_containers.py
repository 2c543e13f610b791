"""The container engine is found as testcontainers finds it. The engine here is a stand-in."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

USE_A_CONTEXT = """
import sys
from docker import ContextAPI

address = sys.argv[1]
context = ContextAPI.create_context("desktop", host=address)
context.endpoints["docker"]["Host"] = address  # or it would be rewritten to use TLS
context.save()

from testcontainers.core.docker_client import get_docker_host
assert get_docker_host() == address  # or the machine's own engine would be asked

from budgetstore.testing.postgres import find_postgres
with find_postgres():
    pass
"""


class Engine(BaseHTTPRequestHandler):
    """Says that it is alive, and refuses all else."""

    def do_GET(self):
        self.server.asked.append(self.path)
        alive = self.path.endswith(("/version", "/_ping"))
        body = b"OK" if self.path.endswith("/_ping") else b'{"ApiVersion": "1.44"}'
        self.send_response(200 if alive else 500)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def engine():
    with ThreadingHTTPServer(("127.0.0.1", 0), Engine) as server:
        server.asked = []
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_engine_of_the_docker_context_is_asked_for_postgresql(engine, tmp_path):
    (tmp_path / ".docker").mkdir()
    (tmp_path / ".docker" / "config.json").write_text('{"currentContext": "desktop"}')
    environment = {
        "HOME": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "PYTHONWARNINGS": "error::DeprecationWarning:budgetstore.testing.postgres",
        "TESTCONTAINERS_RYUK_DISABLED": "true",
    }
    command = [sys.executable, "-c", USE_A_CONTEXT, f"tcp://127.0.0.1:{engine.server_port}"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert any("postgres:17" in path for path in engine.asked), result.stderr
