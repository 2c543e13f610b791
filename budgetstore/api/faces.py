"""How one method serves both the blocking and the async API.

A method marked `@call` is written as plain blocking code. On a `Blocking` class it stays so. On
an `Awaiting` class it becomes a coroutine that runs the same code in a greenlet.
"""

from collections.abc import Callable, Coroutine, Generator
from functools import wraps
from types import TracebackType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, NoReturn, ParamSpec, TypeVar, overload

from sqlalchemy.util import greenlet_spawn

from budgetstore.rules import views
from budgetstore.rules.ledger.command import Command
from budgetstore.values.checks import Amounts
from budgetstore.values.records import Decision
from budgetstore.work.executor import Executor

if TYPE_CHECKING:
    from budgetstore.api.hold import AsyncHold, Hold, HoldCalls

P = ParamSpec("P")
R = TypeVar("R")
# What a hold is settled with: an int on a grant, `Amounts` on a budget, and Any if left unsaid.
if TYPE_CHECKING:
    import typing_extensions

    Actual = typing_extensions.TypeVar("Actual", bound=int | Amounts, default=Any)
else:
    Actual = TypeVar("Actual")


class Handle:
    _executor: Executor

    def _decide(self, command: Command) -> Decision:
        return views.decision(self._executor.decide(command))


class Blocking(Handle):
    pass


class Awaiting(Handle):
    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in dir(cls):
            method = getattr(cls, name, None)
            if adapt := getattr(method, "_async_form", None):
                adapted = wraps(method, updated=())(adapt(method))  # type: ignore[arg-type]
                setattr(cls, name, adapted)


class Admission(Coroutine[Any, Any, "AsyncHold[Actual]"], Generic[Actual]):
    """A hold to come. Await it for the handle, or enter it with `async with`."""

    def __init__(self, admit: Coroutine[Any, Any, "AsyncHold[Actual]"]) -> None:
        self._admit = admit

    def send(self, value: Any) -> Any:
        return self._admit.send(value)

    def throw(self, *error: Any) -> Any:
        return self._admit.throw(*error)

    def close(self) -> None:
        self._admit.close()

    def __await__(self) -> Generator[Any, None, "AsyncHold[Actual]"]:
        return self._admit.__await__()

    def __enter__(self) -> NoReturn:
        self.close()
        raise TypeError("a hold from an async store is entered with `async with`")

    def __exit__(self, *_: object) -> None: ...

    async def __aenter__(self) -> "AsyncHold[Actual]":
        self._hold = await self._admit
        return await self._hold.__aenter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._hold.__aexit__(kind, error, traceback)


def _as_coroutine(method: Callable[..., R]) -> Callable[..., Coroutine[Any, Any, R]]:
    async def coroutine(*arguments: Any, **options: Any) -> R:
        return await greenlet_spawn(method, *arguments, **options)

    return coroutine


def _as_admission(method: Callable[..., "AsyncHold"]) -> Callable[..., Admission]:
    coroutine = _as_coroutine(method)
    return lambda *arguments, **options: Admission(coroutine(*arguments, **options))


def _marker(async_form: Callable[..., Any]) -> Callable[..., Any]:
    def mark(method: Callable[..., R]) -> Callable[..., R]:
        name = method.__name__.lstrip("_")

        @wraps(method)
        def observed(self: Handle, *arguments: Any, **options: Any) -> R:
            observer = self._executor.observer
            if observer is None:
                return method(self, *arguments, **options)
            with observer.span(name):
                return method(self, *arguments, **options)

        vars(observed)["_async_form"] = async_form
        return observed

    return mark


if TYPE_CHECKING:

    class call(Generic[P, R]):
        def __init__(self, method: Callable[Concatenate[Any, P], R]) -> None: ...
        @overload
        def __get__(self, on: Awaiting, owner: Any) -> Callable[P, Coroutine[Any, Any, R]]: ...
        @overload
        def __get__(self, on: Blocking, owner: Any) -> Callable[P, R]: ...
        def __get__(self, on: Any, owner: Any) -> Any: ...

    class hold_call(Generic[P, Actual]):
        """A `call` that gives a hold handle, so that its async form can be entered directly."""

        def __init__(self, method: Callable[Concatenate[Any, P], HoldCalls[Actual]]) -> None: ...
        @overload
        def __get__(self, on: Awaiting, owner: Any) -> Callable[P, Admission[Actual]]: ...
        @overload
        def __get__(self, on: Blocking, owner: Any) -> Callable[P, Hold[Actual]]: ...
        def __get__(self, on: Any, owner: Any) -> Any: ...

else:
    call = _marker(_as_coroutine)
    hold_call = _marker(_as_admission)
