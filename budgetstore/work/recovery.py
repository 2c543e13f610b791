"""Finding out what became of a commit whose answer was lost."""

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
    """Whether the attempt's write has landed. If it has not, it never will."""
    entries, accounts = [*ledger.entries.values()], ledger.wanted.accounts
    # Only its row stops a late write from making a new tree. Any other tree may have been erased.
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
    for entry, its in zip(entries, stored, strict=bool(stored)):
        entry.commit_index, entry.event_id, entry.usage = its.commit_index, its.event_id, its.usage
    return bool(stored)


def unknown(command: Command, outcome: Outcome) -> OutcomeUnknownError:
    """Only the outcome knows which attempt at a request the command became."""
    entry, request_id = outcome.entry, command.request_id
    if entry is None or not entry.allowed or isinstance(entry.event_id, ids.Provisional):
        return OutcomeUnknownError(command.event_id, request_id, command.hold_id)
    return OutcomeUnknownError(entry.event_id, request_id, entry.hold_id)
