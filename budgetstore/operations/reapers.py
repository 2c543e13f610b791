"""Finding holds that were left open, and closing them a batch at a time."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

from budgetstore.errors import BudgetStoreError, BusyError, InvalidInputError
from budgetstore.rules.core.state import Hold
from budgetstore.rules.holds import reaping
from budgetstore.rules.ledger.command import Command
from budgetstore.storage.queries import listing
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import checks
from budgetstore.values.checks import Amounts, Duration
from budgetstore.values.records import Reaped
from budgetstore.values.vocabulary import Disposition
from budgetstore.work.executor import Executor

logger = logging.getLogger("budgetstore")
COMMITS_IN_BATCHES = "it commits batch by batch so as not to hold many locks for long"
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
        checks.identifier("a hold id in realized", hold_id): _actual(hold_id, actual)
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


def _actual(hold_id: str, given: int | Amounts) -> int | Mapping[str, int]:
    argument = f"realized[{hold_id!r}]"
    actual = checks.figure(argument, given)
    if hold_id.startswith("budget-hold:" if isinstance(actual, Mapping) else "tree-hold:"):
        raise InvalidInputError(argument, "must be an int for a grant and a mapping for a budget")
    return actual


def _reap(
    executor: Executor,
    find: Callable[[Transaction, Hold | None], list[Hold]],
    command_for: Callable[[Hold], Command],
) -> Counter[Disposition]:
    """A hold that cannot be closed does not keep the others open. Its error is raised last."""
    closed: Counter[Disposition] = Counter()
    failures: list[BudgetStoreError] = []
    stuck: set[tuple[str, ...]] = set()
    for holds in _pages(executor, find):
        for commands in _commits(executor, [*map(command_for, holds)]):
            if commands[0].accounts in stuck:
                continue
            try:
                outcomes = executor.decide_all(commands)
            except BusyError as error:
                if executor.context.database.backend.repository.single_writer:
                    raise
                stuck.add(commands[0].accounts)
                failures.append(error)
                continue
            closed.update(each.hold.disposition for each in outcomes if each.hold)
            failures.extend(each.error for each in outcomes if each.error)
    if closed:
        logger.info("reaped %d holds", closed.total())
    if failures:
        raise failures[0]
    return closed


def _pages(
    executor: Executor, find: Callable[[Transaction, Hold | None], list[Hold]]
) -> Iterator[list[Hold]]:
    last = None

    def next_page(tx: Transaction, _: object) -> list[Hold]:
        return find(tx, last)

    while holds := executor.transact(Intent.READ, next_page):
        yield holds
        if len(holds) < _BATCH:
            return
        last = holds[-1]
        executor.pause_between_batches()


def _commits(executor: Executor, commands: list[Command]) -> list[list[Command]]:
    """Where accounts lock separately, each gets its own commit, and never waits for another."""
    by_lock = defaultdict(list)
    for command in commands:
        by_lock[command.accounts].append(command)
    if executor.context.database.backend.repository.single_writer:
        return [[command for group in by_lock.values() for command in group]]  # in the same order
    return [*by_lock.values()]
