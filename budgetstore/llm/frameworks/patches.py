"""Wrapping a library's function inside `charging` blocks, once the library has been imported."""

import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial, wraps
from inspect import iscoroutinefunction
from operator import attrgetter
from types import ModuleType
from typing import Any, NamedTuple

from wrapt import register_post_import_hook

from budgetstore.llm import payers
from budgetstore.llm.refusals import UnmeteredError

Function = Callable[..., Any]


class Patch(NamedTuple):
    module: str
    name: str  # a function of the module, or "Class.method"
    wrapper: Function  # called inside a block, with the original function and then its arguments
    optional: bool = False  # if a version of the library lacks the name, no call goes unmetered


_lock = threading.RLock()
_wanted: dict[Patch, ExitStack] = {}  # each with the stack that will undo it
_awaited: set[Patch] = set()  # a hook cannot be withdrawn, so a later `instrument` reuses it


def applied(patches: Iterable[Patch]) -> ExitStack:
    """Apply each patch now, or when its module is imported, until the result is closed.

    If a module lacks the function, this or that import raises UnmeteredError.
    """
    with _lock, ExitStack() as undo:
        later = undo.enter_context(ExitStack())
        for patch in patches:
            _wanted[patch] = later
            undo.callback(_wanted.pop, patch)
            if patch not in _awaited:
                _awaited.add(patch)
                register_post_import_hook(partial(_apply, patch), patch.module)
        return undo.pop_all()


def _apply(patch: Patch, module: ModuleType) -> None:
    with _lock:
        _awaited.discard(patch)
        if (undo := _wanted.get(patch)) is None:
            return
        path, _, name = patch.name.rpartition(".")
        try:
            owner = attrgetter(path)(module) if path else module
            stored = vars(owner)[name]
        except (AttributeError, KeyError):
            if patch.optional:
                return
            raise UnmeteredError(
                f"instrument() cannot meter this version of {patch.module}, which has no "
                f"{patch.name}; install a version that docs/frameworks.md lists"
            ) from None
        wrapped = _inside_blocks(patch, getattr(owner, name), undo)
        setattr(owner, name, wrapped)
        undo.callback(_restore, owner, name, wrapped, stored)


def _inside_blocks(patch: Patch, original: Function, undo: ExitStack) -> Function:
    def blocking(*arguments: Any, **options: Any) -> Any:
        if payers.current.get() is None or _wanted.get(patch) is not undo:
            return original(*arguments, **options)
        return patch.wrapper(original, *arguments, **options)

    async def coroutine(*arguments: Any, **options: Any) -> Any:
        return await blocking(*arguments, **options)

    return wraps(original)(coroutine if iscoroutinefunction(original) else blocking)


def _restore(owner: object, name: str, wrapped: Function, stored: Function) -> None:
    # If a tracer has since wrapped our wrapper, both stay, and ours only passes calls on.
    if vars(owner)[name] is wrapped:
        setattr(owner, name, stored)
