"""Holds that may have been made, though their caller got OutcomeUnknownError in their place.

Their work never started, so they should go back. A caller who chose the request id may attach to
the hold and use it, from any process, and giving it back then would lose a charge. So only a hold
whose id the store made up goes back, and the error keeps that id from the caller.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

from budgetstore.errors import HistoryPrunedError, NotFoundError, OutcomeUnknownError
from budgetstore.rules.holds.admission import Reserve
from budgetstore.rules.holds.settlement import Withdraw
from budgetstore.storage.retention.erasure import drop_accounts_without_trees
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.work.jobs import Job

if TYPE_CHECKING:
    from budgetstore.work.executor import Executor


def give_back(executor: "Executor", job: Job) -> None:
    """If the job's fate is unknown, have the backlog release the holds that nobody can name."""
    error = job.error
    if not isinstance(error, OutcomeUnknownError):
        return
    unnamed = [each for each in job.commands if isinstance(each, Reserve) and each.is_anonymous]
    if unnamed and unnamed[0] is job.commands[0]:  # the error has the ids of the first command
        job.error = OutcomeUnknownError(None, None, None, given_back=True)
        job.error.__cause__ = error.__cause__

    def stop_late_writes(tx: Transaction) -> None:
        tx.repository.stop_late_writes(tx, job.accounts)
        drop_accounts_without_trees(tx, job.accounts)

    stop_once = cache(partial(executor.transact_unfenced, Intent.WRITE, stop_late_writes))
    for request in unnamed:
        withdrawal, accounts = Withdraw(request.hold_id), request.accounts
        write = partial(_withdraw, stop_once, partial(executor.decide, withdrawal, accounts))
        # An id that the store made is unique by itself, so the key needs no time of admission.
        executor.backlog.add((request.hold_id, 0), withdrawal, accounts, write)


def _withdraw(stop_late_writes: Callable[[], object], decide: Callable[[], object]) -> None:
    stop_late_writes()
    with suppress(NotFoundError, HistoryPrunedError):  # it did not land
        decide()
