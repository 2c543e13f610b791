"""Shared commits: jobs that wait for the same lock go into one unit of work.

Each lock has a line. The jobs that gather in it while one commit runs make up the next, so a
lone caller never waits for company.
"""

from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, Generic, Protocol, TypeVar

from budgetstore.work.context import Context
from budgetstore.work.jobs import Job

T = TypeVar("T")
Signal = TypeVar("Signal")

_MOST_STEPS = 1_000  # in a shared commit, which keeps the lock from being held for long


class Runtime(Protocol):
    """How waiting is done: by blocking a thread, or by yielding to an event loop."""

    is_async: bool

    def sleep(self, seconds: float) -> None: ...

    def submit(self, context: Context, job: Job) -> None:
        """Return once the job is finished. If interrupted, raise only once its fate is known."""

    def shielded(self, work: Callable[[], T]) -> T:
        """Run `work`. A cancellation reaches it only in `sleep`, never in mid-statement."""

    def offload(self, work: Callable[..., T], *arguments: Any) -> T:
        """Run blocking work that does not touch the database."""


def line_for(context: Context, job: Job) -> Hashable:
    return () if context.database.backend.repository.single_writer else job.accounts


class Line(Generic[Signal]):
    def __init__(self) -> None:
        self.waiting: deque[Job] = deque()
        self.signals: dict[Job, Signal] = {}

    def next_batch(self) -> list[Job]:
        batch = [self.waiting.popleft()]
        steps = len(batch[0].steps)
        while self.waiting and (steps := steps + len(self.waiting[0].steps)) <= _MOST_STEPS:
            batch.append(self.waiting.popleft())
        return batch

    def after(self, batch: list[Job], context: Context, key: Hashable) -> list[Job]:
        """The jobs whose callers should wake. The rest keep their place at the front."""
        leaving = []
        for job in reversed(batch):
            if job.finished or line_for(context, job) != key:
                leaving.append(job)
            else:
                self.waiting.appendleft(job)
        return leaving[::-1]
