"""Queries that return many rows: pages for callers, and candidates for the reapers."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    and_,
    case,
    cast,
    exists,
    func,
    select,
    true,
    tuple_,
)

from budgetstore.models import COMMON_KINDS, RARE_KIND, REFUSED, UNRECONCILED
from budgetstore.rules import views
from budgetstore.rules.core.state import Counter, Hold, StoredEvent
from budgetstore.storage.queries.fetching import cached_query
from budgetstore.storage.queries.paging import Filter, Scope, Variant, page
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.conversions import COUNTER, EVENT, HOLD
from budgetstore.storage.rows.statements import int_value, text_value
from budgetstore.storage.rows.tables import Row
from budgetstore.storage.transaction import Transaction
from budgetstore.values import ids
from budgetstore.values.groupings import EVERYTHING
from budgetstore.values.limit_names import ROLLING
from budgetstore.values.paths import Place
from budgetstore.values.records import Event, Usage
from budgetstore.values.text.jsontext import from_json, to_json
from budgetstore.values.units import Resources
from budgetstore.vocabulary import Disposition, EventKind


def holds_by_id(tx: Transaction, hold_ids: Iterable[str]) -> list[Hold]:
    return HOLD.states(_holds_by_id(tx, hold_ids=[*hold_ids]))


def attempts_of(tx: Transaction, firsts: Sequence[Hold]) -> list[list[Hold]]:
    """For each request's first hold, list that hold and then the holds of its retries."""
    retried = [first for first in firsts if first.attempts > 1]
    retries = {ids.attempt(h.hold_id, n): h for h in retried for n in range(2, h.attempts + 1)}
    requests = {first.hold_id: [first] for first in firsts}
    for hold in holds_by_id(tx, retries) if retries else ():
        requests[retries[hold.hold_id].hold_id].append(hold)
    return [*requests.values()]


@cached_query
def _holds_by_id(repository: Repository) -> Select[Any]:
    table = repository.tables.holds
    return table.select().where(repository.in_array(table.c.hold_id, text_value("hold_ids")))


def _disposition_filter(disposition: Disposition) -> Filter:
    return Filter("disposition", None if disposition is Disposition.RECONCILED else UNRECONCILED)


def holds(tx: Transaction, scope: Scope, disposition: Disposition | None) -> list[Hold]:
    filters = [*scope.filters()]
    only_open = disposition is Disposition.OPEN  # few holds are open, so that filter goes first
    if disposition is not None:
        filters.insert(0 if only_open else len(filters), _disposition_filter(disposition))
    values = {"disposition": disposition and disposition.value}
    narrow = only_open or scope.selection.capability_id is not None
    return HOLD.states(page(tx, "holds", _holds, scope, filters, values, narrow=narrow))


def _holds(repository: Repository, variant: Variant) -> Select[Any]:
    table = repository.tables.holds
    tagged = repository.sql.has_tags(table.c.tags, variant.tags())
    return table.select().where(*variant.during(table.c.admitted_at), *tagged)


def events(
    tx: Transaction,
    scope: Scope,
    hold_id: str | None,
    kind: EventKind | None,
    allowed: bool | None,
    indexes: Sequence[int] | None,
    units: Resources,
) -> list[Event]:
    filters = [*scope.filters()]
    if kind is not None:
        filters.append(Filter("kind", None if kind in COMMON_KINDS else RARE_KIND))
    if allowed is not None:
        filters.append(Filter("allowed", None if allowed else REFUSED))
    if named := hold_id is not None or indexes is not None:
        filters = [Filter(each.column) for each in filters]
    values = {
        "kind": kind and kind.value,
        "allowed": allowed,
        "hold_ids": hold_id and to_json([hold_id]),
        "indexes": None if indexes is None else to_json(indexes),
    }
    narrow = named or scope.selection.capability_id is not None
    found = page(tx, "events", _events, scope, filters, values, narrow=narrow)
    return [views.event_record(*each, units) for each in _entries_with_calls(tx, found)]


def _events(repository: Repository, variant: Variant) -> Select[Any]:
    c = repository.tables.events.c
    query = _events_with_calls(repository).where(*variant.during(c.recorded_at))
    if "hold_ids" in variant.given:
        query = query.where(repository.of_holds())
    if "indexes" in variant.given:
        query = query.where(repository.in_indexes(c.commit_index))
    return query.where(_tagged(repository, variant.tags())) if variant.tag_keys else query


def _column_of_hold(repository: Repository, value: ColumnElement[Any]) -> ColumnElement[Any]:
    c, hold = repository.tables.events.c, repository.tables.holds.c
    its = select(value).where(hold.account == c.account, hold.hold_id == c.hold_id)
    return its.scalar_subquery()


def _tagged(repository: Repository, tags: Mapping[str, Any]) -> ColumnElement[bool]:
    """Whether an event's hold has these tags. A refusal has no hold, so its own tags are used."""
    t, sql = repository.tables, repository.sql
    c = t.events.c
    is_refusal = ~func.coalesce(c.allowed, true()) & (c.kind != EventKind.GROW.value)
    return case(
        (is_refusal, and_(*sql.has_tags(c.tags, tags))),
        else_=_column_of_hold(repository, and_(*sql.has_tags(t.holds.c.tags, tags))),
    )


