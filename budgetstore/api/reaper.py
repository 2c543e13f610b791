"""A background reaper for an application's lifespan. Any number may run at once."""

import logging
from typing import Self

from sqlalchemy.util import greenlet_spawn

from budgetstore.errors import InvalidInputError
from budgetstore.operations import batches, reapers
from budgetstore.values import checks
from budgetstore.values.checks import Duration
from budgetstore.values.instants import ONE_SECOND
from budgetstore.work.executor import Executor
from budgetstore.work.waiting.runtime import Timer

logger = logging.getLogger("budgetstore")


class Reaper:
    """Calls `reap_expired` in a thread, at once and then at an interval. Failures are logged."""

    def __init__(self, executor: Executor, every: Duration) -> None:
        executor.require_unjoined("a reaper", batches.COMMITS_IN_BATCHES)
        self._executor = executor
        self._timer: Timer | None = None
        self._every = checks.duration("every", every) / ONE_SECOND
        if not self._every:
            raise InvalidInputError("every", "must be more than 0")

    def start(self) -> None:
        """Start reaping, unless this reaper is already running."""
        if self._timer is None:
            self._timer = self._executor.runtime.start_timer("budgetstore-reaper", 0, self._reap)

    def stop(self) -> None:
        """Stop reaping, and wait for the commits that are in progress."""
        if self._timer is not None:
            timer, self._timer = self._timer, None
            timer.stop()

    def _reap(self) -> float:
        try:
            reapers.reap_expired(self._executor, None)
        except Exception:
            logger.exception("reaping failed, and will be tried again")
        return self._every

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class AsyncReaper:
    """`Reaper` for async code. It runs in an asyncio task instead of a thread."""

    def __init__(self, executor: Executor, every: Duration) -> None:
        self._reaper = Reaper(executor, every)

    async def start(self) -> None:
        self._reaper.start()

    async def stop(self) -> None:
        await greenlet_spawn(self._reaper.stop)

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()
