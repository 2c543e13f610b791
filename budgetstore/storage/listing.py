"""Queries that return many rows: pages for callers, and candidates for the reapers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, TableClause, func, select, tuple_

from budgetstore.instants import BEGINNING, FOREVER
from budgetstore.paths import Place, place_of
from budgetstore.records import Usage
from budgetstore.rules import shares
from budgetstore.rules.facts import Span
from budgetstore.rules.state import Counter, Entry, Hold, Share
from budgetstore.storage import rows
from budgetstore.storage.transaction import Transaction
from budgetstore.vocabulary import Disposition, EventKind


@dataclass(frozen=True)
class Scope:
    """The filters that holds and events have in common."""

    capability_id: str | None
    grant_index: int | None
    place: Place | None
    after: int
    limit: int

    def page(self, table: TableClause) -> Select[Any]:
        query = select(table).where(table.c.commit_index > self.after)
        if self.capability_id is not None:
            query = query.where(table.c.capability_id == self.capability_id)
        if self.grant_index is not None:
            query = query.where(table.c.grant_index == self.grant_index)
        if self.place is not None:
            query = query.where(*_at_or_below(table, self.place))
        return query.order_by(table.c.commit_index).limit(self.limit)


def _at_or_below(table: TableClause, place: Place) -> Iterator[ColumnElement[bool]]:
    yield table.c.root == place.root
    if place.ancestors:
        # Not LIKE: it would treat a name as a pattern, and on SQLite ignore its case.
        prefix = f"{place.path}/"
        yield func.substr(table.c.budget + "/", 1, len(prefix)) == prefix


def holds(tx: Transaction, scope: Scope, disposition: Disposition | None) -> list[Hold]:
    table = tx.repository.tables.holds
    query = scope.page(table)
    if disposition is Disposition.OPEN:
        query = query.where(table.c.closed_at.is_(None))
    elif disposition is not None:
        query = query.where(table.c.disposition == disposition.value)
    return [*map(rows.hold_from, tx.connection.execute(query))]


def events(
    tx: Transaction, scope: Scope, hold_id: str | None, kind: EventKind | None, allowed: bool | None
) -> list[Entry]:
    table = tx.repository.tables.events
    query = scope.page(table)
    for name, value in {
        "hold_id": hold_id,
        "kind": kind and kind.value,
        "allowed": allowed,
    }.items():
        if value is not None:
            query = query.where(table.c[name] == value)
    return [*map(rows.entry_from, tx.connection.execute(query))]


def usages(
    tx: Transaction, capability_id: str | None, after: Usage | None, limit: int
) -> list[Usage]:
    c = tx.repository.tables.accounts.c
    query = select(c.capability_id, c.grant_index, c.invocation_count, c.exposed, c.realized)
    start = (after.capability_id, after.grant_index) if after else ("", 0)
    query = query.where(tuple_(c.capability_id, c.grant_index) > start, c.exposed.is_not(None))
    if capability_id is not None:
        query = query.where(c.capability_id == capability_id)
    query = query.order_by(c.capability_id, c.grant_index).limit(limit)
    return [Usage(*row) for row in tx.connection.execute(query)]


def children(tx: Transaction, parent: Place | None, after: str, limit: int) -> list[Place]:
    c = tx.repository.tables.budgets.c
    query = select(c.path).where(c.parent_id == (parent.id if parent else None), c.name > after)
    return [*map(place_of, tx.connection.scalars(query.order_by(c.name).limit(limit)))]


def past_windows(
    tx: Transaction, place: Place, resource: str, per: str | None, ended_by: int, limit: int
) -> list[Counter]:
    table = tx.repository.tables.counters
    c = table.c
    query = select(table).where(
        c.budget_id == place.id, c.resource == resource, c.ends_at <= ended_by
    )
    if per is not None:
        query = query.where(c.per == per)
    query = query.order_by(c.ends_at.desc(), c.starts_at.desc()).limit(limit)
    return [*map(Counter._make, tx.connection.execute(query))]


def expired(tx: Transaction, now: int, after: Hold | None, limit: int) -> list[Hold]:
    table = tx.repository.tables.holds
    c = table.c
    query = select(table).where(c.closed_at.is_(None), c.reserved_until <= now)
    if after is not None:
        start = (after.reserved_until, after.commit_index)
        query = query.where(tuple_(c.reserved_until, c.commit_index) > start)
    query = query.order_by(c.reserved_until, c.commit_index).limit(limit)
    return [*map(rows.hold_from, tx.connection.execute(query))]


def orphaned(
    tx: Transaction, admitted_by: int, now: int, after: Hold | None, limit: int
) -> list[Hold]:
    table = tx.repository.tables.holds
    c = table.c
    query = Scope(None, None, None, after.commit_index if after else 0, limit).page(table)
    query = query.where(
        c.closed_at.is_(None),
        c.admitted_at <= admitted_by,
        func.coalesce(c.reserved_until, now) <= now,
    )
    return [*map(rows.hold_from, tx.connection.execute(query))]


def tally(tx: Transaction, span: Span) -> Share | None:
    """What a budget's holds add up to in a span, or None if some of them have been pruned."""
    t, place = tx.repository.tables, place_of(span.path)
    mark = t.checkpoints.c
    pruned = select(mark.scope).where(
        mark.scope == place.id,
        mark.resource == span.resource,
        mark.ends_at == FOREVER,
        mark.starts_at == BEGINNING,
        mark.last_admitted_at >= span.starts_at,
    )
    if tx.connection.scalar(pruned):
        return None
    c = t.holds.c
    within = select(t.holds).where(c.admitted_at >= span.starts_at, c.admitted_at < span.ends_at)
    total = shares.NO_SHARE
    tx.ensure_begun()  # a server-side cursor needs a transaction
    for query in (
        within.where(*_at_or_below(t.holds, place), c.also_under.is_(None)),
        within.where(c.also_under.is_not(None)),
    ):
        for chunk in tx.stream(query):
            total = shares.plus(total, shares.total_in(span, map(rows.hold_from, chunk)))
    return total
