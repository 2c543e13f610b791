"""Ends a wait on a connection that has gone silent.

No driver can time out a statement's answer, and TCP notices nothing while the peer still
acknowledges. Shutting the socket down wakes any of them, with an ordinary lost connection.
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


class _Watchdog:
    """Its thread runs only while calls are being made."""

    def __init__(self) -> None:
        self.after_fork_in_child()
        forks.watch(self)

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

    def _run(self) -> None:
        spared_until = 0.0
        while self.watched:
            self._running = True
            for _ in range(_IDLE_TICKS):
                before = time.monotonic()
                time.sleep(_TICK)
                now = time.monotonic()
                # After a pause of the whole process, answers may be waiting that nobody has read.
                if now - before > _PAUSE and before > spared_until:
                    spared_until = now + _PAUSE
                if now < spared_until:
                    continue
                for driver in list(self.watched):
                    overdue = 0 < driver.due < now and not _has_unread_answer(driver)
                    if (overdue or 0 < driver.all_due < now) and not driver.silenced:
                        cut(driver)
            self._running = False  # before the last look, so that no newcomer goes unwatched


watchdog = _Watchdog()


@contextmanager
def _socket_of(driver: Driver) -> Iterator[socket.socket]:
    """The driver's own socket, which stays open, and as blocking as it was."""
    borrowed = socket.SocketType(fileno=driver.fileno())
    try:
        yield borrowed  # type: ignore[misc]
    finally:
        borrowed.detach()


def _has_unread_answer(driver: Driver) -> bool:
    """If the server has answered, then the delay is in the thread that has yet to read."""
    with suppress(Exception), _socket_of(driver) as peer:
        peer.setblocking(False)  # as every driver already has it
        return bool(peer.recv(1, socket.MSG_PEEK))
    return False


def cut(driver: Driver) -> None:
    driver.silenced = True
    with suppress(Exception), _socket_of(driver) as silent:  # the driver may have just closed it
        silent.shutdown(socket.SHUT_RDWR)


def keep_alive(driver: Driver, patience: float) -> None:
    """Have TCP notice a dead peer during the long statements that the watchdog leaves alone."""
    seconds = min(ceil(patience), 600)
    options = {"TCP_KEEPIDLE": seconds, "TCP_KEEPINTVL": ceil(seconds / 3), "TCP_KEEPCNT": 3}
    options["TCP_USER_TIMEOUT"] = 2_000 * seconds
    with interrupts.ignoring_errors(OSError), _socket_of(driver) as own:  # as on a Unix socket
        own.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in options.items():
            if hasattr(socket, name):
                own.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
