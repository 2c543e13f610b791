"""Tells the objects that hold locks or connections when the process forks."""

import os
from abc import ABC, abstractmethod
from contextlib import suppress
from threading import RLock
from weakref import WeakSet

_watchers: WeakSet[object] = WeakSet()
_turn = RLock()  # held during a fork, as other threads may be forking or making a store
_forking: list[object] = []
_abandoned: list[object] = []


def watch(watcher: object) -> None:
    """Call the watcher's `before_fork`, `after_fork_in_parent` and `after_fork_in_child` methods.

    Each method is optional. The watcher is held weakly.
    """
    with _turn:
        _watchers.add(watcher)


class PerProcess(ABC):
    """An object whose state starts afresh in a forked child."""

    def __init__(self) -> None:
        self.after_fork_in_child()
        watch(self)

    @abstractmethod
    def after_fork_in_child(self) -> None: ...


def abandon(*inherited: object) -> None:
    """Keep the parent's objects alive in the child, so that no finalizer touches its sockets."""
    _abandoned.append(inherited)
    # Python frees even module globals at exit, and a freed pool would roll back the parent's
    # transaction. An extra reference count prevents that.
    with suppress(ImportError, AttributeError):
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


def _tell(hook: str) -> None:
    for watcher in _forking:
        if hasattr(watcher, hook):
            getattr(watcher, hook)()


def _before() -> None:
    _turn.acquire()
    _forking[:] = _watchers
    _tell("before_fork")


def _after(hook: str) -> None:
    try:
        _tell(hook)
    finally:
        _forking.clear()
        _turn.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before,
        after_in_parent=lambda: _after("after_fork_in_parent"),
        after_in_child=lambda: _after("after_fork_in_child"),
    )
