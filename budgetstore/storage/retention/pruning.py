"""Statements for `prune`. Each is built once, and takes a whole batch as one JSON array."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, false, select, text

from budgetstore.models import REFUSED
from budgetstore.storage.queries.fetching import cached_query
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, text_value
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.text.jsontext import to_json
from budgetstore.vocabulary import EventKind


@cached_query
def settled_holds(repository: Repository) -> Select[Any]:
    """The first `most` holds above the commit index `after` that were closed `before` a time."""
    table = repository.tables.holds
    old = table.c.commit_index > int_value("after"), table.c.closed_at < int_value("before")
    return table.select().where(*old).order_by(table.c.commit_index).limit(int_value("most"))


@cached_query
def hold_versions(repository: Repository) -> Select[Any]:
    """The commit index and version of each hold in `indexes` that is still stored."""
    c = repository.tables.holds.c
    return select(c.commit_index, c.version).where(repository.in_indexes(c.commit_index))


def _refused_admission(events: Table) -> ColumnElement[bool]:
    return and_(text(REFUSED), events.c.kind != EventKind.GROW.value)


@cached_query
def old_refusals(repository: Repository) -> Select[Any]:
    events = repository.tables.events
    c = events.c
    query = select(c.commit_index, c.account).where(
        c.commit_index > int_value("after"),
        c.recorded_at < int_value("before"),
        _refused_admission(events),
        c.allowed == false(),  # lets the planner seek to `after` in the index of refusals
    )
    return query.order_by(c.commit_index).limit(int_value("most"))


@cached_query
def events_of(repository: Repository) -> Select[Any]:
    theirs = repository.of_holds() & ~_refused_admission(repository.tables.events)
    return _old_events(repository).where(theirs)


@cached_query
def events_at(repository: Repository) -> Select[Any]:
    index = repository.tables.events.c.commit_index
    return _old_events(repository).where(repository.in_indexes(index))


def _old_events(repository: Repository) -> Select[Any]:
    """Select only what `prune` needs. `event_id` is null if it follows from the hold's id."""
    c = repository.tables.events.c
    what = c.commit_index, c.position, c.recorded_at, c.event_id, c.hold_id, c.account
    return select(*what, repository.sql.text_at(c.details, "draws").label("draws"))


def delete(tx: Transaction, table: Table, indexes: Sequence[int]) -> None:
    deleting = table.clause.delete().where(tx.repository.in_indexes(table.c.commit_index))
    tx.connection.execute(deleting, {"indexes": to_json(indexes)})


@cached_query
def checkpoints_ending(repository: Repository) -> Select[Any]:
    """The checkpoints of any of `scopes` and any of `resources` whose end is in `indexes`."""
    table = repository.tables.checkpoints
    return table.select().where(
        repository.in_array(table.c.scope, text_value("scopes")),
        repository.in_array(table.c.resource, text_value("resources")),
        repository.in_indexes(table.c.ends_at),
    )
