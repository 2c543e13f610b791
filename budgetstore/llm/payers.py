"""Who pays for a model call: the budget of the innermost `charging` block, and its options."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar, Token
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any, Protocol, TypeVar

from budgetstore import AsyncBudget, Budget
from budgetstore.llm import running
from budgetstore.llm.bills import Bill, Call
from budgetstore.llm.running import Work

T = TypeVar("T")
FurtherAmounts = Callable[[Call], Mapping[str, int]]


@dataclass(frozen=True)
class Options:
    tags: Mapping[str, str] = field(default_factory=dict)
    also: tuple[Budget | AsyncBudget | str, ...] = ()
    amounts: tuple[FurtherAmounts, ...] = ()  # the outermost block's function is first
    shrink: bool = False
    wait: float = 30
    track_only: bool = False
    outlive: bool = False

    def with_inner(self, given: dict[str, Any]) -> "Options":
        """The options of an inner block, which was `given` these. Collections are added to."""
        merged = {
            "tags": {**self.tags, **given["tags"]},
            "also": self.also + given["also"],
            "amounts": self.amounts + given["amounts"],
        }
        return replace(self, **given | merged)


class OpenStream(Protocol):
    idle: bool

    async def settle(self) -> None: ...


class Payer:
    """One `charging` block, from when it is entered."""

    def __init__(
        self, budget: Budget | AsyncBudget, given: dict[str, Any], generator: FrameType | None
    ) -> None:
        self.budget = budget
        self._generator = generator  # the frame that has the `with`, if it is a generator's
        self.is_async = isinstance(budget, AsyncBudget)
        self.has_ended = False
        self.ended_elsewhere = False  # so the context in which it began may still name it
        self._entry: Token[Payer | None] | None = None
        self.streams: set[OpenStream] = set()
        self.refusals: deque[Exception] = deque(maxlen=100)  # kept alive for `refusal_in` to find
        self._tasks: set[asyncio.Task[Any]] = set()
        self.outer = still_paying(current.get())
        enclosing = [*_outwards_from(self.outer)]
        # A suspended generator leaves its block in the caller's context, so it seems to enclose us.
        self._beside = [each for each in enclosing if each._generator and not each._is_running()]
        above = next((each for each in enclosing if each._covers(budget)), None)
        self.options: Options = above.options.with_inner(given) if above else Options(**given)
        self.bills: tuple[Bill, ...] = (Bill(), *(above.bills if above else ()))

    @property
    def takes_calls(self) -> bool:
        return not self.has_ended or self.options.outlive

    def _covers(self, budget: Budget | AsyncBudget) -> bool:
        return f"{budget.path}/".startswith(f"{self.budget.path}/")

    def _is_running(self) -> bool:
        return self._generator is not None and self._generator.f_back is not None

    def or_resumed_generator(self) -> "Payer":
        """This block, unless the caller is a generator that entered its own block before this."""
        return next((each for each in self._beside if each._is_running()), self)

    def begin(self) -> None:
        self._entry = current.set(self)

    def end(self) -> list[OpenStream]:
        """Stop paying, and return the open streams that nobody is reading right now."""
        entry, innermost = self._entry, current.get()
        assert entry is not None
        # Generators can end their blocks out of order, or in another context than they began in.
        try:
            current.reset(entry)
        except ValueError:
            self.ended_elsewhere = True
        self.has_ended, self._generator, self._entry = True, None, None
        current.set(still_paying(self.outer) if innermost is self else innermost)
        return [stream for stream in self.streams.copy() if stream.idle]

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

    async def finish_tasks(self) -> None:
        loop = asyncio.get_running_loop()
        await running.finish([task for task in self._tasks.copy() if task.get_loop() is loop])


# A task keeps the value that it started with, so this may be a block that has since ended.
current: ContextVar[Payer | None] = ContextVar("budgetstore.llm.charging", default=None)


def still_paying(payer: Payer | None) -> Payer | None:
    """The innermost block, from this one outwards, that takes new calls."""
    while payer is not None and not payer.takes_calls:
        payer = payer.outer
    return payer


def paying_for_a_call(payer: Payer | None) -> Payer | None:
    """The block that pays for a call in a context that names this one, or None if none does.

    A task that outlasts its block is not passed to an outer one, which would let it past its cap.
    """
    while payer is not None and not payer.takes_calls:
        payer = payer.outer if payer.ended_elsewhere else None
    return payer


def _outwards_from(payer: Payer | None) -> Iterator[Payer]:
    while payer is not None:
        yield payer
        payer = still_paying(payer.outer)
