"""All that differs between a blocking lease and an async one: how it waits."""

import asyncio
from collections.abc import Callable
from threading import RLock
from typing import Any, TypeVar

from sqlalchemy.util import await_only

from budgetstore.api.timers import TaskTimer, ThreadTimer, Tick
from budgetstore.errors import BusyError

T = TypeVar("T")
TIMER_NAME = "budgetstore-lease"


class InThreads:
    def __init__(self) -> None:
        self._turn = RLock()  # which knows its owner
        self._timer: ThreadTimer | None = None

    def result(self, of_call: Any) -> Any:
        return of_call

    def in_turn(self, work: Callable[[], T], timeout: float | None = None) -> T:
        """A signal handler may raise just after `acquire`, or on the way into any Python call."""
        try:
            if not self._turn.acquire(timeout=-1 if timeout is None else timeout):
                raise _no_turn()
            return work()
        finally:
            try:  # noqa: SIM105
                self._turn.release()
            except RuntimeError:  # it never had the turn
                pass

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

    def in_turn(self, work: Callable[[], T], timeout: float | None = None) -> T:
        async def acquire() -> None:
            try:
                async with asyncio.timeout(timeout):
                    await self._turn.acquire()
            except TimeoutError:
                raise _no_turn() from None

        await_only(acquire())
        try:
            return work()
        finally:
            self._turn.release()

    def start_timer(self, every: float, tick: Tick) -> None:
        self._timer = TaskTimer(TIMER_NAME, every, tick)

    def stop_timer(self) -> None:
        if self._timer is not None:
            await_only(self._timer.stop())


def _no_turn() -> BusyError:
    return BusyError("the lease's next block did not come in time; try again")
