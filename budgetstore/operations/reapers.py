"""Finding holds that were left open, and closing them a batch at a time."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime

from budgetstore.errors import BudgetStoreError, BusyError, InvalidInputError
from budgetstore.operations import batches, part_way
from budgetstore.operations.batches import COMMITS_IN_BATCHES
from budgetstore.rules.core.state import Hold
from budgetstore.rules.holds import reaping
from budgetstore.rules.ledger.command import Command
from budgetstore.storage.queries import listing
from budgetstore.storage.transaction import Transaction
from budgetstore.values import checks
from budgetstore.values.checks import Amounts, Duration
from budgetstore.values.records import Reaped
from budgetstore.vocabulary import Disposition
from budgetstore.work.executor import Executor

logger = logging.getLogger("budgetstore")
_BATCH = 200


def reap_expired(executor: Executor, now: datetime | None) -> int:
    executor.require_unjoined("reap_expired", COMMITS_IN_BATCHES)
    cutoff = executor.checked_now() if now is None else checks.instant("now", now)
    closed = _reap(
        executor,
        lambda tx, after: listing.expired(tx, cutoff, after, _BATCH),
        lambda hold: reaping.Expire(hold, cutoff),
    )
    return closed.total()


def reap_orphaned(
    executor: Executor, realized: Mapping[str, int | Amounts], older_than: Duration
) -> Reaped:
    executor.require_unjoined("reap_orphaned", COMMITS_IN_BATCHES)
    if not isinstance(realized, Mapping):
        raise InvalidInputError("realized", "must map hold ids to what they really cost")
    known = {
        checks.identifier("a hold id in realized", hold_id): _checked_actual(hold_id, actual)
        for hold_id, actual in realized.items()
    }
    age = checks.duration("older_than", older_than)
    now = executor.checked_now()
    cutoff = now - age
    closed = _reap(
        executor,
        lambda tx, after: listing.orphaned(tx, cutoff, now, after, _BATCH),
        lambda hold: reaping.Adopt(hold, known.get(hold.hold_id)),
    )
    return Reaped(closed[Disposition.RECONCILED], closed[Disposition.REVERSED])


def _checked_actual(hold_id: str, given: int | Amounts) -> int | Mapping[str, int]:
    argument = f"realized[{hold_id!r}]"
    actual = checks.figure(argument, given)
    if hold_id.startswith("budget-hold:" if isinstance(actual, Mapping) else "tree-hold:"):
        raise InvalidInputError(argument, "must be an int for a grant and a mapping for a budget")
    return actual


def _reap(
    executor: Executor,
    find_page: Callable[[Transaction, Hold | None], list[Hold]],
    command_for: Callable[[Hold], Command],
) -> Counter[Disposition]:
    """Close every hold that is found. If one fails, close the others and then raise its error."""
    closed: Counter[Disposition] = Counter()
    failures: list[BudgetStoreError] = []
    busy: set[tuple[str, ...]] = set()

    def close(commands: list[Command]) -> None:
        try:
            outcomes = executor.decide_all(commands)
        except BusyError as error:
            if executor.context.database.repository.single_writer:
                raise  # every other commit needs the same lock
            busy.add(commands[0].accounts)
            failures.append(error)
        else:
            closed.update(each.hold.disposition for each in outcomes if each.hold)
            failures.extend(each.error for each in outcomes if each.error)

    with part_way.explaining(lambda: part_way.reaped(closed.total())):
        last: Hold | None = None
        while holds := batches.read(executor, find_page, last):
            for commands in _commits(executor, [*map(command_for, holds)]):
                if commands[0].accounts not in busy:
                    close(commands)
            if len(holds) < _BATCH:
                break
            last = holds[-1]
            executor.pause_between_batches()
        if closed:
            logger.info("reaped %d holds", closed.total())
        if failures:
            raise failures[0]
    return closed


def _commits(executor: Executor, commands: list[Command]) -> list[list[Command]]:
    """Group commands into commits: one for each account, so that a busy one delays no other."""
    if executor.context.database.repository.single_writer:
        return [commands]  # SQLite has one lock for all accounts, so more would gain nothing
    by_lock = defaultdict(list)
    for command in commands:
        by_lock[command.accounts].append(command)
    return [*by_lock.values()]
