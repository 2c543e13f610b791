"""The store's own pool of connections, which all the stores on one engine share.

If a call borrowed from the application's pool, it could wait for ever for a connection that its
own web request is holding.
"""

import asyncio
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from weakref import WeakSet, WeakValueDictionary

from sqlalchemy import Engine, NullPool, Pool, SingletonThreadPool, StaticPool
from sqlalchemy.util import await_only

from budgetstore.errors import StorageError
from budgetstore.storage.connections import faults, forks, internals
from budgetstore.storage.connections.drivers import sqlite3_connection
from budgetstore.storage.connections.link import Link
from budgetstore.storage.connections.server_clock import ServerClock
from budgetstore.storage.connections.watchdog import cut

POOL_SIZE = 16
_FULL_FOR = 1.0  # seconds for which the pool stops growing after a failure to connect
_FORK_WAIT = 5.0  # seconds for which a fork waits for SQLite transactions to end
_pools: "WeakValueDictionary[int, SidePool]" = WeakValueDictionary()


def pool_beside(engine: Engine) -> "SidePool":
    root = internals.root_of(engine)
    return _pools.get(id(root)) or _pools.setdefault(id(root), SidePool(root))


class Waiter:
    """A thread or task that waits its turn. `wake` may be called twice, from any thread."""

    def __init__(self, user: object, *, is_async: bool = False) -> None:
        self.user, self._lock = user, threading.Lock()
        self._lock.acquire()
        self._future = asyncio.get_running_loop().create_future() if is_async else None

    def wait(self, seconds: float) -> None:
        if self._future is None:
            self._lock.acquire(timeout=min(max(seconds, 0), threading.TIMEOUT_MAX))
        else:
            await_only(asyncio.wait([self._future], timeout=seconds))

    def wake(self) -> None:
        with suppress(RuntimeError):  # it has been woken already, or its event loop has closed
            self._lock.release()
            if self._future is not None:
                self._future.get_loop().call_soon_threadsafe(self._future.set_result, None)


class _LinkGroup:
    """The links that one event loop may use, or on a blocking driver, those of all threads."""

    def __init__(self) -> None:
        self.links: list[Link] = []
        self.waiters: deque[Waiter] = deque()
        self.full_until = 0.0


