"""Recovering from a commit whose reply was lost, as when the connection broke during it."""

import logging
from collections.abc import Collection, Sequence
from time import monotonic

from budgetstore.errors import OutcomeUnknownError
from budgetstore.rules.core.state import Outcome, StoredEvent
from budgetstore.rules.ledger.command import Command
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.connections.faults import TransientError, UnreachableError
from budgetstore.storage.retention.erasure import drop_accounts_without_trees
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import ids
from budgetstore.work.context import Context

logger = logging.getLogger("budgetstore")


def landed(context: Context, ledger: Ledger, token: int) -> bool:
    """Whether the write with this token was committed. If not, this makes sure it never will be."""
    events, accounts = [*ledger.events.values()], ledger.wanted.accounts
    # If the lost write creates a tree, keep that account's row: only the row can stop the write.
    new_accounts = {event.account for event in events} - existing_trees(ledger)

    def ask(wait: float) -> list[StoredEvent]:
        try:
            with context.transaction(Intent.WRITE, wait) as tx, tx.in_time():
                stop_late_writes(accounts, set(accounts) - new_accounts, tx)
                stored = tx.repository.landed(tx, events, token)
                tx.commit()
        except UnreachableError as error:
            context.database.sleep(min(wait, 0.2))
            raise TransientError(str(error)) from error.__cause__
        return stored

    stored = context.retry(ask, monotonic() + context.database.lock_timeout)
    logger.warning("a commit went unanswered, and %s", "landed" if stored else "did not land")
    for event, found in zip(events, stored, strict=bool(stored)):
        event.commit_index, event.event_id = found.commit_index, found.event_id
        event.usage = found.usage
    return bool(stored)


def existing_trees(ledger: Ledger) -> set[str]:
    return {place.account for place, known in ledger.seen_budgets.items() if known}


def stop_late_writes(accounts: Sequence[str], droppable: Collection[str], tx: Transaction) -> None:
    """Make delayed writes fail, by storing new account rows. Drop the rows that have no tree."""
    tx.repository.fence(tx)  # always lock the fence before any account, to avoid deadlocks
    tx.repository.renew(tx, accounts)  # this waits for any commit in progress
    drop_accounts_without_trees(tx, droppable)


def unknown_outcome(command: Command, outcome: Outcome) -> OutcomeUnknownError:
    """The error for a commit in doubt. Ids come from the outcome, as retries get new ids."""
    event, request_id = outcome.event, command.request_id
    if event is None or not event.allowed or isinstance(event.event_id, ids.Provisional):
        return OutcomeUnknownError(command.event_id or None, request_id, command.hold_id)
    return OutcomeUnknownError(event.event_id, request_id, event.hold_id)
