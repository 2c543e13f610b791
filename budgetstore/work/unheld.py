"""A hold that may have been made, though its caller got OutcomeUnknownError in its place.

Its work never started, so it should go back. But a caller may attach to it and use it, from any
process and with no trace in the database, and giving it back then would lose a charge. So it goes
back only if nobody can know its id: the store made that up, and the error's fields are unread.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from budgetstore.errors import HistoryPrunedError, NotFoundError, OutcomeUnknownError
from budgetstore.rules.core.command import Command
from budgetstore.storage.erasure import drop_accounts_without_trees
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import ids

if TYPE_CHECKING:
    from budgetstore.work.executor import Executor


def give_back_unless_asked_for(
    executor: "Executor",
    request: Command,
    accounts: tuple[str, ...],
    undo: Callable[[str], Command],
    error: OutcomeUnknownError,
) -> None:
    """Whoever comes first has the hold: the backlog, or the first reader of the error's ids."""
    hold_id, unused = request.hold_id, request.for_one_use()
    if hold_id is None or unused.hold_id is None or unused.hold_id == hold_id:
        return  # its caller chose the id
    first: dict[str, str] = {}  # `setdefault` is atomic, and unlike a lock is safe in a signal

    def before_reading() -> None:
        if first.setdefault("was", "the reader") == "the reader":
            executor.backlog.forget(key)
        else:  # from here on it is a call that never landed, and so is safe to repeat
            error.event_id = ids.authorize_event(str(unused.hold_id))
            error.request_id, error.hold_id = unused.request_id, unused.hold_id

    def stop_late_writes(tx: Transaction) -> None:
        tx.repository.stop_late_writes(tx, accounts)
        drop_accounts_without_trees(tx, accounts)

    def write() -> None:
        executor.unfenced(Intent.WRITE, stop_late_writes)
        if first.setdefault("was", "the store") == "the store":
            with suppress(NotFoundError, HistoryPrunedError):  # it did not land
                executor.decide(withdrawal, accounts)

    key, withdrawal = (hold_id, 0), undo(hold_id)  # an id that the store made is unique by itself
    error._before_reading = before_reading
    executor.backlog.add(key, withdrawal, accounts, write)