class SidePool:
    size: int | None = None  # the largest `pool_size` that any store has asked for
    seeks_primary = False  # a host has turned read-only, so new connections ask for a writable one
    listeners_run_sql = False  # a listener has been seen to run SQL inside a store's transaction
    _forked_in_a_transaction = False

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.stores: WeakSet[object] = WeakSet()
        self._is_async, self._on_sqlite = engine.dialect.is_async, engine.name == "sqlite"
        # Whether the store must borrow the engine's only connection, as with SQLite in memory.
        self.single = isinstance(engine.pool, StaticPool | SingletonThreadPool) or (
            self._on_sqlite and engine.url.database in (None, "", ":memory:")
        )
        self.connects_each_time = isinstance(engine.pool, NullPool)
        self.server_clock = ServerClock()
        self._start_empty()
        internals.on_dispose(engine, self.close)  # this also keeps the pool alive with the engine
        forks.watch(self)

    def _start_empty(self) -> None:
        self._pid = os.getpid()
        self._mutex, self._fork_gate = threading.RLock(), threading.RLock()
        self._groups: dict[object, _LinkGroup] = {}
        self._has_connected: Pool | None = None
        self._connecting_first: dict[object, object] = {}

    def _links(self) -> list[Link]:
        return [link for group in list(self._groups.values()) for link in group.links]

    def in_use(self) -> int:
        return sum(link.user is not None for link in self._links())

    def _group(self) -> _LinkGroup:
        if self._pid != os.getpid():  # some servers fork without running Python's fork hooks
            self.after_fork_in_child()
        # An async driver's connection works only on the event loop that opened it.
        loop = asyncio.get_running_loop() if self._is_async and not self.single else None
        group = self._groups.get(loop)
        if group is None:
            group = self._groups.setdefault(loop, _LinkGroup())
            self._close_links_of_ended_loops()
        return group

    def take(self, user: object, timeout: float) -> Link:
        """Return a link, which may have yet to connect. Call `give_back` even if this raises."""
        group = self._group()
        if self._forked_in_a_transaction:
            raise StorageError(
                "this process was forked in the middle of a SQLite transaction and cannot use "
                "the file safely; fork while no call is running, or use the spawn start method"
            )
        deadline = None
        while True:
            with self._fork_gate, self._mutex:
                for link in group.links:
                    if link.user is None:
                        link.user = user
                        return link
                size, now = 1 if self.single else self.size or POOL_SIZE, monotonic()
                if not group.links or (len(group.links) < size and now >= group.full_until):
                    group.links.append(Link())
                    continue
                deadline = deadline or now + timeout
                if now >= deadline:
                    raise faults.no_connection()
                group.waiters.append(waiter := Waiter(user, is_async=self._is_async))
            waiter.wait(deadline - now)
            with self._mutex:
                if waiter in group.waiters:
                    group.waiters.remove(waiter)
                for link in group.links:
                    if link.user is user:
                        return link

    def give_back(self, user: object) -> None:
        """Free the user's link, if it has one. This is safe to repeat after an interrupt.

        The link goes straight to the first waiter, or a busy caller could keep taking it back.
        """
        group = self._group()
        with self._mutex:
            if group.waiters:
                group.waiters = deque(each for each in group.waiters if each.user is not user)
            for link in group.links:
                if link.user is user:
                    link.user = group.waiters[0].user if group.waiters else None
                    if group.waiters:
                        group.waiters[0].wake()
                        group.waiters.popleft()

    @contextmanager
    def turn_to_connect(self, timeout: float, sleep: Callable[[float], None]) -> Iterator[None]:
        """Let only one caller connect until an engine has made its first connection.

        SQLAlchemy's own lock around that first connection fails if two event loops wait for it.
        """
        source, caller, deadline = self.engine.pool, object(), monotonic() + timeout
        first = self._connecting_first
        try:
            while self._has_connected is not source and first.setdefault((), caller) is not caller:
                if monotonic() > deadline:
                    raise faults.UnreachableError("could not connect to the database in time")
                sleep(0.002)
            yield
            self._has_connected = source
        finally:
            if first.get(()) is caller:
                first.clear()

    def drop_if_others_work(self, link: Link, *, full: bool) -> bool:
        """Drop a link that could not connect, if its caller can wait for another link instead.

        An expired link must reconnect too. Waiting for such a link helps only on a full server,
        where closing the old connection makes room for the new one.
        """
        group, now = self._group(), monotonic()
        with self._mutex:
            others = (each for each in group.links if each.source and each is not link)
            if not any(full or now < each.expires for each in others):
                return False
            group.links.remove(link)
            group.full_until = now + _FULL_FOR
            return True

    def expire(self) -> None:
        """Make every link reconnect when it is next taken, as after the server has restarted."""
        for link in self._links():
            link.expires = 0

    def close(self, _: object = None) -> None:
        """Close the idle links of this event loop. Other links close when they are next used."""
        group = self._group()
        self.expire()
        self._close_links_of_ended_loops()
        for link in list(group.links):
            closer = object()
            try:
                with self._mutex:
                    link.user = link.user or closer
                if link.user is closer:
                    link.close()
            finally:
                self.give_back(closer)

    def _close_links_of_ended_loops(self) -> None:
        for loop in list(self._groups):
            if isinstance(loop, asyncio.AbstractEventLoop) and loop.is_closed():
                for link in self._groups.pop(loop, _LinkGroup()).links:
                    if link.driver and self.engine.driver == "asyncpg":
                        cut(link.driver)  # asyncpg needs the ended loop in order to close cleanly
                    else:
                        link.close()

    def before_fork(self) -> None:
        """Wait for SQLite transactions to end, so that the child can close what it inherits.

        SQLite tracks file locks for a whole process. If an inherited connection stayed open, the
        child's new connections would believe that they hold locks which only the parent has.
        """
        self._fork_gate.acquire()
        deadline = monotonic() + _FORK_WAIT
        while self._on_sqlite and not self._is_async and self.in_use() and monotonic() < deadline:
            time.sleep(0.001)

    def after_fork_in_parent(self) -> None:
        self._fork_gate.release()

    def after_fork_in_child(self) -> None:
        """Forget the parent's connections. Leave their sockets alone, but close SQLite's files."""
        links = self._links()
        forks.abandon(self._groups, self.engine.pool)
        self._forked_in_a_transaction = self._on_sqlite and self.in_use() > 0
        self._start_empty()
        if self._forked_in_a_transaction or self.single:
            return
        for link in links:
            if self._on_sqlite and link.driver:
                sqlite3_connection(link.driver).close()
        if self._is_async:
            self.engine.pool = self.engine.pool.recreate()
        else:
            self.engine.dispose(close=self._on_sqlite)
