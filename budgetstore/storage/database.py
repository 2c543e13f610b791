"""The database as the rest of the library sees it: transactions, and patience with locks."""

from collections.abc import Callable, Iterator
from random import uniform
from threading import Semaphore
from time import monotonic
from typing import TypeVar

from sqlalchemy import Dialect, Engine

from budgetstore.errors import BusyError
from budgetstore.storage import engines, forks
from budgetstore.storage.connections import Connections
from budgetstore.storage.faults import TransientError
from budgetstore.storage.repository import Repository

T = TypeVar("T")

_FIRST_WAIT = 0.1
_BRIEF_WAIT = 0.02
_MOST_PARKED = engines.POOL_SIZE // 4


class Database:
    def __init__(
        self,
        url_or_engine: object,
        schema: object,
        lock_timeout: float,
        sleep: Callable[[float], None],
        *,
        is_async: bool,
    ) -> None:
        self.lock_timeout = lock_timeout
        self.first_wait = min(lock_timeout, _FIRST_WAIT)
        self.sleep = sleep
        given = getattr(url_or_engine, "sync_engine", url_or_engine)
        if isinstance(given, Engine):
            engines.require_mode(given.dialect, is_async=is_async)
            self.engine, private = given, None
            self.backend = engines.backend_for(given.dialect.name, given.dialect.driver)
        else:
            self.engine, self.backend = engines.make_engine(given, lock_timeout, is_async=is_async)
            private = self.backend.prepare(self.engine, self.first_wait)
        self.schema = engines.checked_schema(schema, self.engine.name, owned=private is not None)
        self.connections = Connections(self.engine, self.backend, private)
        self._repositories: dict[tuple[str, str], Repository] = {}
        self.after_fork_in_child()
        forks.watch(self)

    def after_fork_in_child(self) -> None:
        self._parking = Semaphore(_MOST_PARKED)

    def repository_for(self, dialect: Dialect) -> Repository:
        """A joined call may arrive on another driver than the store's own."""
        key = (dialect.driver, dialect.paramstyle)
        if key not in self._repositories:
            self._repositories[key] = self.backend.repository(dialect, self.schema)
        return self._repositories[key]

    def persist(self, attempt: Callable[[float], T], deadline: float, *, patient: bool = True) -> T:
        """Call `attempt(wait)` until it is not held up, or the deadline passes."""
        try:
            return attempt(self.first_wait)
        except (BusyError, TransientError) as error:
            failure = error
        for wait in self._later_waits(deadline, patient):
            try:
                return attempt(wait)
            except (BusyError, TransientError) as error:
                failure = error
        raise failure

    def _later_waits(self, deadline: float, patient: bool) -> Iterator[float]:
        """Waiting in slices lets go of everything in between, so no wait can become a deadlock.

        A patient caller queues for twice as long each time. One that would hold other locks
        while it waits, or take too many of the pool's connections, only looks in now and then.
        """
        wait = self.first_wait
        while (left := deadline - monotonic()) > 0:
            if patient and self._parking.acquire(blocking=False):
                try:
                    self.sleep(uniform(0, 0.002))
                    # Half, as one attempt may wait for its turn and then for the row.
                    wait = min(wait * 2, max(left / 2, _BRIEF_WAIT), left)
                    yield wait
                finally:
                    self._parking.release()
            else:
                self.sleep(min(left, uniform(0, 6 * _BRIEF_WAIT)))
                yield _BRIEF_WAIT

    def close(self) -> None:
        self.connections.close()
        self.backend.close()
