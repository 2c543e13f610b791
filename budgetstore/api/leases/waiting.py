"""All that differs between a blocking lease and an async one: how it waits."""

import asyncio
from collections.abc import Callable
from contextvars import copy_context
from threading import Event, Lock, Thread
from typing import Any

from sqlalchemy.util import await_only, greenlet_spawn

from budgetstore.work.tasks import outlast

TIMER_NAME = "budgetstore-lease"


class InThreads:
    def __init__(self) -> None:
        self._turn = Lock()
        self._timer: tuple[Thread, Event] | None = None

    def result(self, of_call: Any) -> Any:
        return of_call

    def take_turn(self, timeout: float | None) -> bool:
        return self._turn.acquire(timeout=-1 if timeout is None else timeout)

    def end_turn(self) -> None:
        self._turn.release()

    def start_timer(self, every: float, tick: Callable[[], bool]) -> None:
        """Call `tick` at an interval for as long as it answers True."""
        stopping = Event()

        def run() -> None:
            while not stopping.wait(every) and tick():
                pass

        # An application's connection hooks may read its context, to choose a tenant.
        thread = Thread(target=copy_context().run, args=[run], name=TIMER_NAME, daemon=True)
        thread.start()
        self._timer = thread, stopping

    def stop_timer(self) -> None:
        if self._timer is not None:
            thread, stopping = self._timer
            stopping.set()
            thread.join()


class InTasks:
    """Its methods are called inside a greenlet, as all async database work is."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._timer: asyncio.Task[None] | None = None

    def result(self, of_call: Any) -> Any:
        return await_only(of_call)

    def take_turn(self, timeout: float | None) -> bool:
        async def acquire() -> bool:
            try:
                async with asyncio.timeout(timeout):
                    return await self._turn.acquire()
            except TimeoutError:
                return False

        return await_only(acquire())

    def end_turn(self) -> None:
        self._turn.release()

    def start_timer(self, every: float, tick: Callable[[], bool]) -> None:
        async def run() -> None:
            await asyncio.sleep(every)
            while await greenlet_spawn(tick):
                await asyncio.sleep(every)

        self._timer = asyncio.create_task(run(), name=TIMER_NAME)

    def stop_timer(self) -> None:
        if self._timer is not None and self._timer.cancel():
            await_only(outlast(self._timer))
