"""Finding out whether a commit succeeded, when the connection broke before the server replied."""

import logging
from time import monotonic

from budgetstore.errors import OutcomeUnknownError
from budgetstore.rules.core.state import Entry, Outcome
from budgetstore.rules.ledger.command import Command
from budgetstore.rules.ledger.ledger import Ledger
from budgetstore.storage.connections.faults import TransientError, UnreachableError
from budgetstore.storage.retention.erasure import drop_accounts_without_trees
from budgetstore.storage.transaction import Intent
from budgetstore.values import ids
from budgetstore.work.context import Context

logger = logging.getLogger("budgetstore")


def landed(context: Context, ledger: Ledger, token: int) -> bool:
    """Whether the write with this token was committed. If not, this makes sure it never will be."""
    entries, accounts = [*ledger.entries.values()], ledger.wanted.accounts
    # Stopping late writes creates account rows. A tree that this write would create needs found row
    # kept. Any other row without a tree is dropped again, because that tree has been erased.
    in_use = {place.account for place, known in ledger.seen_budgets.items() if known}
    not_new = set(accounts) - ({entry.account for entry in entries} - in_use)

    def ask(wait: float) -> list[Entry]:
        try:
            with context.transaction(Intent.WRITE, wait) as tx, tx.in_time():
                tx.repository.stop_late_writes(tx, accounts)
                drop_accounts_without_trees(tx, not_new)
                stored = tx.repository.landed(tx, entries, token)
                tx.commit()
        except UnreachableError as error:
            context.database.sleep(min(wait, 0.2))
            raise TransientError(str(error)) from error.__cause__
        return stored

    stored = context.retry(ask, monotonic() + context.database.lock_timeout)
    logger.warning("a commit went unanswered, and %s", "landed" if stored else "did not land")
    for entry, found in zip(entries, stored, strict=bool(stored)):
        entry.commit_index, entry.event_id, entry.usage = (
            found.commit_index,
            found.event_id,
            found.usage,
        )
    return bool(stored)


def unknown_outcome(command: Command, outcome: Outcome) -> OutcomeUnknownError:
    """The error for a commit in doubt. A retried request's real ids are only in its outcome."""
    entry, request_id = outcome.entry, command.request_id
    if entry is None or not entry.allowed or isinstance(entry.event_id, ids.Provisional):
        return OutcomeUnknownError(command.event_id, request_id, command.hold_id)
    return OutcomeUnknownError(entry.event_id, request_id, entry.hold_id)
