"""All that differs between a blocking lease and an async one: how it waits."""

import asyncio
from threading import Lock
from typing import Any

from sqlalchemy.util import await_only

from budgetstore.api.timers import TaskTimer, ThreadTimer, Tick

TIMER_NAME = "budgetstore-lease"


class InThreads:
    def __init__(self) -> None:
        self._turn = Lock()
        self._timer: ThreadTimer | None = None

    def result(self, of_call: Any) -> Any:
        return of_call

    def take_turn(self, timeout: float | None) -> bool:
        return self._turn.acquire(timeout=-1 if timeout is None else timeout)

    def end_turn(self) -> None:
        self._turn.release()

    def start_timer(self, every: float, tick: Tick) -> None:
        self._timer = ThreadTimer(TIMER_NAME, every, tick)

    def stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.stop()


class InTasks:
    """Its methods are called inside a greenlet, as all async database work is."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._timer: TaskTimer | None = None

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

    def start_timer(self, every: float, tick: Tick) -> None:
        self._timer = TaskTimer(TIMER_NAME, every, tick)

    def stop_timer(self) -> None:
        if self._timer is not None:
            await_only(self._timer.stop())
