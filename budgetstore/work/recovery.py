"""Finding out what became of a commit whose answer was lost."""

import logging
from collections.abc import Sequence
from time import monotonic

from budgetstore.errors import OutcomeUnknownError
from budgetstore.rules.core.facts import Wanted
from budgetstore.rules.core.ledger import Ledger
from budgetstore.rules.core.state import Outcome
from budgetstore.storage import loading
from budgetstore.storage.faults import TransientError, UnreachableError
from budgetstore.storage.transaction import Intent
from budgetstore.values import ids
from budgetstore.work.context import Context
from budgetstore.work.jobs import Step

logger = logging.getLogger("budgetstore")


def landed(context: Context, accounts: Sequence[str], ledger: Ledger, token: int) -> list[int]:
    """The commit indexes of the attempt's events, or none if it has not landed and never will."""

    def ask(wait: float) -> list[int]:
        try:
            with context.transaction(Intent.WRITE, wait) as tx:
                # The lock waits out a commit in progress. New versions make sure that a
                # guarded write which is still on its way can never land after this.
                facts = context.memory.take(accounts)
                loading.load(tx, facts, Wanted(), lock=True)
                tx.repository.renew(tx, facts, ids.new_token())
                indexes = tx.repository.landed(tx, [*ledger.entries.values()], token)
                tx.commit()
        except UnreachableError as error:
            context.database.sleep(min(wait, 0.2))
            raise TransientError(str(error)) from error.__cause__
        return indexes

    indexes = context.persist(ask, monotonic() + context.database.lock_timeout)
    logger.warning("a commit went unanswered, and %s", "landed" if indexes else "did not land")
    return indexes


def unknown(step: Step, outcome: Outcome) -> OutcomeUnknownError:
    """Only the outcome knows which attempt at a request the step became."""
    entry = outcome.entry
    if entry is None or not entry.allowed or isinstance(entry.event_id, ids.Provisional):
        return OutcomeUnknownError(step.event_id, step.request_id, step.hold_id)
    return OutcomeUnknownError(entry.event_id, step.request_id, entry.hold_id)
