"""Calling `tick` at an interval, in the background, for as long as it answers True."""

import asyncio
from collections.abc import Callable
from contextvars import copy_context
from threading import Event, Thread

from sqlalchemy.util import greenlet_spawn

from budgetstore.work.waiting.tasks import outlast

Tick = Callable[[], bool]


class ThreadTimer:
    def __init__(self, name: str, every: float, tick: Tick, *, at_once: bool = False) -> None:
        self._stopping = stopping = Event()

        def run() -> None:
            going = tick() if at_once else True
            while going and not stopping.wait(every):
                going = tick()

        # An application's connection hooks may read its context, to choose a tenant.
        self._thread = Thread(target=copy_context().run, args=[run], name=name, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()


class TaskTimer:
    def __init__(self, name: str, every: float, tick: Tick, *, at_once: bool = False) -> None:
        async def run() -> None:
            if not at_once:
                await asyncio.sleep(every)
            while await greenlet_spawn(tick):
                await asyncio.sleep(every)

        self._task = asyncio.create_task(run(), name=name)

    async def stop(self) -> None:
        if self._task.cancel():
            await outlast(self._task)
