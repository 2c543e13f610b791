"""How one coroutine serves blocking and async code.

Whatever uses a budget is a coroutine that waits only for that budget. With a blocking budget it
never suspends, so it needs no event loop.
"""

import asyncio
from collections.abc import Awaitable, Collection, Coroutine
from inspect import isawaitable
from typing import Any, TypeVar

import anyio

T = TypeVar("T")
Work = Coroutine[Any, Any, T]


async def answer(result: T | Awaitable[T]) -> T:
    """What a call on either kind of budget or hold gave."""
    return await result if isawaitable(result) else result


def at_once(work: Work[T]) -> T:
    try:
        work.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise AssertionError("a blocking call waited for an event loop")


async def finish(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Wait for tasks. A cancellation meanwhile is put off until they have ended."""
    cancelled = None
    with anyio.CancelScope(shield=True):
        while pending := [task for task in tasks if not task.done()]:
            try:
                await asyncio.wait(pending)
            except asyncio.CancelledError as error:
                cancelled = error
    if cancelled is not None:
        raise cancelled
