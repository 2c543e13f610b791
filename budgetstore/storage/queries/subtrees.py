"""Finding the holds and events that count under a budget, in time that follows their number.

A row is found by its `root`, by its `budget`, or through a mention. Only a call that uses `also`,
or whose path is too long for an index entry, pays for mentions.
"""

from collections.abc import Callable
from operator import eq
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import ColumnElement, Select, Text, and_, false, func, literal, select

from budgetstore.models import INDEXED_PATH, MentionRow
from budgetstore.rules.core.lifecycle import HOLD_STEPS
from budgetstore.rules.core.state import Entry, Hold
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.conversions import RowKind
from budgetstore.storage.rows.statements import number, text_value
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.paths import Place

Condition = ColumnElement[bool]
Equals = Callable[[Any, Any], Condition]  # how to spell "this column has this value"


class Mention(Struct, frozen=True):
    commit_index: int
    ordinal: int
    account: str
    path: str
    prefix: str


MENTION = RowKind(MentionRow, Mention)


def mentions(entry: Entry, hold: Hold | None) -> list[Mention]:
    """`hold` is the one that the event's hold id names, which a refusal may share or lack."""
    assert entry.place is not None
    if hold and entry.kind in HOLD_STEPS:
        also = [place.path for place in hold.places[1:]]
    else:
        also = entry.details.get("also", ())
    if not also and len(entry.place.path) <= INDEXED_PATH:
        return []
    return [
        Mention(entry.commit_index, ordinal, entry.account, path, path[:INDEXED_PATH])
        for ordinal, path in enumerate((entry.place.path, *also))
        if ordinal or len(path) > INDEXED_PATH
    ]


class AnyPlace(NamedTuple):
    """All that a statement needs to know of a place whose path is its parameter `budget`."""

    is_root: bool
    is_indexed: bool  # its whole path fits an index entry
    fills_the_index: bool  # so that no entry tells it from what is below it

    @classmethod
    def like(cls, place: "Subtree") -> "AnyPlace":
        if isinstance(place, AnyPlace):
            return place
        length = len(place.path)
        return cls(not place.ancestors, length <= INDEXED_PATH, length >= INDEXED_PATH)


Subtree = Place | AnyPlace


def _path(place: Subtree) -> ColumnElement[str]:
    return literal(place.path, Text()) if isinstance(place, Place) else text_value("budget")


def within(path: ColumnElement[str], place: Subtree) -> Condition:
    """Whether a path is the place's, or below it. No index serves this."""
    # Not LIKE: it would treat a name as a pattern, and on SQLite ignore its case.
    start = _path(place) + "/"
    return func.substr(path + "/", 1, func.length(start)) == start


def ranges(column: ColumnElement[str], place: Subtree, equals: Equals = eq) -> list[Condition]:
    """The stretches of an index on paths that hold the place itself, and then all below it."""
    path = _path(place)
    if AnyPlace.like(place).fills_the_index:
        return [equals(column, func.substr(path, 1, INDEXED_PATH))]
    # One range would take in siblings such as "user-1" of "user". "0" follows "/".
    return [equals(column, path), and_(column >= path + "/", column < path + "0")]


def own(table: Table, place: Subtree, equals: Equals = eq) -> list[Condition]:
    """Conditions that an index serves, for rows of the subtree. No row meets two."""
    c, shape = table.c, AnyPlace.like(place)
    if shape.is_root:
        return [equals(c.root, _path(place))]
    if not shape.is_indexed:
        return []
    indexed = c.budget != c.root, func.length(c.budget) <= number(INDEXED_PATH)  # BELOW_THE_ROOT
    return [and_(each, *indexed) for each in ranges(c.budget, place, equals)]


def is_own(table: Table, place: Subtree) -> Condition:
    """Whether a row meets one of `own`. No index serves this."""
    c = table.c
    short = [] if AnyPlace.like(place).is_root else [func.length(c.budget) <= INDEXED_PATH]
    return func.coalesce(and_(within(c.budget, place), *short), false())


def at_home(table: Table, home: str | None) -> list[Condition]:
    """`home` is what `Repository.home_of` gave."""
    return [] if home is None else [table.c.account == home]


def mentioning(
    repository: Repository, place: Subtree, home: str | None = None
) -> list[Select[Any]]:
    """Queries for the commit indexes of the events that mention the subtree, perhaps twice."""
    c = repository.tables.mentions.c
    exact = [within(c.path, place)] if AnyPlace.like(place).fills_the_index else []
    exact += at_home(repository.tables.mentions, home)
    return [select(c.commit_index).where(each, *exact) for each in ranges(c.prefix, place)]


def mentioned(tx: Transaction, table: Table, place: Place, home: str | None = None) -> Condition:
    """A hold has the commit index of the event that admitted it, so this finds holds as well."""
    first, *others = mentioning(tx.repository, place, home)
    return tx.repository.in_query(table.c.commit_index, first.union_all(*others))


def parts(tx: Transaction, table: Table, place: Place, home: str | None = None) -> list[Condition]:
    """Conditions that an index serves. Each hold or event that counts under the place meets one."""
    return [*own(table, place), mentioned(tx, table, place, home) & ~is_own(table, place)]


def first_mention(repository: Repository, table: Table, place: Subtree) -> Select[Any]:
    """A subquery for the first path within the subtree that a row of the table mentions."""
    c = repository.tables.mentions.c
    its = select(c.path).where(c.account == table.c.account, c.commit_index == table.c.commit_index)
    return its.where(within(c.path, place)).order_by(c.ordinal).limit(1).correlate(table.clause)


def counts_under(repository: Repository, table: Table, place: Subtree) -> Condition:
    """Whether a row meets one of `parts`, for a query that another index leads."""
    # Not EXISTS, for which PostgreSQL may read every mention into a hash table.
    mention = first_mention(repository, table, place).scalar_subquery()
    return is_own(table, place) | mention.is_not(None)
