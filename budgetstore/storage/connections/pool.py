"""The connections that all stores on an engine keep beside the application's.

A call that borrowed from the application's pool could wait for a connection that its own
request is holding.
"""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from sqlalchemy import Engine, NullPool, Pool, SingletonThreadPool, StaticPool
from sqlalchemy.util import await_only

from budgetstore.storage.connections import faults, file_locks, forks, internals
from budgetstore.storage.connections.link import Link
from budgetstore.storage.connections.server_clock import ServerClock
from budgetstore.storage.connections.watchdog import cut

POOL_SIZE = 16
_CROWDED_FOR = 1.0  # seconds without trying for one more connection, after the server refused one
_pools: "WeakValueDictionary[int, SidePool]" = WeakValueDictionary()


def pool_beside(engine: Engine) -> "SidePool":
    root = internals.root_of(engine)
    return _pools.get(id(root)) or _pools.setdefault(id(root), SidePool(root))


class _Waiter:
    """A caller that is handed the next free link, so that a busy one cannot keep taking it back."""

    def __init__(self, user: object, loop: asyncio.AbstractEventLoop | None) -> None:
        self.user, self._loop = user, loop
        self._signal: Any = loop.create_future() if loop else threading.Lock()
        self._woken = False
        if not isinstance(self._signal, asyncio.Future):
            self._signal.acquire()

    def wait(self, seconds: float) -> None:
        if self._loop is None:
            self._signal.acquire(timeout=min(max(seconds, 0), threading.TIMEOUT_MAX))
        else:
            await_only(asyncio.wait([self._signal], timeout=seconds))

    def wake(self) -> None:
        if self._woken:
            return
        self._woken = True
        if self._loop is None:
            self._signal.release()
        else:
            with suppress(RuntimeError):  # its loop has closed
                self._loop.call_soon_threadsafe(self._signal.set_result, None)


class _Shelf:
    """The links of one event loop, or of all threads."""

    def __init__(self) -> None:
        self.links: list[Link] = []
        self.waiters: deque[_Waiter] = deque()
        self.crowded_until = 0.0


