"""An async store as a blocking one, so that each page is written once and runs in a thread."""

import asyncio
import inspect
import os
from collections.abc import Callable
from functools import cache
from threading import Thread
from typing import Any, cast

from budgetstore import AsyncBudget, AsyncBudgetStore, BudgetStore


def blocking(
    store: BudgetStore | AsyncBudgetStore, loop: asyncio.AbstractEventLoop | None = None
) -> BudgetStore:
    """An async store's calls run on `loop`, or on a loop in a thread of the console's own."""
    if isinstance(store, BudgetStore):
        return store
    return cast(BudgetStore, _Waiting(store, loop or _own_loop(os.getpid())))


class _Waiting:
    def __init__(
        self, handle: AsyncBudgetStore | AsyncBudget, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._handle, self._loop = handle, loop

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            result = getattr(self._handle, name)(*arguments, **options)
            if inspect.iscoroutine(result):
                result = asyncio.run_coroutine_threadsafe(result, self._loop).result()
            is_handle = isinstance(result, AsyncBudgetStore | AsyncBudget)
            return _Waiting(result, self._loop) if is_handle else result

        return call


@cache
def _own_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """One for each process, because a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="budgetstore-console", daemon=True).start()
    return loop
