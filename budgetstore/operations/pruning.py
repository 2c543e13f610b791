"""Removing old history, a batch at a time, without changing a balance.

A request goes whole: all its holds and their events. What they added to counters moves to
checkpoints, and the ids that a caller could send again leave a digest. Events with no hold stay.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from budgetstore.operations.progress import Progress
from budgetstore.operations.reapers import COMMITS_IN_BATCHES
from budgetstore.rules.core import shares
from budgetstore.rules.core.facts import Account, Facts, Wanted
from budgetstore.rules.core.state import (
    COST,
    INVOCATIONS,
    Checkpoint,
    Fence,
    Hold,
    Share,
    accounts_of,
)
from budgetstore.storage import loading, maintenance
from budgetstore.storage.maintenance import Journal
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import ids
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import lineage_of
from budgetstore.values.records import Pruned
from budgetstore.work.executor import Executor

_BATCH = 500


def prune(executor: Executor, before: int, progress: Progress) -> Pruned:
    executor.require_unjoined("prune", COMMITS_IN_BATCHES)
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
    facts = Facts({account: Account() for account in locked})
    loading.load(tx, facts, Wanted(), lock=True)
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
    tx.repository.renew(tx, facts, ids.new_token())
    if not holds:
        return Pruned(0, 0)
    _checkpoint(tx, holds)
    journal = _lock_journal(tx)
    deleted = maintenance.delete_holds(tx, [hold.hold_id for hold in holds])
    # An id that the store made is dead once its hold is.
    named = [e.event_id for e in deleted if not ids.is_derived(e.event_id, e.hold_id)]
    # Even a request that was given back: a retry would get the hold id that a slow worker has.
    named += [first.hold_id for first, *_ in requests if not ids.is_fresh(first.request_id)]
    _record(tx, journal, deleted, named)
    return Pruned(len(holds), len(deleted))


def _lock_journal(tx: Transaction) -> Journal:
    """Followers lock the journal and then events. The same order here avoids a deadlock."""
    return maintenance.journal(tx, lock=True)


def _remove_refusals(refusals: Sequence[Any], _: int, tx: Transaction, __: Fence) -> Pruned:
    journal = _lock_journal(tx)
    deleted = maintenance.delete_events(tx, (refusal.event_id for refusal in refusals))
    named = [
        e.event_id for e in deleted if e.event_id != ids.refusal_event(e.hold_id, e.commit_index)
    ]
    _record(tx, journal, deleted, named)
    return Pruned(0, len(deleted))


def _record(tx: Transaction, state: Journal, deleted: Sequence[Any], former_ids: list[str]) -> None:
    if not deleted:
        return
    if former_ids:
        digests = sorted({(ids.digest(each),) for each in former_ids})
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


def _settled_shares(hold: Hold) -> Iterator[tuple[str, str, Share]]:
    if hold.grant:
        invocations, _, realized = shares.grant_share(hold)
        yield hold.grant.account, INVOCATIONS, (invocations, 0, 0)
        yield hold.grant.account, COST, (realized, 0, 0)
    if hold.places:
        for resource, share in shares.tree_shares(hold).items():
            yield from ((place.id, resource, share) for place in lineage_of(hold.places))


def _checkpoint(tx: Transaction, holds: Sequence[Hold]) -> None:
    t = tx.repository.tables
    settled = [(*each, hold.admitted_at) for hold in holds for each in _settled_shares(hold)]
    if not settled:
        return
    times = [hold.admitted_at for hold in holds]
    touching = ({scope for scope, *_ in settled}, min(times), max(times))
    spans: dict[tuple[str, str], set[tuple[int, int]]] = {}
    for counter in maintenance.spans_touching(tx, t.counters, *touching):
        spans.setdefault(counter[:2], set()).add(counter[2:4])
    stored = {
        row[:4]: Checkpoint(*row)
        for row in maintenance.spans_touching(tx, t.checkpoints, *touching)
    }
    changed = {}
    for scope, resource, (consumed, _, unaccounted), at in settled:
        for ends_at, starts_at in spans.get((scope, resource), [(FOREVER, BEGINNING)]):
            if starts_at <= at < ends_at:
                key = (scope, resource, ends_at, starts_at)
                *_, had, lacked, latest = stored.get(key) or (0, 0, BEGINNING)
                # Only what was consumed counts against a limit, and so can bar a new window.
                latest = max(latest, at) if consumed else latest
                figures = (had + consumed, lacked + unaccounted, latest)
                stored[key] = changed[key] = Checkpoint(*key, *figures)
    tx.repository.put(tx, t.checkpoints, [*changed.values()])
