"""Where the store's own transactions get their connections."""

from asyncio import AbstractEventLoop, get_running_loop
from contextlib import suppress
from threading import Lock, RLock
from typing import Any

from sqlalchemy import Connection, Engine, Pool, SingletonThreadPool, StaticPool, exc

from budgetstore.errors import BusyError
from budgetstore.storage import faults, forks
from budgetstore.storage.backend import Backend
from budgetstore.storage.direct import echoes
from budgetstore.storage.faults import Fault
from budgetstore.storage.sqlite import file_locks


class Connections:
    """Connections from the application's engine or, on the store's own, from a private pool.

    A private connection reports to the engine's echo and events like any other, but the
    application never gets it, so its session settings are the store's to choose.
    """

    def __init__(self, engine: Engine, backend: Backend, private: Pool | None) -> None:
        self._engine = engine
        self._backend = backend
        self._private = private
        self._loop_pools: dict[AbstractEventLoop, Pool] = {}
        self._sqlite = engine.dialect.name == "sqlite"
        # A pool that gives everyone the same connection: the usual in-memory test engine.
        self._shared = isinstance(engine.pool, StaticPool | SingletonThreadPool)
        self._turn = Lock()
        # One connection stays out of the pool, which spares a lone caller a checkout each call.
        self._spare: list[Connection] = []
        self._keeps_spare = private is not None and not engine.dialect.is_async
        self._echoing = False
        self._fork_gate = RLock()
        self._in_use: set[object] = set()
        self._unsafe = False
        self._files = file_locks.OpenFiles(private) if private and self._sqlite else None
        forks.watch(self)

    def take(self) -> Connection:
        if self._unsafe:
            raise file_locks.forked_in_a_transaction()
        with self._fork_gate:
            ticket = object()
            self._in_use.add(ticket)
        try:
            connection = self._spare_connection() or self._new_connection()
            self._in_use.add(connection)
        finally:
            self._in_use.discard(ticket)
        return connection

    def _spare_connection(self) -> Connection | None:
        # A Connection decides whether to echo when it is made.
        echoing = echoes(self._engine)
        try:
            spare = self._spare.pop()
        except IndexError:
            spare = None
        if spare is not None and echoing != self._echoing:
            spare.close()
            spare = None
        self._echoing = echoing
        return spare

    def _new_connection(self) -> Connection:
        try:
            if self._private is not None:
                return Connection(self._engine, self._pool_like(self._private).connect())
            return self._shared_connection() if self._shared else self._engine.connect()
        except BusyError:
            raise
        except exc.TimeoutError as error:
            raise BusyError(
                "no pooled connection came free in time, and nothing was written; retry. If your "
                "own open transaction holds the last one, join it with store.using(session)"
            ) from error
        except Exception as error:
            cause = getattr(error, "orig", None) or error
            if self._backend.fault(cause) is Fault.LOCKED:
                raise faults.locked() from cause
            message = f"could not connect to the database: {faults.summary(cause)}"
            raise faults.UnreachableError(message) from cause

    def _pool_like(self, private: Pool) -> Pool:
        """An async pool's queue belongs to one event loop, so each loop gets a pool of its own."""
        if not self._engine.dialect.is_async:
            return private
        loop = get_running_loop()
        if loop not in self._loop_pools:
            self._loop_pools[loop] = private.recreate()
            for ended in filter(lambda each: each.is_closed(), list(self._loop_pools)):
                self._loop_pools.pop(ended, private).dispose()
        return self._loop_pools[loop]

    def _shared_connection(self) -> Connection:
        """Taking over a connection in mid-transaction would commit or undo someone else's work."""
        if not self._turn.acquire(blocking=False):
            raise faults.locked()
        try:
            pool = self._engine.pool
            # Even returning a StaticPool's connection rolls it back, so look before taking it.
            if isinstance(pool, StaticPool) and _mid_transaction(pool.connection):
                raise faults.locked()
            connection = self._engine.connect()
            if _mid_transaction(connection.connection):
                connection.close()
                raise faults.locked()
        except BaseException:
            self._turn.release()
            raise
        return connection

    def give_back(self, connection: Connection, *, broken: bool) -> None:
        try:
            if self._keeps_spare and not broken and not self._spare:
                self._spare.append(connection)
                return
            with suppress(Exception):  # the transaction's outcome stands whatever happens here
                if broken and not connection.invalidated:
                    connection.invalidate()
                connection.close()
        finally:
            self._in_use.discard(connection)
            if self._shared:
                self._turn.release()

    def close(self) -> None:
        if self._private is not None:
            while self._spare:
                self._spare.pop().close()
            for pool in (self._private, *self._loop_pools.values()):
                pool.dispose()
            self._engine.dispose()

    def before_fork(self) -> None:
        self._fork_gate.acquire()
        if self._sqlite and not self._engine.dialect.is_async:
            file_locks.wait_until_unused(self._in_use)

    def after_fork_in_parent(self) -> None:
        self._fork_gate.release()

    def after_fork_in_child(self) -> None:
        """Drop the parent's connections: sockets untouched, and SQLite files closed."""
        self._fork_gate, self._turn = RLock(), Lock()
        forks.abandon(self._private, self._loop_pools, self._engine.pool, self._spare, self._in_use)
        self._unsafe = self._sqlite and bool(self._in_use)
        self._spare, self._in_use, self._loop_pools = [], set(), {}
        if self._unsafe or self._shared:
            return
        if self._files:
            self._files.close_all()
        self._private = self._private and self._private.recreate()
        self._engine.dispose(close=self._sqlite and not self._engine.dialect.is_async)


def _mid_transaction(pooled: Any) -> bool:
    return bool(getattr(pooled.driver_connection, "in_transaction", False))
