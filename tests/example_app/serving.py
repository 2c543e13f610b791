"""Run an example's server on loopback, and send it load."""

import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.waiting import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"


class Server:
    def __init__(self, process, log_file):
        self._process = process
        self._log_file = log_file

    @property
    def log(self):
        return self._log_file.read_text()

    def wait_for(self, text, times=1):
        def logged():
            assert self._process.poll() is None, self.log
            return self.log.count(text) >= times

        wait_until(logged)


@contextmanager
def running(arguments, folder, **variables):
    """Run `python -m` with these arguments, and end it and its workers afterwards."""
    log_file = folder / "server.log"
    with log_file.open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", *map(str, arguments)],
            cwd=folder,
            env=os.environ | {"PYTHONUNBUFFERED": "1"} | variables,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield Server(process, log_file)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(log_file.read_text()[-5_000:])  # which pytest shows if the test failed


def client_for(port):
    """Each request gets a new connection, which any worker may accept."""
    return httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        headers={"Connection": "close"},
        transport=httpx.HTTPTransport(retries=5),
        timeout=60,
        trust_env=False,
    )


def statuses(send, requests):
    """Count the answers to `send(number)`, with more at once than two default pools can lend."""
    with ThreadPoolExecutor(80) as threads:
        return Counter(answer.status_code for answer in threads.map(send, range(requests)))
