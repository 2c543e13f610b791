"""Removing old history, a batch at a time, without changing a balance.

A request is removed whole, with all its holds and their events. Their amounts move to the
checkpoints. Each id that a caller could send again leaves a digest, so it is never charged twice.
Of the events that have no hold, only refusals are removed.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from budgetstore.errors import InvalidInputError
from budgetstore.operations import batches, fencing, part_way
from budgetstore.operations.files_and_progress import Progress
from budgetstore.operations.retention import checkpoints
from budgetstore.rules.core.state import Counter, Hold, accounts_of
from budgetstore.rules.credits.refunds import Draw
from budgetstore.storage.queries import journal_state, listing
from budgetstore.storage.queries.fence import change_fence
from budgetstore.storage.queries.journal_state import Journal
from budgetstore.storage.retention import buckets, erasure, pruning
from budgetstore.storage.rows.conversions import HOLD
from budgetstore.storage.transaction import Intent, Transaction
from budgetstore.values import ids
from budgetstore.values.instants import CLOCK_SKEW, to_datetime
from budgetstore.values.records import Pruned
from budgetstore.values.text.jsontext import from_json
from budgetstore.work.executor import Executor

# A batch to remove and the last commit index that was searched, or None when the search is over.
Found = tuple[Sequence[Any], int] | None

_BATCH, _BUCKETS = 1_000, 200  # how many holds, and how many buckets, one commit removes


def prune(executor: Executor, before: int, progress: Progress) -> Pruned:
    executor.require_unjoined("prune", batches.COMMITS_IN_BATCHES)
    now = executor.checked_now()
    if before > now + CLOCK_SKEW:
        # A mistyped year would remove all history, and that cannot be undone.
        date = to_datetime(before).isoformat()
        raise InvalidInputError("before", f"is in the future ({date}); nothing was pruned")
    holds = events = removed_buckets = 0

    def done_so_far() -> str | None:
        counts = f"holds: {holds:,}, events: {events:,}"
        message = f"pruning removed part of the history ({counts}); prune again for the rest"
        return message if events or removed_buckets else None

    with part_way.explaining(done_so_far):
        for find, remove in ((_old_requests, _remove_requests), (_old_refusals, _remove_refusals)):
            after = 0
            while found := batches.read(executor, find, before, after):
                batch, after = found
                if not batch:
                    continue
                if not events:
                    start_checking_digests(executor)
                removed = batches.write(executor, remove, before, batch)
                holds, events = holds + removed.holds, events + removed.events
                progress(removed.events)
                executor.pause_between_batches()
        # A worker whose clock is behind still counts a bucket that has only just ended.
        for unneeded in _unneeded_buckets(executor, min(before, now - CLOCK_SKEW)):
            batches.write(executor, buckets.remove, unneeded)
            removed_buckets += len(unneeded)
            executor.pause_between_batches()
    return Pruned(holds, events)


def _unneeded_buckets(executor: Executor, before: int) -> Iterator[list[Counter]]:
    """Yield batches of rolling limits' ended buckets, except those that a hold may yet change."""
    batch = batches.read(executor, buckets.ended, before, None, _BUCKETS)
    times = batches.read(executor, buckets.unfinished_admissions, before) if batch else []

    def is_needed(bucket: Counter) -> bool:
        """Whether an unfinished hold was admitted in the bucket's span or one span earlier."""
        earliest = bucket.starts_at - (bucket.ends_at - bucket.starts_at) - 1
        return bisect_left(times, earliest) < bisect_left(times, bucket.ends_at + 1)

    while batch:
        if unneeded := [bucket for bucket in batch if not is_needed(bucket)]:
            yield unneeded
        batch = batches.read(executor, buckets.ended, before, batch[-1], _BUCKETS)


def start_checking_digests(executor: Executor) -> None:
    """Make every call look up the digests of removed ids. A database with none skips that step."""
    if not executor.transact(Intent.READ, lambda _, fence: fence.pruned):
        fencing.change(executor, partial(change_fence, pruned=True), pause_calls=True)


def _old_requests(tx: Transaction, before: int, after: int) -> Found:
    """Find the next requests whose holds are all settled. Each is a list of its attempts' holds."""
    candidates = HOLD.states(pruning.settled_holds(tx, before=before, after=after, most=_BATCH))
    if not candidates:
        return None
    firsts = [hold for hold in candidates if not ids.is_retry(hold.hold_id)]
    settled = [
        its
        for its in listing.attempts_of(tx, firsts)
        if its[0].attempts == 1 or its[0].attempts == sum(h.closed_at is not None for h in its)
    ]
    return settled, candidates[-1].commit_index


