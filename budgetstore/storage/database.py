"""The database as one store sees it: its connections, its timeouts and its repositories."""

import sys
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from random import uniform
from time import monotonic
from typing import Any

from sqlalchemy import Connection, Dialect, Engine
from sqlalchemy.exc import SQLAlchemyError

from budgetstore.errors import BusyError
from budgetstore.storage.backend import Backend
from budgetstore.storage.connections import faults, forks, interrupts
from budgetstore.storage.connections.link import Link
from budgetstore.storage.connections.pool import POOL_SIZE, pool_beside
from budgetstore.storage.connections.watchdog import watchdog
from budgetstore.storage.repository import Repository

_FIRST_WAIT = 0.1
_BRIEF_WAIT = 0.02
SHORTEST_NETWORK_TIMEOUT = 2.0


class Database(forks.PerProcess):
    def __init__(
        self,
        engine: Engine,
        backend: Backend,
        schema: str | None,
        lock_timeout: float,
        pool_size: int | None,
        sleep: Callable[[float], None],
        *,
        made_engine: bool,
    ) -> None:
        self.engine, self.backend, self.schema, self.sleep = engine, backend, schema, sleep
        self.lock_timeout = lock_timeout
        self.first_wait = min(lock_timeout, _FIRST_WAIT)
        # The longest wait for a connection, for the server's answer, or for a turn to commit.
        self.network_timeout = max(lock_timeout, SHORTEST_NETWORK_TIMEOUT)
        # The pytest plugin sets this, so that every call joins the test's own transaction.
        self.stand_in: Callable[[], Connection] | None = None
        self.pool = pool_beside(engine)
        self.pool.stores.add(self)
        if pool_size is not None:
            self.pool.size = max(pool_size, self.pool.size or 0)
        self.errors = _errors_of(engine.dialect)
        self._made_engine = made_engine
        # Each transaction starts with this repository. It changes once Citus has been found.
        self.repository = self.repository_for(engine.dialect, backend.repository)
        super().__init__()

    def after_fork_in_child(self) -> None:
        self._long_waiters: set[object] = set()

    def repository_for(self, dialect: Dialect, kind: type[Repository]) -> Any:
        """A joined call may use a different driver from the store's, with different errors."""
        if dialect.driver != self.engine.driver:
            self.errors = tuple({*self.errors, *_errors_of(dialect)})
        types: tuple[type, type] = kind, type(dialect)
        return _shared_repository(*types, dialect.paramstyle, self.schema)

    def connect(self, link: Link) -> bool:
        """Give a link a new connection. If this returns False, take another link instead."""
        pool, backend, timeout = self.pool, self.backend, self.network_timeout
        if pool.single:
            return True
        link.close(broken=not link.expires)
        older = sys.exception()
        try:
            with pool.turn_to_connect(timeout, self.sleep):
                opened = partial(backend.before_listeners, timeout)
                expires = link.open(self.engine, partial(backend.connect, pool, timeout), opened)
            assert link.driver is not None
            backend.after_listeners(pool, link.driver)
            link.expires = expires
        except self.errors as error:
            watchdog.unwatch(link.driver)
            link.close(broken=True)
            if interrupts.find(error, older):
                raise
            cause = getattr(error, "orig", None) or error
            failure = backend.could_not_connect(cause)
            full = isinstance(failure, faults.ServerFullError)
            if isinstance(failure, BusyError) or not pool.drop_if_others_work(link, full=full):
                raise failure from cause
            return False
        except TypeError as error:
            # SQLAlchemy passes the URL's options to the driver's `connect` as keyword arguments.
            if link.driver is None and self.engine.url.query and not interrupts.find(error, older):
                raise faults.unusable_option(self.engine.driver, error) from error
            raise
        return True

    def give_back(self, user: object, link: Link | None, *, reusable: bool) -> None:
        """Return the user's link to the pool. A connection that is not reusable is closed."""
        try:
            if link is None or link.user is not user:
                return
            driver = link.driver
            if not reusable:
                link.expires = 0
            try:
                if link.connection is not None:
                    kept, reusable = reusable, False
                    # An error here must not replace the outcome of the transaction.
                    with interrupts.ignoring_errors(*self.errors):
                        link.check_in(reusable=kept)
                        reusable = kept
            finally:
                watchdog.unwatch(driver)
                if self.pool.connects_each_time or not (reusable and link.expires):
                    link.close(broken=not reusable)
        finally:
            self.pool.give_back(user)

    def later_waits(self, deadline: float, patient: bool) -> Iterator[float]:
        """Yield how many seconds each retry may wait for a lock, until the deadline.

        A caller releases its locks between retries, so waiting cannot cause a deadlock. A patient
        caller waits 0.2 s, then 0.4 s, and so on, but only a quarter of the pool may be tied up
        like that. Every other caller sleeps without a connection, and then tries for 0.02 s.
        """
        wait, caller = self.first_wait, object()
        while (left := deadline - monotonic()) > 0:
            if patient and len(self._long_waiters) < max(1, (self.pool.size or POOL_SIZE) // 4):
                try:
                    self._long_waiters.add(caller)
                    self.sleep(uniform(0, 0.002))
                    # One attempt can wait for up to three locks, so each gets a third of the time.
                    wait = min(wait * 2, max(left / 3, _BRIEF_WAIT), left)
                    yield wait
                finally:
                    self._long_waiters.discard(caller)
            else:
                self.sleep(min(left, uniform(0, 6 * _BRIEF_WAIT)))
                yield _BRIEF_WAIT

    def close(self) -> None:
        self.pool.stores.discard(self)
        if self._made_engine:
            self.engine.dispose()
        elif not self.pool.stores:
            self.pool.close()
        self.backend.close()


@lru_cache(maxsize=64)
def _shared_repository(kind: Any, dialect_type: Any, paramstyle: str, schema: str | None) -> Any:
    """Engines of one driver share a repository, so that a process compiles each statement once.

    The repository gets a new dialect, because an engine's own would keep its listeners alive.
    """
    return kind(dialect_type(paramstyle=paramstyle), schema)


def _errors_of(dialect: Dialect) -> tuple[type[Exception], ...]:
    """The exceptions that mean a database failure. Any other reaches the caller unchanged."""
    errors = (SQLAlchemyError, dialect.loaded_dbapi.Error, UnicodeEncodeError)
    if dialect.driver != "asyncpg":
        return errors
    from asyncpg import InterfaceError, InternalClientError, PostgresError  # type: ignore[import-untyped]

    return (*errors, OSError, PostgresError, InterfaceError, InternalClientError)
