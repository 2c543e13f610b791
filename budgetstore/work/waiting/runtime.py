"""The interface to threads or to asyncio. Code that has to wait is written once, against it.

Such code reads as blocking code. On an async store it runs in a greenlet, and each wait lets the
event loop run.
"""

import contextvars
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from budgetstore.work.context import Context
from budgetstore.work.jobs import Job

T = TypeVar("T")
# A timer's work. It returns the seconds until its next run, or None to end the timer.
Tick = Callable[[], float | None]


class Lock(Protocol):
    """As with `threading.RLock`, `release` raises RuntimeError unless the caller has the lock."""

    def acquire(self, *, timeout: float) -> bool: ...

    def release(self) -> None: ...


class Timer(Protocol):
    def is_alive(self) -> bool: ...

    def stop(self) -> None:
        """End the timer, and wait for a tick that is in progress."""


class Runtime(Protocol):
    is_async: bool

    def sleep(self, seconds: float) -> None: ...

    def submit(self, context: Context, job: Job) -> None:
        """Queue the job for a shared commit, and return once the job is finished.

        An interrupt or a cancellation is raised only after a commit in progress has ended.
        """

    def shielded(self, work: Callable[[], T], variables: contextvars.Context | None = None) -> T:
        """Run `work`, with these context variables if any are given.

        A cancellation reaches `work` only in `sleep`, so it never cuts off a statement.
        """

    def offload(self, work: Callable[..., T], *arguments: Any) -> T:
        """Run slow work that needs no database, such as writing a file, off the event loop."""

    def new_lock(self) -> Lock: ...

    def start_timer(self, name: str, delay: float, tick: Tick) -> Timer:
        """Call `tick` in a background thread or task, first after `delay` seconds.

        The timer copies the caller's context variables, by which a listener may choose a tenant.
        """
