"""Statements that find and remove the ended buckets of rolling limits."""

from collections.abc import Sequence
from operator import eq

from sqlalchemy import or_, select, tuple_

from budgetstore.rules.core.state import Counter
from budgetstore.storage.retention import erasure
from budgetstore.storage.rows.conversions import COUNTER
from budgetstore.storage.transaction import Transaction
from budgetstore.values import ids
from budgetstore.values.instants import FOREVER
from budgetstore.values.limit_names import ROLLING


def unfinished_admissions(tx: Transaction, before: int) -> list[int]:
    """List the admission times of old holds that can still change: those open, or reaped."""
    c = tx.repository.tables.holds.c
    query = select(c.admitted_at).where(c.admitted_at < before)
    return sorted(tx.connection.scalars(query.where(or_(c.closed_at.is_(None), c.reaped))))


def ended(tx: Transaction, before: int, after: Counter | None, limit: int) -> list[Counter]:
    """List ended buckets, each budget's newest first. Those that gave an alert are never pruned."""
    table = tx.repository.tables.counters
    c, key = table.c, [table.c[name] for name in table.key]
    query = table.select().where(c.ends_at <= before, c.per.startswith(ROLLING), c.alerted == "")
    if after is not None:
        query = query.where(tuple_(*key) < tuple(getattr(after, name) for name in table.key))
    found = tx.connection.execute(query.order_by(*(each.desc() for each in key)).limit(limit))
    return COUNTER.states(found)


def remove(tx: Transaction, buckets: Sequence[Counter]) -> None:
    """Delete buckets. Their budgets get new versions, so no handle writes a remembered one back."""
    t = tx.repository.tables
    erasure.renew_unless_erased(tx, {bucket.account for bucket in buckets})
    ends: dict[tuple[str, str, str, str], list[tuple[int, int]]] = {}
    for each in buckets:
        limit_id = each.account, each.budget_id, each.resource, each.per
        ends.setdefault(limit_id, []).append((each.ends_at, each.starts_at))
    for limit_id, ended in ends.items():
        account, budget_id, resource, per = limit_id
        needed_at = _start_of_newest(tx, limit_id, max(ended)[0])
        spans = sorted(span for span in ended if span[0] <= needed_at)
        if not spans:
            continue
        for table in (t.counters, t.checkpoints):
            c = table.c
            deleting = table.clause.delete().where(
                c.account == account,
                c[table.key[0]] == budget_id,
                c.resource == resource,
                c.ends_at.between(spans[0][0], spans[-1][0]),
                tuple_(c.ends_at, c.starts_at).in_(spans),
            )
            belongs_to_bucket = c.per == per if table is t.counters else c.calls.is_(None)
            tx.connection.execute(deleting.where(belongs_to_bucket))
        c = t.budgets.c
        budget = t.budgets.clause.update().where(c.account == account, c.budget_id == budget_id)
        tx.connection.execute(budget.values(version=ids.new_token()))


def _start_of_newest(tx: Transaction, limit_id: tuple[str, ...], ending_after: int) -> int:
    """Find the start of the limit's newest bucket after `ending_after`, or FOREVER if none.

    The buckets that still count at that instant must be kept too, because the rules of a rolling
    limit take any of them that is missing to be empty.
    """
    c = tx.repository.tables.counters.c
    newest = select(c.starts_at).where(
        *map(eq, (c.account, c.budget_id, c.resource, c.per), limit_id), c.ends_at > ending_after
    )
    starts_at: int | None = tx.connection.scalar(newest.order_by(c.ends_at.desc()).limit(1))
    return FOREVER if starts_at is None else starts_at