def _old_refusals(tx: Transaction, before: int, after: int) -> Found:
    refusals = pruning.old_refusals(tx, before=before, after=after, most=_BATCH)
    return (refusals, refusals[-1].commit_index) if refusals else None


def _remove_requests(tx: Transaction, before: int, requests: Sequence[Sequence[Hold]]) -> Pruned:
    holds = [*chain(*requests)]
    accounts = {each for hold in holds for each in accounts_of(hold.grant, hold.places)}
    erasure.renew_unless_erased(tx, accounts)
    # Skip any hold that was corrected, retried or pruned since the batch was read.
    versions = dict(pruning.hold_versions(tx, indexes=[hold.commit_index for hold in holds]))
    kept = {hold.hold_id for hold in holds if versions.get(hold.commit_index) != hold.version}
    # Skip a budget that is being erased, since its holds and counters may have different names.
    for each in erasure.unfinished(tx):
        kept.update(hold.hold_id for hold in filter(each.concerns, holds))
    journal = _lock_journal(tx)
    events = pruning.events_of(tx, hold_ids=[hold.hold_id for hold in holds])
    kept.update(event.hold_id for event in events if event.recorded_at >= before)
    if kept:
        requests = [its for its in requests if kept.isdisjoint(hold.hold_id for hold in its)]
        holds = [*chain(*requests)]
        removed_ids = {hold.hold_id for hold in holds}
        events = [event for event in events if event.hold_id in removed_ids]
    if not holds:
        return Pruned(0, 0)
    draws: dict[str, list[Draw]] = {}
    for event in events:
        if event.draws:
            draws.setdefault(event.hold_id, []).extend(from_json(event.draws))
    checkpoints.add(tx, holds, draws)
    pruning.delete(tx, tx.repository.tables.holds, [hold.commit_index for hold in holds])
    # An event id that is derived from its hold's id needs no digest, as the hold id gets one.
    used_ids = {
        (event.event_id, event.account)
        for event in events
        if event.event_id and not ids.is_derived(event.event_id, event.hold_id)
    }
    # Released requests get digests too, or a retry would reuse a hold id that a slow worker has.
    used_ids |= {(its[0].hold_id, its[0].account) for its in requests}
    _remove_events(tx, journal, events, used_ids)
    return Pruned(len(holds), len(events))


def _lock_journal(tx: Transaction) -> Journal:
    """Lock the journal's row before any event, as `follow` does, so the two cannot deadlock."""
    journal = journal_state.journal(tx, lock=True)
    return journal._replace(pruned_until=journal_state.pruned_until(tx, journal))


def _remove_refusals(tx: Transaction, before: int, refusals: Sequence[Any]) -> Pruned:
    erasure.renew_unless_erased(tx, {refusal.account for refusal in refusals})
    journal = _lock_journal(tx)
    events = pruning.events_at(tx, indexes=[refusal.commit_index for refusal in refusals])
    used_ids = {
        (event.event_id, event.account)
        for event in events
        if event.event_id and event.event_id != ids.refusal_event(event.hold_id, event.commit_index)
    }
    _remove_events(tx, journal, events, used_ids)
    return Pruned(0, len(events))


def _remove_events(
    tx: Transaction, state: Journal, events: Sequence[Any], used_ids: set[tuple[str, str]]
) -> None:
    """Delete events, and keep a digest of each (id, account) in `used_ids` to refuse a retry."""
    if not events:
        return
    t = tx.repository.tables
    indexes, positions, times, *_ = zip(*events, strict=True)
    pruning.delete(tx, t.mentions, indexes)
    pruning.delete(tx, t.events, indexes)
    in_order = sorted([(ids.digest(each), account) for each, account in used_ids])
    digests = [{"digest": digest, "account": account} for digest, account in in_order]
    tx.repository.put(tx, t.pruned_ids, digests)
    # No follower has read an event that has no position, so removing it outdates every cursor.
    last = state.last_position + (None in positions)
    reached = last if None in positions else max(positions)
    journal_state.save_journal(
        tx,
        state._replace(
            last_position=last,
            prunes=state.prunes + 1,
            pruned_position=max(state.pruned_position, reached),
            pruned_until=max(state.pruned_until or 0, max(times) + 1),
            pruned_through=max(state.pruned_through, *indexes),
        ),
    )
