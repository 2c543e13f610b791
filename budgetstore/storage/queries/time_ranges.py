"""Choosing whether to find holds or refusals by the index on time, or by their budget's index.

The better index is the one with fewer matching rows. The planner cannot tell which that is: SQLite
usually has no statistics, and PostgreSQL's lack the latest hours. So this module counts the rows in
both, and stops as soon as it knows which has fewer.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

from sqlalchemy import ColumnElement, Select, TextClause, column, func, select, text

from budgetstore.models import BY_TIME, REFUSED
from budgetstore.storage.queries import subtrees
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, text_value
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.groupings import Selection
from budgetstore.values.instants import BEGINNING, FOREVER

_FIRST_COUNT = 1_024  # index entries; counting this many is quicker than one more round trip
_GROWTH = 4
ENOUGH = int_value("enough")  # each count stops at this many rows

Search = Sequence[Select[Any]]  # the queries that together read all that one way of searching reads


def time_of(table: Table) -> ColumnElement[int]:
    return table.c.admitted_at if "admitted_at" in table.c else table.c.recorded_at


def indexed(table: Table) -> TextClause:
    """The condition of the partial index on time. Of the events, that index has only refusals."""
    return text(BY_TIME if "admitted_at" in table.c else REFUSED)


def is_best_index(
    tx: Transaction, table: Table, selection: Selection, most: int = MAX_AMOUNT
) -> bool:
    """Whether the time range has fewer rows than `most`, and than the chosen budget or grants."""
    place = selection.place and subtrees.PathKind.of(selection.place)
    lengths = tx.repository.query(against_scopes, table, place, selection.capability_id is not None)
    return is_shortest(tx, lengths, selection, most)


def is_shortest(
    tx: Transaction, query: Select[Any], chosen: Selection, most: int = MAX_AMOUNT, **more: Any
) -> bool:
    """Whether the query's first count is the lowest. Each round counts four times as far."""
    values = {
        **more,
        "since": chosen.since if chosen.since > BEGINNING else -MAX_AMOUNT,
        "until": chosen.until if chosen.until < FOREVER else MAX_AMOUNT,
        "budget": chosen.place and chosen.place.path,
        "capability_id": chosen.capability_id,
    }
    enough = _FIRST_COUNT
    while True:
        lengths: list[int] = [*tx.connection.execute(query, {**values, "enough": enough}).one()]
        if min(lengths) < enough or enough >= most:
            return lengths[0] < min([enough, *lengths[1:]])
        enough = min(enough * _GROWTH, most)


def against_scopes(
    repository: Repository,
    table: Table,
    place: subtrees.PathKind | None,
    of_a_capability: bool,
    home: str | None = None,
) -> Select[Any]:
    """Count the rows in the time range, under the budget and of the capability, up to ENOUGH."""
    return counts([in_range(table), *scopes(repository, table, place, of_a_capability)], home)


def scopes(
    repository: Repository, table: Table, place: subtrees.PathKind | None, of_a_capability: bool
) -> list[Search]:
    """The searches by budget and by capability, for those of the two that were chosen."""
    c, prefix = table.c, repository.tables.mentions.c.prefix
    found: list[Search] = []
    if place is not None:
        path = c.root if place.is_root else c.budget
        own = [_in_order(path, part) for part in subtrees.own(table, place, _equals)]
        mentions = [_in_order(prefix, part) for part in subtrees.ranges(prefix, place, _equals)]
        found.append(own + mentions)
    if of_a_capability:
        theirs = _equals(c.capability_id, text_value("capability_id"))
        found.append([_in_order(c.capability_id, theirs)])
    return found


def counts(searches: Sequence[Search], home: str | None = None) -> Select[Any]:
    """Count the rows of each search, up to ENOUGH."""

    def count(query: Select[Any]) -> ColumnElement[int]:
        query = query if home is None else query.where(column("account") == home)
        return select(func.count()).select_from(query.limit(ENOUGH).subquery()).scalar_subquery()

    return select().add_columns(*(reduce(add, map(count, search)) for search in searches))


def in_range(table: Table) -> Search:
    time = time_of(table)
    during = time >= int_value("since"), time < int_value("until")
    return [_in_order(time, indexed(table), *during)]


def _in_order(column: ColumnElement[Any], *conditions: Any) -> Select[Any]:
    """Select in index order. ORDER BY prevents a bitmap scan, which cannot stop at a LIMIT."""
    return select(column).where(*conditions).order_by(column)


def _equals(column: ColumnElement[Any], value: object) -> ColumnElement[bool]:
    """Equality as BETWEEN. With `=`, PostgreSQL would drop the constant column from ORDER BY."""
    return column.between(value, value)
