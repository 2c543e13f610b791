"""Cuts a connection on which the server has stopped answering.

Not every driver can time out a statement, and TCP notices nothing while the peer still acknowledges
packets. Shutting the socket down wakes any driver, which then reports an ordinary lost connection.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import ceil

from budgetstore.storage.connections import forks, interrupts
from budgetstore.storage.connections.drivers import Driver

_TICK = 0.1
_IDLE_TICKS = 10
_PAUSE = 0.5  # a tick that takes this many seconds shows that the process stood still


class _Watchdog(forks.PerProcess):
    """Checks deadlines in a background thread, which ends after a second with nothing to watch."""

    def after_fork_in_child(self) -> None:
        self.watched: set[Driver] = set()
        self._running = False

    def watch(self, driver: Driver) -> None:
        self.watched.add(driver)
        if not self._running:
            # No thread can start while the interpreter exits.
            with interrupts.ignoring_errors(RuntimeError):
                threading.Thread(target=self._run, name="budgetstore-watchdog", daemon=True).start()
                self._running = True

    def unwatch(self, driver: Driver | None) -> None:
        if driver is not None:
            driver.statement_deadline = 0
            self.watched.discard(driver)

    def _run(self) -> None:
        spared_until = 0.0
        while self.watched:
            self._running = True
            for _ in range(_IDLE_TICKS):
                before = time.monotonic()
                time.sleep(_TICK)
                now = time.monotonic()
                # If the whole process was paused, its deadlines passed through no fault of the
                # server's. Give the other threads half a second to catch up before cutting.
                if now - before > _PAUSE and before > spared_until:
                    spared_until = now + _PAUSE
                if now < spared_until:
                    continue
                for driver in list(self.watched):
                    silent = 0 < driver.statement_deadline < now and not _has_unread_answer(driver)
                    if (silent or 0 < driver.batch_deadline < now) and not driver.was_cut:
                        cut(driver)
            # Cleared before the loop checks `watched`, so that a driver added after that check
            # starts a new thread.
            self._running = False


watchdog = _Watchdog()


@contextmanager
def _socket_of(driver: Driver) -> Iterator[socket.socket]:
    """Borrow the driver's socket, without closing it afterwards."""
    borrowed = socket.SocketType(fileno=driver.fileno())
    try:
        yield borrowed  # type: ignore[misc]
    finally:
        borrowed.detach()


def _has_unread_answer(driver: Driver) -> bool:
    """If the server's answer is waiting to be read, this process is slow and the server is not."""
    with suppress(Exception), _socket_of(driver) as peer:
        peer.setblocking(False)  # every driver already keeps its socket non-blocking
        return bool(peer.recv(1, socket.MSG_PEEK))
    return False


def cut(driver: Driver) -> None:
    driver.was_cut = True
    with suppress(Exception), _socket_of(driver) as silent:  # it may be closed already
        silent.shutdown(socket.SHUT_RDWR)


def keep_alive(driver: Driver, timeout: float) -> None:
    """Turn on TCP keepalives, which find a dead server during statements that have no deadline."""
    seconds = min(ceil(timeout), 600)
    options = {"TCP_KEEPIDLE": seconds, "TCP_KEEPINTVL": ceil(seconds / 3), "TCP_KEEPCNT": 3}
    options["TCP_USER_TIMEOUT"] = 2_000 * seconds
    # A Unix socket refuses the TCP options.
    with interrupts.ignoring_errors(OSError), _socket_of(driver) as own:
        own.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in options.items():
            if hasattr(socket, name):
                own.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
