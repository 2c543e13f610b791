"""SQL conditions that find the holds and events which count under a budget, without a scan.

A row is found by the index on its `root`, by the index on its `budget`, or by a mention. A mention
is an extra row that links an event to a path in its `also`, or to a path too long to be indexed.

Two other kinds of mention start with a slash. No budget's path does, so no subtree matches them:

- `CAUSE` and a path: a call on that other budget gave the event its actor or reason. For `erase`.
- `REQUEST` and a request id: the event has that id but no hold, as a credit does.
"""

from collections.abc import Callable
from operator import eq
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, Text, and_, false, func, literal, select, union_all

from budgetstore.models import INDEXED_PATH
from budgetstore.rules.core.lifecycle import HOLD_STEPS
from budgetstore.rules.core.state import CAUSED_BY, Hold, StoredEvent
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import number, text_value
from budgetstore.storage.rows.tables import Record, Table
from budgetstore.values.paths import Place

Condition = ColumnElement[bool]
Equals = Callable[[Any, Any], Condition]  # builds the condition `column = value`

CAUSE, REQUEST = "/", "//"
OF_A_REQUEST = -1  # the ordinal of a request id's mention


def mentions(event: StoredEvent, hold: Hold | None) -> list[Record]:
    """List the mentions to store for an event. A later step of a hold uses the hold's `also`."""
    if event.place is None:
        return []
    if hold and event.kind in HOLD_STEPS:
        also = hold.places[1:] and [place.path for place in hold.places[1:]]
    elif CAUSED_BY in event.details:
        also = [CAUSE + path for path in event.details[CAUSED_BY]]
    else:
        also = event.details.get("also", ())
    request_id = None if event.hold_id else event.request_id
    if not (also or request_id) and len(event.place.path) <= INDEXED_PATH:
        return []
    paths = [*enumerate((event.place.path, *also))]
    if request_id:
        paths.insert(0, (OF_A_REQUEST, REQUEST + request_id))
    of_event = {"commit_index": event.commit_index, "account": event.account}
    return [
        of_event | {"ordinal": ordinal, "path": path, "prefix": path[:INDEXED_PATH]}
        for ordinal, path in paths
        if ordinal or len(path) > INDEXED_PATH
    ]


class PathKind(NamedTuple):
    """Stands in for a place in a cached query, which gets the path as its parameter `budget`."""

    is_root: bool
    is_indexed: bool  # the whole path fits in an index entry
    fills_the_index: bool  # the path is so long that its descendants get the same index entry

    @classmethod
    def of(cls, place: "Subtree") -> "PathKind":
        if isinstance(place, PathKind):
            return place
        if isinstance(place, PathColumn):
            return place.kind
        length = len(place.path)
        return cls(not place.ancestors, length <= INDEXED_PATH, length >= INDEXED_PATH)


class PathColumn(NamedTuple):
    """Stands in for places of one kind, whose paths are a joined table's column or a parameter."""

    kind: PathKind
    path: ColumnElement[str]


Subtree = Place | PathKind | PathColumn


def _path(place: Subtree) -> ColumnElement[str]:
    if isinstance(place, PathColumn):
        return place.path
    return literal(place.path, Text()) if isinstance(place, Place) else text_value("budget")


def within(path: ColumnElement[str], place: Subtree) -> Condition:
    """Whether `path` is the place's own path or a descendant's. This cannot use an index."""
    # LIKE would treat % and _ in a name as wildcards, and on SQLite would ignore case.
    start = _path(place) + "/"
    return func.substr(path + "/", 1, func.length(start)) == start


def ranges(column: ColumnElement[str], place: Subtree, equals: Equals = eq) -> list[Condition]:
    """Index conditions on a column of paths: one for the place, then one for its descendants."""
    path = _path(place)
    if PathKind.of(place).fills_the_index:
        return [equals(column, func.substr(path, 1, INDEXED_PATH))]
    # A single range from "user" to "user0" would include "user-1". "0" is the character after "/".
    return [equals(column, path), and_(column >= path + "/", column < path + "0")]


def own(table: Table, place: Subtree, equals: Equals = eq) -> list[Condition]:
    """Indexed conditions for rows whose own budget is in the subtree. No row meets two of them."""
    c, kind = table.c, PathKind.of(place)
    if kind.is_root:
        return [equals(c.root, _path(place))]
    if not kind.is_indexed:
        return []
    # These two repeat BELOW_THE_ROOT, the condition of the partial index on `budget`.
    indexed = c.budget != c.root, func.length(c.budget) <= number(INDEXED_PATH)
    return [and_(each, *indexed) for each in ranges(c.budget, place, equals)]


def is_own(table: Table, place: Subtree) -> Condition:
    """Whether a row meets any of the conditions that `own` gives. This cannot use an index."""
    c = table.c
    short = [] if PathKind.of(place).is_root else [func.length(c.budget) <= INDEXED_PATH]
    return func.coalesce(and_(within(c.budget, place), *short), false())


def at_home(table: Table, home: str | ColumnElement[str] | None) -> list[Condition]:
    """Keep a query on a cluster to the account that `Repository.home_of` gave, if it gave one."""
    return [] if home is None else [table.c.account == home]


def mentioning(
    repository: Repository, place: Subtree, home: str | ColumnElement[str] | None = None
) -> list[Select[Any]]:
    """Queries for the commit indexes of events that mention the subtree. An index may repeat."""
    c = repository.tables.mentions.c
    exact = [within(c.path, place)] if PathKind.of(place).fills_the_index else []
    exact += at_home(repository.tables.mentions, home)
    return [select(c.commit_index).where(each, *exact) for each in ranges(c.prefix, place)]


def parts(repository: Repository, table: Table, place: Subtree) -> list[Condition]:
    """Indexed conditions. Each hold or event that counts under the place meets exactly one."""
    # Mentions find holds too, since a hold has the commit index of the event that admitted it.
    mentioned = repository.in_query(table.c.commit_index, union_all(*mentioning(repository, place)))
    return [*own(table, place), mentioned & ~is_own(table, place)]


def first_mention(repository: Repository, table: Table, place: Subtree) -> Select[Any]:
    """A subquery for the first path within the subtree that a row of the table mentions."""
    c = repository.tables.mentions.c
    its = select(c.path).where(c.account == table.c.account, c.commit_index == table.c.commit_index)
    return its.where(within(c.path, place)).order_by(c.ordinal).limit(1).correlate(table.clause)


def counts_under(repository: Repository, table: Table, place: Subtree) -> Condition:
    """Whether a row counts under the place: a filter for rows that another index has found."""
    # With EXISTS, PostgreSQL may read every mention into a hash table.
    mention = first_mention(repository, table, place).scalar_subquery()
    return is_own(table, place) | mention.is_not(None)
