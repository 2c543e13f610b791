"""Recovering from a commit whose reply was lost, as when the connection broke during it."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, partial
from time import monotonic

from budgetstore.errors import HistoryPrunedError, NotFoundError, OutcomeUnknownError
from budgetstore.rules.core.state import Entry, Outcome
from budgetstore.rules.holds.admission import Reserve
from budgetstore.rules.holds.settlement import Withdraw
from budgetstore.rules.ledger.command import Command
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.connections.faults import TransientError, UnreachableError
from budgetstore.storage.retention.erasure import drop_accounts_without_trees
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import ids
from budgetstore.work.context import Context
from budgetstore.work.jobs import Job

logger = logging.getLogger("budgetstore")


def landed(context: Context, ledger: Ledger, token: int) -> bool:
    """Whether the write with this token was committed. If not, this makes sure it never will be."""
    entries, accounts = [*ledger.entries.values()], ledger.wanted.accounts
    # If the lost write creates a tree, keep that account's row: only the row can stop the write.
    not_new = set(accounts) - ({entry.account for entry in entries} - existing_trees(ledger))

    def ask(wait: float) -> list[Entry]:
        try:
            with context.transaction(Intent.WRITE, wait) as tx, tx.in_time():
                _stop_late_writes(accounts, not_new, tx)
                stored = tx.repository.landed(tx, entries, token)
                tx.commit()
        except UnreachableError as error:
            context.database.sleep(min(wait, 0.2))
            raise TransientError(str(error)) from error.__cause__
        return stored

    stored = context.retry(ask, monotonic() + context.database.lock_timeout)
    logger.warning("a commit went unanswered, and %s", "landed" if stored else "did not land")
    for entry, found in zip(entries, stored, strict=bool(stored)):
        entry.commit_index, entry.event_id = found.commit_index, found.event_id
        entry.usage = found.usage
    return bool(stored)


def existing_trees(ledger: Ledger) -> set[str]:
    return {place.account for place, known in ledger.seen_budgets.items() if known}


def _stop_late_writes(accounts: Sequence[str], droppable: Collection[str], tx: Transaction) -> None:
    """Make delayed writes fail. This stores account rows, so drop any for an erased tree."""
    tx.repository.stop_late_writes(tx, accounts)
    drop_accounts_without_trees(tx, droppable)


def unknown_outcome(command: Command, outcome: Outcome) -> OutcomeUnknownError:
    """The error for a commit in doubt. Ids come from the outcome, as retries get new ids."""
    entry, request_id = outcome.entry, command.request_id
    if entry is None or not entry.allowed or isinstance(entry.event_id, ids.Provisional):
        return OutcomeUnknownError(command.event_id or None, request_id, command.hold_id)
    return OutcomeUnknownError(entry.event_id, request_id, entry.hold_id)


def release_lost_holds(
    job: Job,
    to_backlog: Callable[[tuple[str, int], Command, tuple[str, ...], Callable[[], None]], None],
    decide: Callable[[Command, tuple[str, ...]], object],
    transact: Callable[[Intent, Callable[[Transaction], None]], None],
) -> None:
    """If the job's outcome is unknown, have the backlog release its holds that have made-up ids.

    Their paid work never started, and the error hides their ids. A hold whose request id the caller
    chose is kept, because the caller can still attach to it and use it.
    """
    error = job.error
    if not isinstance(error, OutcomeUnknownError):
        return
    unnamed = [each for each in job.commands if isinstance(each, Reserve) and each.is_anonymous]
    if unnamed and unnamed[0] is job.commands[0]:  # an error names the first command's ids
        job.error = OutcomeUnknownError(None, None, None, given_back=True)
        job.error.__cause__ = error.__cause__
    stop = partial(_stop_late_writes, job.accounts, job.accounts)
    stop_once = cache(partial(transact, Intent.WRITE, stop))

    def release(command: Command, accounts: tuple[str, ...]) -> None:
        stop_once()  # or the lost write could still create the hold after this release
        with suppress(NotFoundError, HistoryPrunedError):  # the hold was never committed
            decide(command, accounts)

    for request in unnamed:
        command, accounts = Withdraw(request.hold_id), request.accounts
        # An id that the store made up is unique, so the key needs no time of admission.
        to_backlog((request.hold_id, 0), command, accounts, partial(release, command, accounts))
