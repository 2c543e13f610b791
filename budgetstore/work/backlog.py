"""Settlements that failed, as during an outage. A timer retries them until they are written."""

import atexit
import logging
from collections.abc import Callable
from contextvars import Context, copy_context
from threading import RLock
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
from budgetstore.work.waiting.runtime import Runtime, Timer

logger = logging.getLogger("budgetstore")

RETRYABLE = (BusyError, StorageError, OutcomeUnknownError, ClockError)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0  # seconds between retries; the pause doubles each time

# A hold's id and its time of admission. The id alone is not enough, because an application may
# give each tenant a schema, and two tenants can then have holds with the same id.
HoldKey = tuple[str, int]


class _Settlement(NamedTuple):
    command: Command
    accounts: tuple[str, ...]
    write: Callable[[], object]
    variables: Context  # the caller's context variables, by which a listener may choose the schema


class Backlog(forks.PerProcess):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        super().__init__()

    def after_fork_in_child(self) -> None:
        self._lock = RLock()
        self._pending: dict[HoldKey, _Settlement] = {}
        self._timer: Timer | None = None

    def add(
        self, key: HoldKey, command: Command, accounts: tuple[str, ...], write: Callable[[], object]
    ) -> None:
        """Call `write`, which commits `command`, in the background until it succeeds."""
        with self._lock:
            if not self._runtime.is_async:
                _to_close_at_exit.add(self)
            self._pending[key] = _Settlement(command, accounts, write, copy_context())
            self._ensure_timer()

    def discard(self, key: HoldKey) -> None:
        """Forget a hold's settlement, because the user is settling that hold again."""
        if self._pending:
            self._pending.pop(key, None)
            self._ensure_timer()

    def _ensure_timer(self) -> None:
        """A timer dies with its event loop, so a later loop may have to start another."""
        with self._lock:
            if self._pending and not (self._timer and self._timer.is_alive()):
                self._pause = _FIRST_PAUSE
                self._timer = self._runtime.start_timer("budgetstore", self._pause, self._tick)

    def _tick(self) -> float | None:
        self._try_each()
        with self._lock:
            if not self._pending:
                self._timer = None
                return None
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            return self._pause

    def _try_each(self) -> None:
        stuck_accounts = set()
        for key, settlement in self._pending.copy().items():
            if settlement.accounts in stuck_accounts or self._pending.get(key) is not settlement:
                continue
            try:
                self._runtime.shielded(settlement.write, settlement.variables.copy())
            except RETRYABLE:
                stuck_accounts.add(settlement.accounts)
                continue
            except BudgetStoreError as error:
                logger.error("a delayed settlement raised %r: %r", error, settlement.command)
            with self._lock:
                if self._pending.get(key) is settlement:
                    self._pending.pop(key, None)

    def close(self) -> None:
        """Try each settlement one last time, log those that still fail, and stop the timer."""
        self._try_each()
        with self._lock:
            unwritten, timer = self._pending, self._timer
            self._pending, self._timer = {}, None
        for each in unwritten.values():
            logger.error("the store closed before it could write %r; apply that", each.command)
        if timer is not None:
            timer.stop()


_to_close_at_exit: WeakSet[Backlog] = WeakSet()


@atexit.register
def _close_at_exit() -> None:
    """Many applications never close their store. Flask, for one, has no shutdown hook."""
    for backlog in [*_to_close_at_exit]:
        backlog.close()
