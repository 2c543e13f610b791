"""How one method serves both the blocking and the async API.

A method marked `@call` is written as plain blocking code, and a `Blocking` class inherits it
unchanged. An `Awaiting` class replaces it with a coroutine that runs the same code in a greenlet.
"""

from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from sqlalchemy.util import greenlet_spawn

from budgetstore.rules import views
from budgetstore.rules.ledger.command import Command
from budgetstore.values.paths import Place
from budgetstore.values.records import Decision
from budgetstore.work.executor import Executor

P = ParamSpec("P")
R = TypeVar("R")


class Handle:
    _executor: Executor

    def _decide(self, command: Command) -> Decision:
        return views.decision(self._executor.decide(command))

    def _require_budget(self, place: Place | None) -> None:
        if place is not None:
            self._executor.view(place.account, partial(views.require_budget, place=place))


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


def as_coroutine(method: Callable[..., R]) -> Callable[..., Coroutine[Any, Any, R]]:
    async def coroutine(*arguments: Any, **options: Any) -> R:
        return await greenlet_spawn(method, *arguments, **options)

    return coroutine


def call_decorator(async_form: Callable[..., Any]) -> Callable[..., Any]:
    """Make a decorator that gives a method a telemetry span, and records how to make it async."""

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
        """Tells type checkers that the method returns a coroutine on an `Awaiting` class."""

        def __init__(self, method: Callable[Concatenate[Any, P], R]) -> None: ...
        @overload
        def __get__(self, on: Awaiting, owner: Any) -> Callable[P, Coroutine[Any, Any, R]]: ...
        @overload
        def __get__(self, on: Blocking, owner: Any) -> Callable[P, R]: ...
        def __get__(self, on: Any, owner: Any) -> Any: ...

else:
    call = call_decorator(as_coroutine)
