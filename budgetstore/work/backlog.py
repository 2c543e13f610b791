"""Settlements that could not be written when they were made, and are written as soon as can be."""

import atexit
import logging
from collections.abc import Callable
from contextvars import Context, copy_context
from functools import partial
from threading import RLock
from time import monotonic
from typing import NamedTuple
from weakref import WeakSet

from budgetstore.errors import (
    BudgetStoreError,
    BusyError,
    ClockError,
    OutcomeUnknownError,
    StorageError,
)
from budgetstore.rules.ledger.command import Command
from budgetstore.storage.connections import forks
from budgetstore.work.waiting.sharing import Runtime

logger = logging.getLogger("budgetstore")

# What a later try may well get past.
PASSING = (BusyError, StorageError, OutcomeUnknownError, ClockError)
_FIRST_PAUSE, _LONGEST_PAUSE, _GLANCE = 0.1, 5.0, 0.05

# A hold's id and when it was admitted. Tenants whom a listener keeps apart can have the same ids.
HoldKey = tuple[str, int]


class _Owed(NamedTuple):
    command: Command
    accounts: tuple[str, ...]
    write: Callable[[], object]
    context: Context  # its caller's, by which an application's listeners may choose the schema


class Backlog:
    def __init__(
        self, runtime: Runtime, write: Callable[[Command, tuple[str, ...]], object]
    ) -> None:
        self._runtime, self._write = runtime, write
        self.after_fork_in_child()
        forks.watch(self)

    def after_fork_in_child(self) -> None:
        self._lock = RLock()
        self._owed: dict[HoldKey, _Owed] = {}
        self._worker: Callable[[], bool] | None = None  # tells whether it has ended

    def add(
        self,
        key: HoldKey,
        command: Command,
        accounts: tuple[str, ...],
        write: Callable[[], object] | None = None,
    ) -> None:
        """`write` is for a command that takes more than committing it."""
        write = write or partial(self._write, command, accounts)
        with self._lock:
            if not self._runtime.is_async:
                _blocking.add(self)
            self._owed[key] = _Owed(command, accounts, write, copy_context())
            self.resume()

    def resume(self) -> None:
        """Start the worker if it is needed. An event loop that ends takes its worker with it."""
        with self._lock:
            if self._owed and (self._worker is None or self._worker()):
                self._worker = self._runtime.start(self._work)

    def discard(self, key: HoldKey) -> None:
        """Its handle is settling it again, perhaps to another figure."""
        if self._owed:
            self._owed.pop(key, None)
            self.resume()

    def _work(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            wake_at = monotonic() + pause
            while self._owed and monotonic() < wake_at:
                self._runtime.sleep(_GLANCE)
            self._try_each()
            with self._lock:
                if not self._owed:
                    self._worker = None
                    return
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _try_each(self) -> None:
        stuck = set()
        for key, owed in self._owed.copy().items():
            if owed.accounts in stuck or self._owed.get(key) is not owed:
                continue
            try:
                self._runtime.within(owed.context.copy(), owed.write)
            except PASSING:
                stuck.add(owed.accounts)
                continue
            except BudgetStoreError as error:
                logger.error("a delayed settlement raised %r: %r", error, owed.command)
            with self._lock:
                if self._owed.get(key) is owed:
                    self._owed.pop(key, None)

    def close(self) -> None:
        self._try_each()
        with self._lock:
            left, self._owed = self._owed, {}
        for owed in left.values():
            logger.error("the store closed before it could write %r; apply that", owed.command)
        deadline = monotonic() + 2 * _LONGEST_PAUSE
        while (ended := self._worker) and not ended() and monotonic() < deadline:
            self._runtime.sleep(_GLANCE / 5)


_blocking: WeakSet[Backlog] = WeakSet()


@atexit.register
def _close_at_exit() -> None:
    """Many applications never close their store, as Flask has no moment at which to."""
    for backlog in [*_blocking]:
        backlog.close()
