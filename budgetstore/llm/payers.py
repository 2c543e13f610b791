"""`charging`, which names the budget that pays for the model calls inside a `with`."""

import asyncio
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from budgetstore import AsyncBudget, Budget, InvalidInputError
from budgetstore.llm import refusals, running
from budgetstore.llm.running import Work

T = TypeVar("T")
MOST_TAGS = 29  # a hold can have 32 tags, and metering adds as many as three


class OpenStream(Protocol):
    idle: bool

    async def settle(self) -> None: ...


class Payer:
    """The context manager that `charging` returns. It can be entered only once."""

    def __init__(
        self,
        budget: Budget | AsyncBudget,
        tags: dict[str, str],
        also: tuple[Budget | AsyncBudget | str, ...],
        shrink: bool,
    ) -> None:
        self.budget, self.tags, self.also, self.shrink = budget, tags, also, shrink
        self.is_async = isinstance(budget, AsyncBudget)
        self.streams: set[OpenStream] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._outer: Payer | None = None
        self._entered = self.has_ended = False

    def start(self, work: Work[T]) -> asyncio.Task[T]:
        """Run budget calls in a separate task, so that cancelling the caller cannot stop them."""
        task = asyncio.create_task(
            work if self.is_async else asyncio.to_thread(running.at_once, work)
        )
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def run(self, work: Work[T]) -> T:
        task = self.start(work)
        try:
            await running.finish([task])
        except asyncio.CancelledError:
            task.exception()  # retrieve any error, or asyncio would log it as never retrieved
            raise
        return task.result()

    def __enter__(self) -> None:
        if self._entered:
            raise InvalidInputError("charging", "was already entered; call it for each `with`")
        self._entered, self._outer = True, current.get()
        current.set(self)

    async def __aenter__(self) -> None:
        self.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for stream in self._leave():
            if not self.is_async:
                running.at_once(stream.settle())
            elif _in_an_event_loop():
                self.start(stream.settle())
            else:
                asyncio.run(stream.settle())
        _raise_refusal(error)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for stream in self._leave():
            self.start(stream.settle())
        loop = asyncio.get_running_loop()
        await running.finish([task for task in self._tasks.copy() if task.get_loop() is loop])
        _raise_refusal(error)

    def _leave(self) -> list[OpenStream]:
        """Restore the outer payer, and return the open streams that nobody is reading right now."""
        # `reset` could fail, as a server may run each step of a generator in a different context.
        current.set(self._outer)
        self.has_ended = True
        return [stream for stream in self.streams.copy() if stream.idle]


current: ContextVar[Payer | None] = ContextVar("budgetstore.llm.charging", default=None)


def charging(
    budget: Budget | AsyncBudget,
    *,
    tags: Mapping[str, str] | None = None,
    also: Iterable[Budget | AsyncBudget | str] = (),
    shrink: bool = False,
) -> Payer:
    """Have this budget pay for the model calls inside `with` or `async with`.

    Each attempt commits a hold on its worst case before it is sent, and its real cost afterwards.
    Leaving settles the streams that were left unfinished. With `shrink`, a request that does not
    fit has its output cap lowered to what does.

    If a request is refused, the `with` raises what `budget.spend` raised, such as
    BudgetExceededError. It raises UnmeteredError for a request that could not be priced.
    """
    if not isinstance(budget, Budget | AsyncBudget):
        raise InvalidInputError("budget", f"must be such as store.budget(path), not {budget!r:.80}")
    if not isinstance(tags, Mapping | None) or len(tags or ()) > MOST_TAGS:
        raise InvalidInputError("tags", f"must be a mapping of up to {MOST_TAGS}, not {tags!r:.80}")
    if isinstance(also, str) or not isinstance(also, Iterable):
        raise InvalidInputError("also", f"must be a collection, not {also!r:.80}")
    return Payer(budget, dict(tags or {}), tuple(also), shrink)


def _raise_refusal(error: BaseException | None) -> None:
    if error is not None and (refusal := refusals.unwrapped(error)) is not error:
        raise refusal from refusal.__cause__


def _in_an_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
