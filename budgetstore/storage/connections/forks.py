"""Tells the objects that hold locks or connections when the process forks."""

import os
from contextlib import suppress
from threading import RLock
from weakref import WeakSet

_watchers: WeakSet[object] = WeakSet()
_turn = RLock()  # two threads may fork at once, or make a store during a fork
_forking: list[object] = []
_abandoned: list[object] = []


def watch(watcher: object) -> None:
    """Call whichever of before_fork, after_fork_in_parent and after_fork_in_child it has."""
    with _turn:
        _watchers.add(watcher)


def abandon(*inherited: object) -> None:
    """Keep the parent's objects alive in the child, so that no finalizer touches its sockets."""
    _abandoned.append(inherited)
    # Exit clears even this module, and a pool would then roll back the parent's transaction.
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
