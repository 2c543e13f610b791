"""Removing the buckets of rolling limits that no hold can need again, for `prune`."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from budgetstore.rules.core.state import Counter
from budgetstore.storage.retention import buckets
from budgetstore.storage.transaction import Intent
from budgetstore.work.executor import Executor

T = TypeVar("T")
_BATCH = 200


def remove_buckets(executor: Executor, before: int) -> None:
    def run(intent: Intent, statement: Callable[..., T], *arguments: Any) -> T:
        return executor.transact(intent, lambda tx, _: statement(tx, *arguments), patient=False)

    batch = run(Intent.READ, buckets.ended, before, None, _BATCH)
    unfinished = run(Intent.READ, buckets.unfinished_admissions, before) if batch else []
    while batch:
        if spare := [bucket for bucket in batch if not _shares_a_span(bucket, unfinished)]:
            run(Intent.WRITE, buckets.remove, spare)
            executor.pause_between_batches()
        batch = run(Intent.READ, buckets.ended, before, batch[-1], _BATCH)


def _shares_a_span(bucket: Counter, times: Sequence[int]) -> bool:
    earliest = bucket.starts_at - (bucket.ends_at - bucket.starts_at) - 1
    return bisect_left(times, earliest) < bisect_left(times, bucket.ends_at + 1)
