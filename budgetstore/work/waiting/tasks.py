"""The runtime for asyncio. The store's blocking code runs in SQLAlchemy's greenlets.

Unlike a thread, a caller never commits for its line, because a task can be cancelled at any await.
Database work runs in separate tasks, which a caller's cancellation does not reach.
"""

import asyncio
import contextvars
import sys
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from time import monotonic
from typing import Any, TypeVar
from weakref import WeakSet

from sqlalchemy.util import await_only, greenlet_spawn

from budgetstore.storage.connections import faults, forks
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job
from budgetstore.work.unit import UnitOfWork
from budgetstore.work.waiting.runtime import Tick
from budgetstore.work.waiting.sharing import line_for, next_batch

T = TypeVar("T")
_LineKey = tuple[asyncio.AbstractEventLoop, Hashable]


class _TaskLine:
    server: asyncio.Task[None]  # commits the line's jobs; an event loop holds tasks only weakly

    def __init__(self) -> None:
        self.callers: dict[Job, asyncio.Future[None]] = {}  # in order of arrival
        self.batch: list[Job] = []  # the jobs that are being committed

    def wake(self, job: Job) -> None:
        if not (wakeup := self.callers.pop(job)).done():
            wakeup.set_result(None)


class _Lock:
    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._owner: asyncio.Task[Any] | None = None

    def acquire(self, *, timeout: float) -> bool:
        async def acquire() -> bool:
            with suppress(TimeoutError):
                async with asyncio.timeout(None if timeout < 0 else timeout):
                    await self._lock.acquire()
                    self._owner = asyncio.current_task()
                    return True
            return False

        return await_only(acquire())

    def release(self) -> None:
        if self._owner is not asyncio.current_task():
            raise RuntimeError("this task does not have the lock")
        self._owner = None
        self._lock.release()


class _Timer:
    def __init__(self, name: str, delay: float, tick: Tick) -> None:
        async def run(delay: float | None) -> None:
            while delay is not None:
                await asyncio.sleep(delay)
                delay = await greenlet_spawn(tick)

        self._task = asyncio.create_task(run(delay), name=name)
        self._loop = self._task.get_loop()

    def is_alive(self) -> bool:
        return self._loop.is_running() and not self._task.done()

    def stop(self) -> None:
        if self._loop is asyncio.get_running_loop():
            if self._task.cancel():
                await_only(outlast(self._task))
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._task.cancel)


class Tasks(forks.PerProcess):
    is_async = True
    new_lock, start_timer = _Lock, _Timer

    def after_fork_in_child(self) -> None:
        self._lines: dict[_LineKey, _TaskLine] = {}
        self._cancel_at_next_sleep: WeakSet[asyncio.Task[Any]] = WeakSet()

    def sleep(self, seconds: float) -> None:
        await_only(asyncio.sleep(seconds))
        if asyncio.current_task() in self._cancel_at_next_sleep:
            raise asyncio.CancelledError

    def offload(self, work: Callable[..., T], *arguments: Any) -> T:
        return await_only(asyncio.to_thread(work, *arguments))

    def shielded(self, work: Callable[[], T], variables: contextvars.Context | None = None) -> T:
        return await_only(self._run_in_task(work, variables))

    async def _run_in_task(self, work: Callable[[], T], variables: contextvars.Context | None) -> T:
        # Create the task outside the caller's greenlet: an eager task would switch into it.
        task = asyncio.create_task(greenlet_spawn(work), context=variables)
        try:
            # From Python 3.14, `asyncio.shield` would log the task's error after a cancellation.
            await asyncio.wait([task])
        except asyncio.CancelledError:
            self._cancel_at_next_sleep.add(task)
            await outlast(task)
            raise
        return task.result()

    def submit(self, context: Context, job: Job) -> None:
        await_only(self._wait_until_finished(context, job))

    async def _wait_until_finished(self, context: Context, job: Job) -> None:
        cancellation = None
        while not job.finished:
            line, wakeup = self._join(context, job)
            try:
                with _shielded_from_anyio(cancellation is not None):
                    await wakeup
            except asyncio.CancelledError as cancelled:
                cancellation = cancelled
                job.withdrawn = job.withdrawable
                if job.withdrawn and job not in line.batch:
                    line.callers.pop(job, None)
                elif job in line.callers:
                    line.callers[job] = asyncio.get_running_loop().create_future()
                    await outlast(line.callers[job])
        if cancellation is not None:
            raise cancellation

    def _join(self, context: Context, job: Job) -> tuple[_TaskLine, asyncio.Future[None]]:
        loop = asyncio.get_running_loop()
        key = (loop, line_for(context, job))
        served = key in self._lines
        line = self._lines[key] if served else self._lines.setdefault(key, _TaskLine())
        wakeup = line.callers[job] = loop.create_future()
        if not served:
            line.server = loop.create_task(self._serve(context, key, line))
            line.server.add_done_callback(partial(self._remove_line, key, line))
        return line, wakeup

    async def _serve(self, context: Context, key: _LineKey, line: _TaskLine) -> None:
        database = context.database
        while line.callers:
            batch = line.batch = next_batch(line.callers)
            try:
                # The caller who started this task may have left, and changed tenant since.
                run, variables = UnitOfWork(context, batch).run, batch[0].variables
                await greenlet_spawn(run if variables is None else partial(variables.run, run))
            except Exception as error:  # raised by the application's clock or event listener
                for job in batch:
                    if not job.finished:
                        job.fail(error)
            too_late = monotonic() - (database.network_timeout - database.lock_timeout)
            line.batch = []
            for job in batch:
                if job.finished or line_for(context, job) != key[1]:
                    line.wake(job)
            # Without this, slow commits could delay a queued job endlessly.
            for job in [job for job in line.callers if job.deadline < too_late]:
                job.fail(faults.locked())
                line.wake(job)
        del self._lines[key]

    def _remove_line(self, key: _LineKey, line: _TaskLine, _: object) -> None:
        """If the server task was cancelled, as at shutdown, wake its callers to start another."""
        if self._lines.get(key) is line:
            del self._lines[key]
            for job in [*line.callers]:
                line.wake(job)


def _shielded_from_anyio(shield: bool = True) -> AbstractContextManager[object]:
    """Without a shield, a cancelled anyio scope raises again at every await inside it."""
    anyio = sys.modules.get("anyio") if shield else None
    return nullcontext() if anyio is None else anyio.CancelScope(shield=True)


async def outlast(future: asyncio.Future[Any]) -> None:
    """Wait for a future through any number of cancellations, and discard its result."""
    with _shielded_from_anyio():
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
    if not future.cancelled():
        future.exception()
