"""Finding the holds or refusals of a range of time, and choosing when to start from that range.

The rows of one budget in one range can be found through the budget's index or through the index on
time. A planner's statistics cannot say which is shorter: SQLite usually has none, and PostgreSQL's
lack the latest hours. So both are counted, each only until it is known to be the longer.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select, text

from budgetstore.models import BY_TIME, REFUSED
from budgetstore.storage import subtrees
from budgetstore.storage.repository import Repository
from budgetstore.storage.statements import int_value
from budgetstore.storage.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.checks import MAX_AMOUNT

_FIRST_COUNT = 1_024  # index entries, which take less time to count than a statement takes to send
_GROWTH = 4
ENOUGH = int_value("enough")  # how far each query is counted

During = Iterable[ColumnElement[bool]]  # conditions on `time_of`
Rows = Sequence[Select[Any]]  # queries that between them select what one way of searching reads


def time_of(table: Table) -> ColumnElement[int]:
    return table.c.admitted_at if "admitted_at" in table.c else table.c.recorded_at


def indexed(table: Table) -> ColumnElement[bool]:
    """The condition of the table's index on time. That of the events has only the refusals."""
    return text(BY_TIME if "admitted_at" in table.c else REFUSED)  # type: ignore[return-value]


def in_range(table: Table, during: During) -> Select[Any]:
    """A row for each entry of the index on time that is in the range."""
    return _in_order(time_of(table), indexed(table), *during)


def in_scopes(
    repository: Repository, table: Table, place: subtrees.Subtree | None, capability_id: object
) -> Iterator[Rows]:
    """What the budget's own indexes would read, and what the capability's would."""
    c, prefix = table.c, repository.tables.mentions.c.prefix
    if place is not None:
        path = c.root if subtrees.AnyPlace.like(place).is_root else c.budget
        own = [_in_order(path, part) for part in subtrees.own(table, place, _equals)]
        yield own + [_in_order(prefix, part) for part in subtrees.ranges(prefix, place, _equals)]
    if capability_id is not None:
        yield [_in_order(c.capability_id, _equals(c.capability_id, capability_id))]


def _in_order(column: ColumnElement[Any], *conditions: ColumnElement[bool]) -> Select[Any]:
    """Entries of the column's index. The order rules out a bitmap scan, which cannot stop early."""
    return select(column).where(*conditions).order_by(column)


def _equals(column: ColumnElement[Any], value: object) -> ColumnElement[bool]:
    """With `=`, PostgreSQL would see that the column is constant and drop it from the order."""
    return column.between(value, value)


def counting(table: Table, during: During, others: Iterable[Rows]) -> Select[Any]:
    """For `is_shortest`: the number of rows in the range, and then in each other search."""

    def count(query: Select[Any]) -> ColumnElement[int]:
        return select(func.count()).select_from(query.limit(ENOUGH).subquery()).scalar_subquery()

    counts = select(count(in_range(table, during)))
    for search in others:
        counts = counts.add_columns(reduce(add, map(count, search)))
    return counts


def is_shortest(
    tx: Transaction, counts: Select[Any], values: Mapping[str, object], most: int = MAX_AMOUNT
) -> bool:
    """Whether the range has fewer rows than `most`, and than each other search.

    `values` has any parameters of `counts`. The time that this takes follows the shortest of all.
    """
    enough = _FIRST_COUNT
    while True:
        lengths: list[int] = [*tx.connection.execute(counts, {**values, "enough": enough}).one()]
        if min(lengths) < enough or enough >= most:
            return lengths[0] < min([enough, *lengths[1:]])
        enough = min(enough * _GROWTH, most)
