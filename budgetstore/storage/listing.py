"""Queries that return many rows: pages for callers, and candidates for the reapers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, exists, false, func, select, text, tuple_

from budgetstore.models import COMMON_KINDS, RARE_KIND, REFUSED, UNRECONCILED
from budgetstore.rules.core.state import Counter, Entry, Hold
from budgetstore.storage import rows
from budgetstore.storage.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.jsontext import to_json
from budgetstore.values.limit_names import ROLLING
from budgetstore.values.paths import Place, place_of
from budgetstore.values.records import Usage
from budgetstore.values.vocabulary import Disposition, EventKind


class _Filter(NamedTuple):
    column: ColumnElement[Any]
    value: object
    indexed_where: str | None  # the condition of an index on the column and the commit index


@dataclass(frozen=True)
class Scope:
    """The filters that holds and events have in common."""

    capability_id: str | None
    grant_index: int | None
    place: Place | None
    after: int
    limit: int

    def filters(self, table: Table) -> Iterator[_Filter]:
        if self.capability_id is not None:
            yield _Filter(table.c.capability_id, self.capability_id, "capability_id IS NOT NULL")
        if self.place is not None:
            yield _Filter(table.c.root, self.place.root, "root IS NOT NULL")
        if self.grant_index is not None:
            yield _Filter(table.c.grant_index, self.grant_index, None)

    def page(self, table: Table, filters: Iterable[_Filter]) -> Select[Any]:
        """The first filter that has an index leads, whatever the statistics say."""
        query, led = table.select().where(table.c.commit_index > self.after), False
        for column, value, indexed_where in filters:
            if indexed_where and not led:
                # Unlike `=`, this keeps the column in the ordering, which no other index gives.
                query = query.where(column.in_([value, value]), text(indexed_where))
                query, led = query.order_by(column), True
            else:
                query = query.where(func.coalesce(column == value, false()))  # hidden from indexes
        if self.place is not None:
            query = query.where(*within_tree(table, self.place))
        return query.order_by(table.c.commit_index).limit(self.limit)


def within_tree(table: Table, place: Place) -> Iterator[ColumnElement[bool]]:
    if place.ancestors:
        # Not LIKE: it would treat a name as a pattern, and on SQLite ignore its case.
        prefix = f"{place.path}/"
        yield func.substr(table.c.budget + "/", 1, len(prefix)) == prefix


def as_holds(tx: Transaction, found: Iterable[rows.Row]) -> list[Hold]:
    return [*map(rows.HOLD.state, map(tx.repository.tables.holds.record, found))]


def _holds_page(table: Table, scope: Scope, disposition: Disposition | None) -> Select[Any]:
    filters = [*scope.filters(table)]
    if disposition is not None:
        indexed = None if disposition is Disposition.RECONCILED else UNRECONCILED
        # However long a scope's history is, few holds are open.
        rank = 0 if disposition is Disposition.OPEN else len(filters)
        filters.insert(rank, _Filter(table.c.disposition, disposition.value, indexed))
    return scope.page(table, filters)


def holds(tx: Transaction, scope: Scope, disposition: Disposition | None) -> list[Hold]:
    query = _holds_page(tx.repository.tables.holds, scope, disposition)
    return as_holds(tx, tx.connection.execute(query))


def events(
    tx: Transaction, scope: Scope, hold_id: str | None, kind: EventKind | None, allowed: bool | None
) -> list[Entry]:
    table = tx.repository.tables.events
    filters = [*scope.filters(table)]
    if kind is not None:
        filters.append(
            _Filter(table.c.kind, kind.value, None if kind in COMMON_KINDS else RARE_KIND)
        )
    if allowed is not None:
        filters.append(_Filter(table.c.allowed, allowed, None if allowed else REFUSED))
    if hold_id is None:
        query = scope.page(table, filters)
    else:
        query = scope.page(table, [each._replace(indexed_where=None) for each in filters])
        query = query.where(tx.repository.of_holds)
    found = tx.connection.execute(query, {"hold_ids": to_json([hold_id])})
    return [rows.EVENT.state(table.record(row)) for row in found]


def usages(
    tx: Transaction, capability_id: str | None, after: Usage | None, limit: int
) -> list[Usage]:
    c = tx.repository.tables.accounts.c
    query = select(
        c.capability_id, c.grant_index, c.invocation_count, c.exposed, c.realized, c.owed
    )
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


def depth_first(tx: Transaction, top: Place | None, limit: int) -> list[Place]:
    """`top` and all below it, or every tree: each budget before its children, and those by name."""
    budgets = tx.repository.tables.budgets.clause
    c, below = budgets.c, budgets.alias().c
    has_children = exists().where(below.account == c.account, below.parent_id == c.budget_id)
    listed = select(c.path, has_children).order_by(c.name).limit(bindparam("most"))
    of_parent = listed.where(c.account == bindparam("tree"), c.parent_id == bindparam("parent"))
    if top is None:
        roots = tx.connection.execute(listed.where(c.parent_id.is_(None)), {"most": limit})
        ahead: list[Sequence[Any]] = [*reversed(roots.all())]
    else:
        ahead = [(top.path, True)]
    found: list[Place] = []
    while ahead and len(found) < limit:
        path, is_parent = ahead.pop()
        found.append(place := place_of(path))
        if is_parent:
            asked = {"tree": place.account, "parent": place.id, "most": limit - len(found)}
            ahead += reversed(tx.connection.execute(of_parent, asked).all())
    return found


def past_windows(
    tx: Transaction, place: Place, resource: str, per: str | None, ended_by: int, limit: int
) -> list[Counter]:
    table = tx.repository.tables.counters
    c = table.c
    query = table.select().where(
        c.account == place.account,
        c.budget_id == place.id,
        c.resource == resource,
        c.ends_at <= ended_by,
        ~c.per.startswith(ROLLING),  # a bucket is no window
    )
    if per is not None:
        query = query.where(c.per == per)
    query = query.order_by(c.ends_at.desc(), c.starts_at.desc()).limit(limit)
    return [rows.COUNTER.state(table.record(row)) for row in tx.connection.execute(query)]


def expired(tx: Transaction, now: int, after: Hold | None, limit: int) -> list[Hold]:
    table = tx.repository.tables.holds
    c = table.c
    query = table.select().where(c.closed_at.is_(None), c.reserved_until <= now)
    if after is not None:
        start = (after.reserved_until, after.commit_index)
        query = query.where(tuple_(c.reserved_until, c.commit_index) > start)
    query = query.order_by(c.reserved_until, c.commit_index).limit(limit)
    return as_holds(tx, tx.connection.execute(query))


def orphaned(
    tx: Transaction, admitted_by: int, now: int, after: Hold | None, limit: int
) -> list[Hold]:
    table = tx.repository.tables.holds
    c = table.c
    scope = Scope(None, None, None, after.commit_index if after else 0, limit)
    query = _holds_page(table, scope, Disposition.OPEN).where(
        c.admitted_at <= admitted_by,
        (func.coalesce(c.reserved_until, now) <= now) | c.ttl_implied,
    )
    return as_holds(tx, tx.connection.execute(query))