class SidePool:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.stores: WeakSet[object] = WeakSet()
        self.size: int | None = None  # the largest that a store has asked for
        self._is_async, self._on_sqlite = engine.dialect.is_async, engine.name == "sqlite"
        # The engine's one connection is all there is, as when the database is in its memory.
        self.single = isinstance(engine.pool, StaticPool | SingletonThreadPool) or (
            self._on_sqlite and engine.url.database in (None, "", ":memory:")
        )
        self.connects_each_time = isinstance(engine.pool, NullPool)
        self.seeks_primary = False
        self.server_clock = ServerClock()
        self._unsafe = False
        self._start()
        internals.on_dispose(engine, self.close)  # which also keeps this as long as the engine
        forks.watch(self)

    def _start(self) -> None:
        self._pid = os.getpid()
        self._mutex, self._fork_gate = threading.RLock(), threading.RLock()
        self._shelves: dict[object, _Shelf] = {}
        self._tried: Pool | None = None
        self._first: dict[object, object] = {}

    def _links(self) -> list[Link]:
        return [link for shelf in list(self._shelves.values()) for link in shelf.links]

    def in_use(self) -> int:
        return sum(link.user is not None for link in self._links())

    def _shelf(self) -> _Shelf:
        if self._pid != os.getpid():  # forked by a server that runs no hooks
            self.after_fork_in_child()
        # An async driver's connection belongs to the loop that opened it.
        loop = asyncio.get_running_loop() if self._is_async and not self.single else None
        shelf = self._shelves.get(loop)
        if shelf is None:
            shelf = self._shelves.setdefault(loop, _Shelf())
            self._forget_ended_loops()
        return shelf

    def take(self, user: object, patience: float) -> Link:
        """A link, open or not. Whatever happens from here on, call `give_back(user)`."""
        shelf = self._shelf()
        if self._unsafe:
            raise file_locks.forked_in_a_transaction()
        deadline = None
        while True:
            with self._fork_gate, self._mutex:
                link = self._free_link(shelf)
                if link is not None:
                    link.user = user
                    return link
                waiter = _Waiter(user, asyncio.get_running_loop() if self._is_async else None)
                deadline = deadline or monotonic() + patience
                if monotonic() >= deadline:
                    raise faults.no_connection()

                shelf.waiters.append(waiter)
            waiter.wait(deadline - monotonic())
            with self._mutex:
                if waiter in shelf.waiters:
                    shelf.waiters.remove(waiter)
                for link in shelf.links:
                    if link.user is user:
                        return link

    def _free_link(self, shelf: _Shelf) -> Link | None:
        for link in shelf.links:
            if link.user is None:
                return link
        size = 1 if self.single else self.size or POOL_SIZE
        if shelf.links and (len(shelf.links) >= size or monotonic() < shelf.crowded_until):
            return None
        shelf.links.append(Link())
        return shelf.links[-1]

    def give_back(self, user: object) -> None:
        """It is safe to repeat, and to call after a `take` that was interrupted."""
        shelf = self._shelf()
        with self._mutex:
            if shelf.waiters:
                shelf.waiters = deque(each for each in shelf.waiters if each.user is not user)
            for link in shelf.links:
                if link.user is user:
                    link.user = shelf.waiters[0].user if shelf.waiters else None
                    if shelf.waiters:
                        shelf.waiters[0].wake()
                        shelf.waiters.popleft()

    @contextmanager
    def turn_to_connect(self, patience: float, sleep: Callable[[float], None]) -> Iterator[None]:
        """SQLAlchemy guards a pool's first connection with a lock that only one loop can use."""
        source, caller, deadline = self.engine.pool, object(), monotonic() + patience
        try:
            while self._tried is not source and self._first.setdefault((), caller) is not caller:
                if monotonic() > deadline:
                    raise faults.UnreachableError("could not connect to the database in time")
                sleep(0.002)
            yield
            self._tried = source
        finally:
            if self._first.get(()) is caller:
                self._first.clear()

    def do_without(self, link: Link, *, crowded: bool) -> bool:
        """After a failure to connect: whether there are other connections to wait for instead.

        An expired one has to connect too, which is worth the wait only if it frees a place.
        """
        shelf, now = self._shelf(), monotonic()
        with self._mutex:
            others = (each for each in shelf.links if each.source and each is not link)
            if not any(crowded or now < each.expires for each in others):
                return False
            shelf.links.remove(link)
            shelf.crowded_until = monotonic() + _CROWDED_FOR
            return True

    def expire(self) -> None:
        """What ended one connection has probably ended the rest. Each is replaced when taken."""
        for link in self._links():
            link.expires = 0

    def close(self, _: object = None) -> None:
        """Close what is idle and belongs to this loop. The rest goes when it is next taken."""
        shelf = self._shelf()
        self.expire()
        self._forget_ended_loops()
        for link in list(shelf.links):
            closer = object()
            try:
                with self._mutex:
                    link.user = link.user or closer
                if link.user is closer:
                    link.close()
            finally:
                self.give_back(closer)

    def _forget_ended_loops(self) -> None:
        for loop in list(self._shelves):
            if isinstance(loop, asyncio.AbstractEventLoop) and loop.is_closed():
                for link in self._shelves.pop(loop, _Shelf()).links:
                    if link.driver and self.engine.driver == "asyncpg":
                        cut(link.driver)  # it can be closed only by its loop
                    else:
                        link.close()

    def before_fork(self) -> None:
        self._fork_gate.acquire()
        if self._on_sqlite and not self._is_async:
            file_locks.wait_until_unused(self.in_use)

    def after_fork_in_parent(self) -> None:
        self._fork_gate.release()

    def after_fork_in_child(self) -> None:
        """Drop the parent's connections: sockets untouched, and SQLite files closed."""
        links = self._links()
        forks.abandon(self._shelves, self.engine.pool)
        self._unsafe = self._on_sqlite and self.in_use() > 0
        self._start()
        if self._unsafe or self.single:
            return
        if self._on_sqlite:
            file_locks.close_inherited(link.driver for link in links)
        if self._is_async:
            self.engine.pool = self.engine.pool.recreate()
        else:
            self.engine.dispose(close=self._on_sqlite)
