"""Releasing a hold that may have been committed, though its caller got OutcomeUnknownError.

The caller never started the paid work, so the hold should be released. But a caller who chose the
request id can still attach to the hold and use it, and a release would then lose a charge. So a
hold is released only if the store made up its id, and that id is left out of the error.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from budgetstore.errors import HistoryPrunedError, NotFoundError, OutcomeUnknownError
from budgetstore.rules.holds.admission import Reserve
from budgetstore.rules.holds.settlement import Withdraw
from budgetstore.rules.ledger.command import Command
from budgetstore.storage.retention.erasure import drop_accounts_without_trees
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.work.backlog import Backlog
from budgetstore.work.jobs import Job


def release_lost_holds(
    job: Job,
    backlog: Backlog,
    decide: Callable[[Command, tuple[str, ...]], object],
    transact: Callable[[Intent, Callable[[Transaction], None]], None],
) -> None:
    """If the job's outcome is unknown, have the backlog release its holds that have made-up ids."""
    error = job.error
    if not isinstance(error, OutcomeUnknownError):
        return
    unnamed = [each for each in job.commands if isinstance(each, Reserve) and each.is_anonymous]
    if unnamed and unnamed[0] is job.commands[0]:  # an error names the first command's ids
        job.error = OutcomeUnknownError(None, None, None, given_back=True)
        job.error.__cause__ = error.__cause__

    def stop_late_writes(tx: Transaction) -> None:
        tx.repository.stop_late_writes(tx, job.accounts)
        drop_accounts_without_trees(tx, job.accounts)

    stop_once = cache(partial(transact, Intent.WRITE, stop_late_writes))

    def release(command: Command, accounts: tuple[str, ...]) -> None:
        stop_once()  # or the lost write could still create the hold after this release
        with suppress(NotFoundError, HistoryPrunedError):  # the hold was never committed
            decide(command, accounts)

    for request in unnamed:
        command, accounts = Withdraw(request.hold_id), request.accounts
        # An id that the store made up is unique, so the key needs no time of admission.
        backlog.add((request.hold_id, 0), command, accounts, partial(release, command, accounts))