def _events_with_calls(repository: Repository) -> Select[Any]:
    """Select each event, plus its hold's admission time, tags and `also` as one JSON array."""
    hold = repository.tables.holds.c
    at, tags, also = (cast(each, Text) for each in (hold.admitted_at, hold.tags, hold.also_under))
    call = "[" + at + "," + func.coalesce(tags, "{}") + "," + func.coalesce(also, "[]") + "]"
    return repository.tables.events.select().add_columns(_column_of_hold(repository, call))


def _entries_with_calls(
    tx: Transaction, rows: Sequence[Row]
) -> list[tuple[StoredEvent, views.Call | None]]:
    return [
        (event, from_json(row[-1]) if row[-1] and event.has_a_hold else None)
        for event, row in zip(EVENT.states([row[:-1] for row in rows]), rows, strict=True)
    ]


def events_from(
    tx: Transaction, position: int, limit: int
) -> list[tuple[StoredEvent, views.Call | None]]:
    return _entries_with_calls(tx, _events_from(tx, first=position, most=limit))


@cached_query
def _events_from(repository: Repository) -> Select[Any]:
    position = repository.tables.events.c.position
    query = _events_with_calls(repository).where(position >= int_value("first"))
    return query.order_by(position).limit(int_value("most"))


def usages(
    tx: Transaction, capability_id: str | None, after: Usage | None, limit: int
) -> list[Usage]:
    name, index = (after.capability_id, after.grant_index) if after else ("", 0)
    asked = {"capability_id": capability_id, "name": name, "index": index, "most": limit}
    return [*starmap(views.new_usage, _usages(tx, capability_id is not None, **asked))]


@cached_query
def _usages(repository: Repository, of_one: bool) -> Select[Any]:
    c = repository.tables.accounts.c
    key = c.capability_id, c.grant_index
    query = select(*key, c.invocation_count, c.exposed, c.realized, c.owed).where(
        tuple_(*key) > tuple_(text_value("name"), int_value("index")), c.exposed.is_not(None)
    )
    if of_one:
        query = query.where(c.capability_id == text_value("capability_id"))
    return query.order_by(*key).limit(int_value("most"))


def past_windows(
    tx: Transaction, place: Place, resource: str, per: str | None, ended_by: int, limit: int
) -> list[Counter]:
    asked = {"tree": place.account, "budget": place.id, "resource": resource, "per": per}
    return COUNTER.states(_past_windows(tx, per is None, **asked, ended_by=ended_by, most=limit))


@cached_query
def _past_windows(repository: Repository, of_any_length: bool) -> Select[Any]:
    table = repository.tables.counters
    c, shorter = table.c, table.clause.alias("shorter").c
    same = ("budget_id", "resource", "starts_at", "per")
    was_cut_short = exists().where(
        shorter.account == text_value("tree"),
        *(shorter[name] == c[name] for name in same),
        shorter.ends_at > c.starts_at,  # implied, but it bounds the search of the index
        shorter.ends_at < c.ends_at,
    )
    query = table.select().where(
        c.account == text_value("tree"),
        c.budget_id == text_value("budget"),
        c.resource == text_value("resource"),
        c.window_limit.is_not(None) | ~was_cut_short,  # a restart leaves the whole window behind
        c.ends_at <= int_value("ended_by"),
        ~c.per.startswith(ROLLING),  # a rolling limit's buckets are not listed as windows
        true() if of_any_length else c.per == text_value("per"),
    )
    return query.order_by(c.ends_at.desc(), c.starts_at.desc()).limit(int_value("most"))


def expired(tx: Transaction, now: int, after: Hold | None, limit: int) -> list[Hold]:
    table = tx.repository.tables.holds
    c = table.c
    query = table.select().where(c.closed_at.is_(None), c.reserved_until <= now)
    if after is not None:
        start = (after.reserved_until, after.commit_index)
        query = query.where(tuple_(c.reserved_until, c.commit_index) > start)
    query = query.order_by(c.reserved_until, c.commit_index).limit(limit)
    return HOLD.states(tx.connection.execute(query))


def orphaned(
    tx: Transaction, admitted_by: int, now: int, after: Hold | None, limit: int
) -> list[Hold]:
    scope = Scope(EVERYTHING, None, after.commit_index if after else 0, limit)
    filters = [_disposition_filter(Disposition.OPEN)]
    values = {"disposition": Disposition.OPEN.value, "admitted_by": admitted_by, "now": now}
    return HOLD.states(page(tx, "holds", _orphans, scope, filters, values, narrow=True))


def _orphans(repository: Repository, _: Variant) -> Select[Any]:
    table, now = repository.tables.holds, int_value("now")
    c = table.c
    return table.select().where(
        c.admitted_at <= int_value("admitted_by"),
        (func.coalesce(c.reserved_until, now) <= now) | c.ttl_implied,
    )
