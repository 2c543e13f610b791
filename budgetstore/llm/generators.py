"""Running a generator inside a block that only its own steps can see.

A generator shares the context of whoever advances it. So a plain `with` in its body would leak to
that caller between steps, and be lost when a server takes each step in a new context.
"""

from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

from budgetstore.llm.payers import Payer, current


@contextmanager
def _suspended(callers: list[Payer | None]) -> Iterator[None]:
    """Give the caller its own payer back for the length of a `yield`."""
    own = current.get()
    current.set(callers.pop())
    try:
        yield
    finally:
        callers.append(current.get())
        current.set(own)


def within(block: Callable[[], Any], function: Callable[..., Any]) -> Callable[..., Any]:
    def generator(*arguments: Any, **options: Any) -> Generator[Any, Any, Any]:
        steps, callers = function(*arguments, **options), [current.get()]
        resume, received = steps.send, None
        try:
            with block():
                while True:
                    try:
                        item = resume(received)
                    except StopIteration as finished:
                        return finished.value
                    try:
                        with _suspended(callers):
                            resume, received = steps.send, (yield item)
                    except BaseException as error:  # including the GeneratorExit of `close`
                        resume, received = steps.throw, error
        finally:
            current.set(callers.pop())

    return generator


def async_within(block: Callable[[], Any], function: Callable[..., Any]) -> Callable[..., Any]:
    async def generator(*arguments: Any, **options: Any) -> AsyncGenerator[Any, Any]:
        steps, callers = function(*arguments, **options), [current.get()]
        resume, received = steps.asend, None
        try:
            async with block():
                while True:
                    try:
                        item = await resume(received)
                    except StopAsyncIteration:
                        return
                    try:
                        with _suspended(callers):
                            resume, received = steps.asend, (yield item)
                    except BaseException as error:
                        resume, received = steps.athrow, error
        finally:
            current.set(callers.pop())

    return generator
