"""`charging`, which names the budget that pays for the model calls in a `with` or a function."""

import asyncio
import inspect
import logging
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial, wraps
from types import FrameType
from typing import Any, TypeVar, cast

from budgetstore import AsyncBudget, Budget, InvalidInputError
from budgetstore.api.waiting import checked_wait
from budgetstore.llm import generators, interceptor, refusals, running
from budgetstore.llm.bills import Bill
from budgetstore.llm.payers import FurtherAmounts, Payer
from budgetstore.values.checks import Duration

logger = logging.getLogger("budgetstore")
F = TypeVar("F", bound=Callable[..., Any])
MOST_TAGS = 29  # a hold can have 32 tags, and metering adds as many as three


class Charging:
    """What `charging` returns: a context manager that can be entered once, and a decorator."""

    def __init__(self, budget: Budget | AsyncBudget, given: dict[str, Any]) -> None:
        self._budget, self._given = budget, given
        self._payer: Payer | None = None

    def __enter__(self) -> Bill:
        caller = sys._getframe(1)
        _refuse_a_blocking_dependency(caller)
        return self._begin(caller)

    async def __aenter__(self) -> Bill:
        return self._begin(sys._getframe(1))

    def _begin(self, caller: FrameType) -> Bill:
        if self._payer is not None:
            raise InvalidInputError("charging", "was already entered; call it for each `with`")
        payer = Payer(self._budget, self._given, caller if _is_a_generator(caller) else None)
        if len(payer.options.tags) > MOST_TAGS:
            raise InvalidInputError("tags", f"are over {MOST_TAGS}, with those of the outer block")
        self._payer = payer
        payer.begin()
        return payer.bills[0]

    def _ending(self) -> Payer:
        if not interceptor.in_use.is_set():  # asked only now, as the block itself may make a client
            _warn_that_nothing_is_metered()
        return cast(Payer, self._payer)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        payer = self._ending()
        for stream in payer.end():
            if not payer.is_async:
                running.at_once(stream.settle())
            elif _in_an_event_loop():
                payer.start(stream.settle())
            else:
                asyncio.run(stream.settle())
        _raise_refusal(error)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        payer = self._ending()
        for stream in payer.end():
            payer.start(stream.settle())
        await payer.finish_tasks()
        _raise_refusal(error)

    def __call__(self, function: F) -> F:
        """Give each call of the function a block of its own. A generator's block is seen only by
        its own steps, whichever thread or task takes them.
        """
        block = partial(Charging, self._budget, self._given)

        def plain(*arguments: Any, **options: Any) -> Any:
            with block():
                return function(*arguments, **options)

        async def coroutine(*arguments: Any, **options: Any) -> Any:
            async with block():
                return await function(*arguments, **options)

        wrapper: Callable[..., Any] = plain
        if inspect.isasyncgenfunction(function):
            wrapper = generators.async_within(block, function)
        elif inspect.isgeneratorfunction(function):
            wrapper = generators.within(block, function)
        elif inspect.iscoroutinefunction(function):
            wrapper = coroutine
        return cast(F, wraps(function)(wrapper))


def charging(
    budget: Budget | AsyncBudget,
    *,
    tags: Mapping[str, str] | None = None,
    also: Iterable[Budget | AsyncBudget | str] = (),
    amounts: FurtherAmounts | None = None,
    wait: Duration | None = None,
    shrink: bool | None = None,
    track_only: bool | None = None,
    outlive: bool | None = None,
) -> Charging:
    """Have this budget pay for the model calls inside `with` or `async with`, which gives a `Bill`.

    Each attempt commits a hold on its worst case before it is sent, and its real cost afterwards.
    Leaving settles the streams that were left unfinished. Inside a block for the same budget or
    one above it, the options are inherited, and `tags`, `also` and `amounts` are added to.

    amounts: a function from a `Call` to further resources to charge, such as credits.
    wait: how long a call waits for room that other calls hold. It is 30 seconds by default.
    shrink: lower a request's own output cap if that does not fit.
    track_only: allow calls although the budget limits nothing that they draw.
    outlive: go on paying for the tasks that the block started, after it has ended.

    If a request is refused, the `with` raises what `budget.spend` raised, such as
    BudgetExceededError. It raises UnmeteredError for a request that could not be priced or capped.
    """
    if not isinstance(budget, Budget | AsyncBudget):
        raise InvalidInputError("budget", f"must be such as store.budget(path), not {budget!r:.80}")
    if not isinstance(tags, Mapping | None) or len(tags or ()) > MOST_TAGS:
        raise InvalidInputError("tags", f"must be a mapping of up to {MOST_TAGS}, not {tags!r:.80}")
    if isinstance(also, str) or not isinstance(also, Iterable):
        raise InvalidInputError("also", f"must be a collection, not {also!r:.80}")
    if not (amounts is None or callable(amounts)):
        raise InvalidInputError("amounts", f"must be a function of a call, not {amounts!r:.80}")
    given = {
        "tags": dict(tags or {}),
        "also": tuple(also),
        "amounts": () if amounts is None else (amounts,),
        "wait": None if wait is None else checked_wait(wait),
        "shrink": shrink,
        "track_only": track_only,
        "outlive": outlive,
    }
    return Charging(budget, {name: value for name, value in given.items() if value is not None})


@cache
def _warn_that_nothing_is_metered() -> None:
    logger.warning(
        "no model call in a `charging` block is charged or capped until you call "
        "llm.instrument(), or give the SDK llm.http_client()"
    )


def _is_a_generator(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR))


def _refuse_a_blocking_dependency(frame: FrameType) -> None:
    """FastAPI enters a `def` dependency in a thread of anyio's, with a context that is then lost.

    Its endpoint would be outside the block, and under `instrument()` would not be charged at all.
    """
    entered_by_contextlib = False
    while frame.f_back and (entered_by_contextlib or _is_a_generator(frame)):
        frame = frame.f_back
        module = frame.f_globals.get("__name__", "")
        if entered_by_contextlib and module.startswith("anyio."):
            raise InvalidInputError(
                "charging",
                "cannot cover an endpoint from a `def` dependency, which runs in a thread of its "
                "own; make the dependency `async def` with `async with charging(...)`. The "
                "endpoint itself may stay `def`",
            )
        entered_by_contextlib = module == "contextlib"


def _raise_refusal(error: BaseException | None) -> None:
    if error is not None and (refusal := refusals.unwrapped(error)) is not error:
        raise refusal from refusal.__cause__


def _in_an_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
