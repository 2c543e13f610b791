"""Shared commits: jobs that wait for the same lock go into one unit of work.

Each lock has a line. The jobs that gather in it while one commit runs make up the next, so a
lone caller never waits for company.
"""

import contextvars
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Protocol, TypeVar

from budgetstore.storage.connections import internals
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job

T = TypeVar("T")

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

    def start(self, work: Callable[[], None]) -> Callable[[], bool]:
        """Run `work` in the background, and give a function that tells whether it has ended."""

    def within(self, variables: contextvars.Context, work: Callable[[], T]) -> T:
        """Run `work` with these context variables."""


def line_for(context: Context, job: Job) -> Hashable:
    """A commit runs in one caller's context, so a listener that reads it forbids sharing."""
    database = context.database
    if database.pool.connects_each_time or internals.tells_callers_apart(database.engine):
        return job
    return () if database.backend.repository.single_writer else job.accounts


def next_batch(waiting: Iterable[Job]) -> list[Job]:
    """The jobs at the front of a line that go into one commit."""
    batch: list[Job] = []
    steps = 0
    for job in waiting:
        steps += len(job.commands)
        if batch and steps > _MOST_STEPS:
            break
        batch.append(job)
    return batch
