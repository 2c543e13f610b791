"""Shared commits: jobs that need the same lock queue in one line, and are committed together.

The jobs that arrive during one commit make up the next. A lone job is committed at once.
"""

from collections.abc import Hashable, Iterable

from budgetstore.storage.connections import internals
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job

_MOST_COMMANDS = 1_000  # in one shared commit, so that its lock is not held for long


def line_for(context: Context, job: Job) -> Hashable:
    """Return the key of the job's line. A job that is its own key shares no commit.

    A shared commit runs the engine's listeners as just one of its callers, and a listener may send
    each caller to a different schema. So under listeners a job starts in a line of its own. If
    another job is waiting, it first asks where its statements land, and queues by the answer.
    """
    database = context.database
    if database.pool.connects_each_time or database.pool.listeners_run_sql:
        return job
    line = () if database.repository.single_writer else job.accounts
    if not internals.could_redirect(database.engine):
        return line
    if job.must_probe is None:
        latest, context.latest_jobs[line] = context.latest_jobs.get(line), job
        job.must_probe = latest is not None and not latest.finished
    return job if job.destination is None else (line, job.destination)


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
