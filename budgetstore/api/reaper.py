"""A background reaper for an application's lifespan. Any number may run at once."""

import asyncio
import logging
from threading import Event, Thread
from typing import Self

from sqlalchemy.util import greenlet_spawn

from budgetstore.errors import InvalidInputError
from budgetstore.operations import reapers
from budgetstore.values import checks
from budgetstore.values.checks import Duration
from budgetstore.values.instants import ONE_SECOND
from budgetstore.work.executor import Executor
from budgetstore.work.tasks import outlast

logger = logging.getLogger("budgetstore")


class _Sweeper:
    def __init__(self, executor: Executor, every: Duration) -> None:
        executor.require_unjoined("a reaper", reapers.COMMITS_IN_BATCHES)
        self._executor = executor
        self._every = checks.duration("every", every) / ONE_SECOND
        if not self._every:
            raise InvalidInputError("every", "must be more than 0")

    def _sweep(self) -> None:
        try:
            reapers.reap_expired(self._executor, None)
        except Exception:
            logger.exception("reaping failed, and will be tried again")


class Reaper(_Sweeper):
    """Calls `reap_expired` at once and then at an interval, in a thread."""

    _running: tuple[Thread, Event] | None = None

    def start(self) -> None:
        if self._running is None:
            stopping = Event()
            thread = Thread(
                target=self._run, args=[stopping], name="budgetstore-reaper", daemon=True
            )
            self._running = thread, stopping
            thread.start()

    def _run(self, stopping: Event) -> None:
        self._sweep()
        while not stopping.wait(self._every):
            self._sweep()

    def stop(self) -> None:
        """Wait for a sweep in progress."""
        if self._running is not None:
            (thread, stopping), self._running = self._running, None
            stopping.set()
            thread.join()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class AsyncReaper(_Sweeper):
    """`Reaper`, in a task."""

    _task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        if self._task is None:
            self._task = asyncio.create_task(self._run(), name="budgetstore-reaper")

    async def _run(self) -> None:
        while True:
            await greenlet_spawn(self._sweep)
            await asyncio.sleep(self._every)

    async def stop(self) -> None:
        """Wait for a batch in progress."""
        if self._task is not None:
            task, self._task = self._task, None
            task.cancel()
            await outlast(task)

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()
