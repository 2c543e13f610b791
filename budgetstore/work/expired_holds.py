"""Closing more expired holds than fit in the transaction of the request that they are blocking."""

from collections.abc import Callable
from time import monotonic

from budgetstore.errors import BusyError, OutcomeUnknownError
from budgetstore.rules.core.state import Outcome
from budgetstore.rules.holds.reaping import CloseExpired, Crowded
from budgetstore.work.jobs import Job

_BATCHES_BETWEEN_TRIES = 10  # since each try decides a batch of its own, only to discard it


def clear_the_way(
    job: Job,
    submit: Callable[[Job], None],
    finish: Callable[[Job], list[Outcome]],
    pause_between_batches: Callable[[], None],
) -> None:
    """Close them a batch at a time and submit the job again, until it is decided or out of time.

    Each batch is committed, so a call that runs out of time leaves less for the next one.
    """
    while isinstance(job.error, Crowded):
        crowded, job.error = job.error, None
        command = CloseExpired(crowded)
        for _ in range(_BATCHES_BETWEEN_TRIES):
            batch = Job((command,), command.accounts, job.deadline, withdrawable=True)
            try:
                [closed] = finish(batch)
            except OutcomeUnknownError as error:  # the job itself has written nothing
                raise _busy(crowded) from error
            if monotonic() >= job.deadline:
                raise _busy(crowded)
            if closed.hold is None:  # none is left, or one has an error, which the job will meet
                break
            pause_between_batches()
        submit(job)


def _busy(crowded: Crowded) -> BusyError:
    return BusyError(
        f"{crowded.question.path!r} has more expired holds in the way than this call could close. "
        "Nothing was admitted; try again, or run reap_expired() on a schedule"
    )
