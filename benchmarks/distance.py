"""A loopback proxy that puts PostgreSQL a millisecond away."""

import multiprocessing
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import make_url

ROUND_TRIP = 0.001


def _relay(source: socket.socket, sink: socket.socket, delay: float) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 20):
            if delay:
                time.sleep(delay)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_RDWR)


def _serve(listener: socket.socket, server: tuple[str, int]) -> None:
    while True:
        near, far = listener.accept()[0], socket.create_connection(server)
        for side in (near, far):
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # All of the delay is on the way there, which halves the proxy's own wake-ups.
        for arguments in ((near, far, ROUND_TRIP), (far, near, 0)):
            threading.Thread(target=_relay, args=arguments, daemon=True).start()


@contextmanager
def far_away(url: str) -> Iterator[str]:
    direct = make_url(url)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(listener, (direct.host, direct.port or 5432))
        )
        proxy.start()
        try:
            proxied = direct.set(host="127.0.0.1", port=listener.getsockname()[1])
            yield proxied.render_as_string(hide_password=False)
        finally:
            proxy.kill()
            proxy.join()
