"""A background reaper for an application's lifespan. Any number may run at once."""

import logging
from typing import Self

from budgetstore.api.timers import TaskTimer, ThreadTimer
from budgetstore.errors import InvalidInputError
from budgetstore.operations import reapers
from budgetstore.values import checks
from budgetstore.values.checks import Duration
from budgetstore.values.instants import ONE_SECOND
from budgetstore.work.executor import Executor

logger = logging.getLogger("budgetstore")
TIMER_NAME = "budgetstore-reaper"


class _Sweeper:
    def __init__(self, executor: Executor, every: Duration) -> None:
        executor.require_unjoined("a reaper", reapers.COMMITS_IN_BATCHES)
        self._executor = executor
        self._every = checks.duration("every", every) / ONE_SECOND
        if not self._every:
            raise InvalidInputError("every", "must be more than 0")

    def _sweep(self) -> bool:
        try:
            reapers.reap_expired(self._executor, None)
        except Exception:
            logger.exception("reaping failed, and will be tried again")
        return True


class Reaper(_Sweeper):
    """Calls `reap_expired` at once and then at an interval, in a thread."""

    _timer: ThreadTimer | None = None

    def start(self) -> None:
        if self._timer is None:
            self._timer = ThreadTimer(TIMER_NAME, self._every, self._sweep, at_once=True)

    def stop(self) -> None:
        """Wait for a sweep in progress."""
        if self._timer is not None:
            timer, self._timer = self._timer, None
            timer.stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class AsyncReaper(_Sweeper):
    """`Reaper`, in a task."""

    _timer: TaskTimer | None = None

    async def start(self) -> None:
        if self._timer is None:
            self._timer = TaskTimer(TIMER_NAME, self._every, self._sweep, at_once=True)

    async def stop(self) -> None:
        """Wait for a batch in progress."""
        if self._timer is not None:
            timer, self._timer = self._timer, None
            await timer.stop()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()
