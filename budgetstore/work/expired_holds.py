"""Closing the expired holds in a request's way, when there are too many for one transaction."""

from collections.abc import Callable
from time import monotonic

from budgetstore.errors import BusyError, OutcomeUnknownError
from budgetstore.rules.core.state import Outcome
from budgetstore.rules.holds.reaping import CloseExpired, Crowded
from budgetstore.work.jobs import Job

# Close this many batches before retrying the request, because a failed retry wastes a batch's work.
_BATCHES_BETWEEN_TRIES = 10


def close_expired(
    crowded: Crowded,
    deadline: float,
    run: Callable[[Job], list[Outcome]],
    pause: Callable[[], None],
) -> None:
    """Close some batches of the expired holds. Raises BusyError once the deadline has passed.

    Each batch is committed, so a call that runs out of time leaves fewer holds for the next call.
    """
    command = CloseExpired(crowded)
    for _ in range(_BATCHES_BETWEEN_TRIES):
        try:
            [closed] = run(Job((command,), command.accounts, deadline, withdrawable=True))
        except OutcomeUnknownError as error:  # only the batch is in doubt, not the user's request
            raise _busy(crowded) from error
        if monotonic() >= deadline:
            raise _busy(crowded)
        if closed.hold is None:  # none is left, or a hold failed and the request will see its error
            return
        pause()


def _busy(crowded: Crowded) -> BusyError:
    return BusyError(
        f"{crowded.question.path!r} has more expired holds in the way than this call could close. "
        "Nothing was admitted; try again, or run reap_expired() on a schedule"
    )
