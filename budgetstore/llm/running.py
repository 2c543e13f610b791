"""How one coroutine serves blocking and async code.

Metering is written once, as coroutines. With a blocking budget and a blocking client they never
suspend, so `at_once` can run them without an event loop.
"""

import asyncio
from collections.abc import Collection, Coroutine
from inspect import isawaitable
from typing import Any, TypeVar

import anyio

T = TypeVar("T")
Work = Coroutine[Any, Any, T]


async def answer(result: object) -> Any:
    """The result of a call that may be blocking or async. An awaitable is awaited."""
    return await result if isawaitable(result) else result


def at_once(work: Work[T]) -> T:
    try:
        work.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    raise AssertionError("a blocking call waited for an event loop")


async def finish(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Wait for tasks. If the caller is cancelled meanwhile, raise only after they have ended."""
    cancelled = None
    with anyio.CancelScope(shield=True):
        while pending := [task for task in tasks if not task.done()]:
            try:
                await asyncio.wait(pending)
            except asyncio.CancelledError as error:
                cancelled = error
    if cancelled is not None:
        raise cancelled
