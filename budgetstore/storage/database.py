"""The database as one store sees it: its connections, and its patience with locks."""

import sys
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from random import uniform
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection, Dialect, Engine
from sqlalchemy.exc import SQLAlchemyError

from budgetstore.errors import BusyError
from budgetstore.storage.backend import Backend
from budgetstore.storage.connections import faults, forks, internals, interrupts
from budgetstore.storage.connections.faults import CrowdedError
from budgetstore.storage.connections.link import Link, is_gone
from budgetstore.storage.connections.pool import POOL_SIZE, pool_beside
from budgetstore.storage.connections.watchdog import watchdog

if TYPE_CHECKING:
    from budgetstore.storage.repository import Repository

R = TypeVar("R", bound="Repository")

_FIRST_WAIT = 0.1
_BRIEF_WAIT = 0.02
SHORTEST_NETWORK_TIMEOUT = 2.0


class Database:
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
        # How long anything but a lock is waited for: a connection, an answer, or a turn in line.
        self.network_timeout = max(lock_timeout, SHORTEST_NETWORK_TIMEOUT)
        # While it is set, every call joins the transaction of the connection that it gives.
        self.stand_in: Callable[[], Connection] | None = None
        self.pool = pool_beside(engine)
        self.pool.stores.add(self)
        if pool_size is not None:
            self.pool.size = max(pool_size, self.pool.size or 0)
        self.errors = _errors_of(engine.dialect)
        self._made_engine = made_engine
        self.repository_type = backend.repository  # the kind with which a transaction starts
        self._repositories: dict[tuple[Dialect, type], Any] = {}
        self.after_fork_in_child()
        forks.watch(self)

    def after_fork_in_child(self) -> None:
        self._parked: set[object] = set()

    def repository_for(self, dialect: Dialect, kind: type[R]) -> R:
        """A joined call may arrive on another driver than the store's own."""
        repository: R | None = self._repositories.get((dialect, kind))
        if repository is None:
            self.errors = tuple({*self.errors, *_errors_of(dialect)})
            driver: type = type(dialect)
            repository = _share_repository(kind, driver, dialect.paramstyle, self.schema)
            self._repositories[dialect, kind] = repository
        return repository

    def connect(self, link: Link) -> bool:
        """Give a link a new connection. False means that the caller should take another link."""
        if self.pool.single:
            return True
        link.close(broken=not link.expires)
        defaults = partial(self.backend.connect_defaults, self.pool, self.network_timeout)
        opened = partial(self.backend.opened, patience=self.network_timeout)
        older = sys.exception()
        try:
            with self.pool.turn_to_connect(self.network_timeout, self.sleep):
                link.open(self.engine, internals.connector(self.engine.pool, defaults), opened)
            assert link.driver is not None
            self.backend.set_up(self.pool, link.driver)
            link.expires = monotonic() + internals.longest_life(self.engine.pool)
        except self.errors as error:
            self._unwatch(link)
            link.close(broken=True)
            if interrupts.find(error, older):
                raise
            cause = getattr(error, "orig", None) or error
            failure = self.backend.could_not_connect(cause)
            crowded = isinstance(failure, CrowdedError)
            if isinstance(failure, BusyError) or not self.pool.do_without(link, crowded=crowded):
                raise failure from cause
            return False
        except TypeError as error:
            # SQLAlchemy passes the URL's options to the driver's `connect` as keyword arguments.
            if link.driver is None and self.engine.url.query:
                raise faults.unusable_option(self.engine.driver, error) from error
            raise
        return True

    def give_back(self, user: object, link: Link | None, *, sound: bool) -> None:
        try:
            if link is not None and link.user is user:
                self._tidy(link, sound)
        finally:
            self.pool.give_back(user)

    def _tidy(self, link: Link, sound: bool) -> None:
        single, driver, connection = self.pool.single, link.driver, link.connection
        older = sys.exception()
        try:
            if link.checked_out and connection is not None:
                if not (sound or is_gone(connection)):
                    connection.invalidate()
                elif sound and single and driver is not None:
                    driver.restore()
                link.check_in()
                if sound and not single and driver is not None and driver.in_transaction():
                    driver.dbapi.rollback()  # a listener has just opened one
        except self.errors as error:  # the transaction's outcome stands whatever happens here
            sound = False
            if interrupt := interrupts.find(error, older):
                raise interrupt from None
        finally:
            self._unwatch(link)
            if single:
                link.driver = None
            elif self.pool.connects_each_time or not (sound and link.expires):
                link.close(broken=not sound)

    def _unwatch(self, link: Link) -> None:
        if link.driver is not None:
            link.driver.due = 0
            watchdog.watched.discard(link.driver)

    def later_waits(self, deadline: float, patient: bool) -> Iterator[float]:
        """Waiting in slices lets go of everything in between, so no wait can become a deadlock.

        A patient caller queues for twice as long each time. One that would hold other locks
        while it waits, or take too many of the pool's connections, only looks in now and then.
        """
        wait, caller = self.first_wait, object()
        while (left := deadline - monotonic()) > 0:
            if patient and len(self._parked) < max(1, (self.pool.size or POOL_SIZE) // 4):
                try:
                    self._parked.add(caller)
                    self.sleep(uniform(0, 0.002))
                    # A third, as one attempt may wait in two queues and then for the row.
                    wait = min(wait * 2, max(left / 3, _BRIEF_WAIT), left)
                    yield wait
                finally:
                    self._parked.discard(caller)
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
def _share_repository(kind: Any, dialect_type: Any, paramstyle: str, schema: str | None) -> Any:
    """Engines of one driver share a repository, so that a process compiles each statement once.

    The repository gets a new dialect, because an engine's own would keep its listeners alive.
    """
    return kind(dialect_type(paramstyle=paramstyle), schema)


def _errors_of(dialect: Dialect) -> tuple[type[Exception], ...]:
    """What the database raises. Any other exception is the caller's own, as from a signal."""
    errors = (SQLAlchemyError, dialect.loaded_dbapi.Error, UnicodeEncodeError)
    if dialect.driver != "asyncpg":
        return errors
    from asyncpg import InterfaceError, InternalClientError, PostgresError  # type: ignore[import-untyped]

    return (*errors, OSError, PostgresError, InterfaceError, InternalClientError)
