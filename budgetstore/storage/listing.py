"""Queries that return many rows: pages for callers, and candidates for the reapers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    and_,
    bindparam,
    case,
    exists,
    func,
    select,
    true,
    tuple_,
    type_coerce,
)

from budgetstore.models import COMMON_KINDS, RARE_KIND, REFUSED, UNRECONCILED
from budgetstore.rules.core.state import Counter, Entry, Hold
from budgetstore.storage import rows
from budgetstore.storage.dialects import spelling
from budgetstore.storage.paging import Filter, Pager, Scope, during, unindexed
from budgetstore.storage.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.groupings import EVERYTHING
from budgetstore.values.jsontext import to_json
from budgetstore.values.limit_names import ROLLING
from budgetstore.values.paths import Place, place_of
from budgetstore.values.records import Usage
from budgetstore.values.vocabulary import ERASED, Disposition, EventKind


def as_holds(tx: Transaction, found: Iterable[rows.Row]) -> list[Hold]:
    return [*map(rows.HOLD.state, map(tx.repository.tables.holds.record, found))]


def _disposed(table: Table, disposition: Disposition) -> Filter:
    indexed = None if disposition is Disposition.RECONCILED else UNRECONCILED
    return Filter(table.c.disposition, disposition.value, indexed)


def holds(tx: Transaction, scope: Scope, disposition: Disposition | None) -> list[Hold]:
    table, chosen = tx.repository.tables.holds, scope.selection
    filters = [*scope.filters(table)]
    only_open = disposition is Disposition.OPEN  # however long a history is, few holds are open
    if disposition is not None:
        filters.insert(0 if only_open else len(filters), _disposed(table, disposition))
    where = [
        *during(table.c.admitted_at, chosen),
        *spelling(tx).has_tags(table.c.tags, chosen.tags),
    ]
    pager = Pager(tx, table, scope, filters, where)
    narrow = only_open or chosen.capability_id is not None
    return [*map(rows.HOLD.state, pager.records(narrow=narrow))]


def events(
    tx: Transaction, scope: Scope, hold_id: str | None, kind: EventKind | None, allowed: bool | None
) -> list[Entry]:
    table, chosen = tx.repository.tables.events, scope.selection
    filters, where = [*scope.filters(table)], [*during(table.c.recorded_at, chosen)]
    if kind is not None:
        filters.append(
            Filter(table.c.kind, kind.value, None if kind in COMMON_KINDS else RARE_KIND)
        )
    if allowed is not None:
        filters.append(Filter(table.c.allowed, allowed, None if allowed else REFUSED))
    if chosen.tags:
        where.append(_tagged(tx, chosen.tags))
    if hold_id is not None:
        filters = unindexed(filters)
        where.append(tx.repository.of_holds)
    pager = Pager(tx, table, scope, filters, where, {"hold_ids": to_json([hold_id])})
    narrow = hold_id is not None or chosen.capability_id is not None
    return [*map(rows.EVENT.state, pager.records(narrow=narrow))]


def _tagged(tx: Transaction, tags: Mapping[str, str]) -> ColumnElement[bool]:
    """An event has the tags of its hold. A refused request has no hold, and keeps its own."""
    t, sql = tx.repository.tables, spelling(tx)
    c, hold = t.events.c, t.holds.c
    matches = and_(*sql.has_tags(hold.tags, tags))
    of_its_hold = select(matches).where(hold.account == c.account, hold.hold_id == c.hold_id)
    is_refusal = ~func.coalesce(c.allowed, true()) & (c.kind != EventKind.GROW.value)
    return case(
        (is_refusal, and_(*sql.has_tags(c.tags, tags))), else_=of_its_hold.scalar_subquery()
    )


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


def _not_erased(suspension: ColumnElement[Any]) -> ColumnElement[bool]:
    flag: ColumnElement[str] = type_coerce(suspension, JSON)[ERASED].as_string()
    return flag.is_(None)


def children(tx: Transaction, parent: Place | None, after: str, limit: int) -> list[Place]:
    c = tx.repository.tables.budgets.c
    query = select(c.path).where(c.parent_id == (parent.id if parent else None), c.name > after)
    query = query.where(_not_erased(c.suspension))
    return [*map(place_of, tx.connection.scalars(query.order_by(c.name).limit(limit)))]


def depth_first(tx: Transaction, top: Place | None, limit: int) -> list[Place]:
    """`top` and all below it, or every tree: each budget before its children, and those by name."""
    budgets = tx.repository.tables.budgets.clause
    c, below = budgets.c, budgets.alias().c
    has_children = exists().where(below.account == c.account, below.parent_id == c.budget_id)
    listed = select(c.path, has_children).order_by(c.name).limit(bindparam("most"))
    listed = listed.where(_not_erased(c.suspension))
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
    scope = Scope(EVERYTHING, None, after.commit_index if after else 0, limit)
    query = scope.page(table, [_disposed(table, Disposition.OPEN)]).where(
        c.admitted_at <= admitted_by,
        (func.coalesce(c.reserved_until, now) <= now) | c.ttl_implied,
    )
    return as_holds(tx, tx.connection.execute(query))
