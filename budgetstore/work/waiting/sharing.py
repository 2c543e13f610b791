"""Shared commits: jobs that need the same lock queue in one line, and are committed together.

The jobs that arrive during one commit make up the next. A lone job is committed at once.
"""

from collections.abc import Hashable, Iterable

from budgetstore.storage.connections import internals
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job

_MOST_COMMANDS = 1_000  # in one shared commit, so that its lock is not held for long


def line_for(context: Context, job: Job) -> Hashable:
    """A commit runs in one caller's context, so a listener that reads it forbids sharing."""
    database = context.database
    if database.pool.connects_each_time or internals.tells_callers_apart(database.engine):
        return job
    return () if database.backend.repository.single_writer else job.accounts


def next_batch(waiting: Iterable[Job]) -> list[Job]:
    """Take the jobs for the next commit from the front of a line."""
    batch: list[Job] = []
    commands = 0
    for job in waiting:
        commands += len(job.commands)
        if batch and commands > _MOST_COMMANDS:
            break
        batch.append(job)
    return batch
