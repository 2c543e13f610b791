"""Removing old history, a batch at a time, without changing a balance.

A request goes whole: all its holds and their events. What they added to counters moves to
checkpoints, and the ids that a caller could send again leave a digest. Events with no hold stay.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from budgetstore.errors import InvalidInputError
from budgetstore.operations import checkpoints
from budgetstore.operations.progress import Progress
from budgetstore.operations.reapers import COMMITS_IN_BATCHES
from budgetstore.rules.core.state import (
    Fence,
    Hold,
    accounts_of,
)
from budgetstore.storage import maintenance
from budgetstore.storage.maintenance import Journal
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import ids
from budgetstore.values.instants import to_datetime
from budgetstore.values.records import Pruned
from budgetstore.work.executor import Executor

_BATCH = 500
_CLOCK_SKEW = 60_000_000  # the date may come from another machine's clock


def prune(executor: Executor, before: int, progress: Progress) -> Pruned:
    executor.require_unjoined("prune", COMMITS_IN_BATCHES)
    if before > executor.context.now() + _CLOCK_SKEW:
        # A slip in the year would remove everything, for good.
        date = to_datetime(before).isoformat()
        raise InvalidInputError("before", f"is in the future ({date}); nothing was pruned")
    holds = events = 0
    for find, remove in (
        (maintenance.prunable_holds, _remove_requests),
        (maintenance.prunable_refusals, _remove_refusals),
    ):
        after = 0
        while batch := executor.transact(Intent.READ, partial(_next_batch, find, before, after)):
            if not after:
                _start_checking_digests(executor)
            removal = partial(remove, batch, before)
            removed = executor.transact(Intent.WRITE, removal, patient=False)
            holds, events = holds + removed.holds, events + removed.events
            after = batch[-1].commit_index
            progress(removed.events)
            executor.give_way()
    return Pruned(holds, events)


def _next_batch(find: Any, before: int, after: int, tx: Transaction, _: Fence) -> Any:
    return find(tx, before, after, _BATCH)


def _start_checking_digests(executor: Executor) -> None:
    """Until the first prune, no call spends time looking for a digest."""

    def mark(tx: Transaction) -> None:
        tx.repository.lock_fence(tx)
        fence = tx.repository.fence(tx)
        executor.context.identity.admit(fence)
        maintenance.change_fence(tx, fence, pruned=True)

    if not executor.transact(Intent.READ, lambda _, fence: fence.pruned):
        executor.unfenced(Intent.WRITE, mark, patient=False)


def _requests(tx: Transaction, firsts: Sequence[Hold]) -> list[list[Hold]]:
    """Each request's holds, in order of attempt."""
    retries = [ids.attempt(h.hold_id, n) for h in firsts for n in range(2, h.attempts + 1)]
    found = {hold.hold_id: hold for hold in maintenance.holds_by_id(tx, retries)} if retries else {}
    return [
        [
            first,
            *filter(
                None,
                (found.get(ids.attempt(first.hold_id, n)) for n in range(2, first.attempts + 1)),
            ),
        ]
        for first in firsts
    ]


def _accounts(holds: Sequence[Hold]) -> set[str]:
    return {account for hold in holds for account in accounts_of(hold.grant, hold.places)}


def _remove_requests(candidates: Sequence[Hold], before: int, tx: Transaction, _: Fence) -> Pruned:
    firsts = [hold for hold in candidates if not ids.is_retry(hold.hold_id)]
    locked = _accounts([hold for request in _requests(tx, firsts) for hold in request])
    if not locked:
        return Pruned(0, 0)
    tx.repository.renew(tx, locked)
    # Until the lock, any of them could have been corrected or tried again.
    requests = _requests(tx, maintenance.holds_by_id(tx, (hold.hold_id for hold in firsts)))
    hold_ids = [hold.hold_id for request in requests for hold in request]
    recent = maintenance.holds_with_events_since(tx, hold_ids, before)
    requests = [
        request
        for request in requests
        if _accounts(request) <= locked
        and all(hold.closed_at is not None and hold.hold_id not in recent for hold in request)
    ]
    holds = [hold for request in requests for hold in request]
    if not holds:
        return Pruned(0, 0)
    checkpoints.add(tx, holds)
    journal = _lock_journal(tx)
    deleted = maintenance.delete_holds(tx, [hold.hold_id for hold in holds])
    # An event id that is made from a hold's id is dead once its hold is.
    named = {e.event_id: e.account for e in deleted if not ids.is_derived(e.event_id, e.hold_id)}
    # Even a request that was given back: a retry would get the hold id that a slow worker has.
    named |= {first.hold_id: first.account for first, *_ in requests}
    _record(tx, journal, deleted, named)
    return Pruned(len(holds), len(deleted))


def _lock_journal(tx: Transaction) -> Journal:
    """Followers lock the journal and then events. The same order here avoids a deadlock."""
    return maintenance.journal(tx, lock=True)


def _remove_refusals(refusals: Sequence[Any], _: int, tx: Transaction, __: Fence) -> Pruned:
    tx.repository.renew(tx, {refusal.account for refusal in refusals})
    journal = _lock_journal(tx)
    deleted = maintenance.delete_events(tx, (refusal.event_id for refusal in refusals))
    named = {
        e.event_id: e.account
        for e in deleted
        if e.event_id != ids.refusal_event(e.hold_id, e.commit_index)
    }
    _record(tx, journal, deleted, named)
    return Pruned(0, len(deleted))


def _record(
    tx: Transaction, state: Journal, deleted: Sequence[Any], former_ids: dict[str, str]
) -> None:
    """`former_ids` has the account of each id that must never be honoured again."""
    if not deleted:
        return
    if former_ids:
        in_order = sorted((ids.digest(each), account) for each, account in former_ids.items())
        digests = [{"digest": digest, "account": account} for digest, account in in_order]
        tx.repository.put(tx, tx.repository.tables.pruned_ids, digests)
    positions = [event.position for event in deleted]
    # An event that no follower had reached counts as lying beyond every cursor.
    last = state.last_position + (None in positions)
    maintenance.save_journal(
        tx,
        state._replace(
            last_position=last,
            prunes=state.prunes + 1,
            pruned_position=max(state.pruned_position, *(each or last for each in positions)),
            pruned_through=max(state.pruned_through, *(event.commit_index for event in deleted)),
        ),
    )
