"""Statements for `prune`. Each is built once, and takes a whole batch as one JSON array."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Delete, Executable, Select, and_, false, select, text

from budgetstore.models import REFUSED
from budgetstore.rules.core.state import Hold
from budgetstore.storage.queries.dialect_sql import spelling
from budgetstore.storage.queries.listing import as_holds
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, text_value
from budgetstore.storage.rows.tables import Record, Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.text.jsontext import to_json
from budgetstore.values.vocabulary import EventKind

# Commit index, position, time, stored id, hold id, account, and the JSON of any draws.
Doomed = tuple[int, int | None, int, str | None, str, str, str | None]


def _rows(tx: Transaction, build: Callable[..., Executable], **values: object) -> Sequence[Any]:
    return tx.connection.execute(tx.repository.query(build), values).all()


def settled_holds(tx: Transaction, before: int, after: int, limit: int) -> list[Hold]:
    return as_holds(tx, _rows(tx, _settled_holds, before=before, after=after, most=limit))


def _settled_holds(repository: Repository) -> Select[Any]:
    table = repository.tables.holds
    c = table.c
    old = c.commit_index > int_value("after"), c.closed_at < int_value("before")
    return table.select().where(*old).order_by(c.commit_index).limit(int_value("most"))


def versions(tx: Transaction, holds: Iterable[Hold]) -> dict[int, int]:
    """By commit index, of those that are still there."""
    return dict(_rows(tx, _versions, indexes=to_json([hold.commit_index for hold in holds])))


def _versions(repository: Repository) -> Select[Any]:
    c = repository.tables.holds.c
    return select(c.commit_index, c.version).where(repository.in_indexes(c.commit_index))


def _refused_admission(events: Table) -> ColumnElement[bool]:
    return and_(text(REFUSED), events.c.kind != EventKind.GROW.value)


def old_refusals(tx: Transaction, before: int, after: int, limit: int) -> Sequence[Any]:
    return _rows(tx, _old_refusals, before=before, after=after, most=limit)


def _old_refusals(repository: Repository) -> Select[Any]:
    events = repository.tables.events
    c = events.c
    query = select(c.commit_index, c.account).where(
        c.commit_index > int_value("after"),
        c.recorded_at < int_value("before"),
        _refused_admission(events),
        c.allowed == false(),  # so that the index is entered at `after`
    )
    return query.order_by(c.commit_index).limit(int_value("most"))


def events_of(tx: Transaction, holds: Iterable[Hold]) -> Sequence[Doomed]:
    return _rows(tx, _events_of, hold_ids=to_json([hold.hold_id for hold in holds]))


def _events_of(repository: Repository) -> Select[Any]:
    theirs = repository.of_holds & ~_refused_admission(repository.tables.events)
    return _doomed(repository).where(theirs)


def events_at(tx: Transaction, indexes: Sequence[int]) -> Sequence[Doomed]:
    return _rows(tx, _events_at, indexes=to_json(indexes))


def _events_at(repository: Repository) -> Select[Any]:
    return _doomed(repository).where(repository.in_indexes(repository.tables.events.c.commit_index))


def _doomed(repository: Repository) -> Select[Any]:
    c = repository.tables.events.c
    what = c.commit_index, c.position, c.recorded_at, c.event_id, c.hold_id, c.account
    return select(*what, spelling(repository).text_at(c.details, "draws"))


def delete(tx: Transaction, table: Table, indexes: Sequence[int]) -> None:
    tx.connection.execute(tx.repository.query(_deleting, table), {"indexes": to_json(indexes)})


def _deleting(repository: Repository, table: Table) -> Delete:
    return table.clause.delete().where(repository.in_indexes(table.c.commit_index))


def checkpoints_ending(
    tx: Transaction, owners: Sequence[tuple[str, str, str]], ends: Sequence[int]
) -> list[Record]:
    """Those with any of the owners' scopes, any of their resources, and any of these ends."""
    asked = {
        "scopes": to_json({scope for _, scope, _ in owners}),
        "resources": to_json({resource for _, _, resource in owners}),
        "indexes": to_json({*ends}),
    }
    return [*map(tx.repository.tables.checkpoints.record, _rows(tx, _checkpoints_ending, **asked))]


def _checkpoints_ending(repository: Repository) -> Select[Any]:
    table = repository.tables.checkpoints
    return table.select().where(
        repository.in_array(table.c.scope, text_value("scopes")),
        repository.in_array(table.c.resource, text_value("resources")),
        repository.in_indexes(table.c.ends_at),
    )
