"""The statements that add up a budget's stored holds, and find those that have changed since.

Each takes the budget's path as the parameter `budget`, so most are built only once.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    CompoundSelect,
    Select,
    Text,
    TextClause,
    case,
    cast,
    func,
    literal_column,
    null,
    select,
    true,
    union_all,
)

from budgetstore.rules.core.shares import SLOT_SHARES
from budgetstore.rules.core.state import INVOCATIONS
from budgetstore.storage.queries import subtrees, time_ranges
from budgetstore.storage.queries.dialect_sql import Value, spelling
from budgetstore.storage.queries.subtrees import AnyPlace
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, number, text_value
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.sums.figures import SHARE

Conditions = Sequence[ColumnElement[bool] | TextClause]
Edges = Sequence[int] | None  # rows are grouped between each two, or with none, by instant


class Shape(NamedTuple):
    """All that the statements depend on, but their parameters."""

    place: AnyPlace
    resource: str
    home: str | None  # what `Repository.home_of` gave


def lengths(repository: Repository, shape: Shape) -> Select[Any]:
    """The number of everyone's holds in the range, and of the budget's holds and checkpoints."""
    holds = repository.tables.holds
    of_holds = time_ranges.against_scopes(repository, holds, shape.place, False, shape.home)
    rows = checkpoints(repository).with_only_columns(repository.tables.checkpoints.c.ends_at)
    count = select(func.count()).select_from(rows.limit(time_ranges.ENOUGH).subquery())
    return of_holds.add_columns(count.scalar_subquery())


def checkpoints(repository: Repository, with_calls: bool | None = None) -> Select[Any]:
    """Those of the budget with this `account` and `scope` that end after `since`."""
    table = repository.tables.checkpoints
    whose = (table.c[name] == text_value(name) for name in ("account", "scope", "resource"))
    query = table.select().where(*whose, table.c.ends_at > int_value("since"))
    if with_calls is None:
        return query
    return query.where(table.c.calls.is_not(None) if with_calls else table.c.calls.is_(None))


def shares(
    repository: Repository, shape: Shape, by_time: bool, edges: Edges
) -> CompoundSelect[Any]:
    """For each group of holds from `since` on: its first index, first and last time, and share.

    With edges, extra rows have only a commit index. The highest is the budget's last event.
    """
    holds, sql, queries = repository.tables.holds, spelling(repository), []
    figures = zip(SHARE, _share(repository, shape.resource), strict=True)
    calls = select(holds.c.commit_index, holds.c.admitted_at, *(f.label(n) for n, f in figures))
    for part in [_by_time(repository, shape)] if by_time else _parts(repository, shape, holds):
        c = calls.where(*part, holds.c.admitted_at >= int_value("since")).subquery().c
        sums = (piece for name in SHARE for piece in sql.sums(c[name]))
        query = select(func.min(c.commit_index), *_extent(c.admitted_at), *sums)
        queries.append(query.group_by(_stretch(edges)))
    if edges:
        padding = [null()] * (len(queries[0].selected_columns) - 1)
        queries += [each.add_columns(*padding) for each in _last_indexes(repository, shape)]
    return union_all(*queries)


def _share(repository: Repository, resource: str) -> list[Value]:
    """`shares.tree_shares` of one resource, in SQL."""
    c, sql = repository.tables.holds.c, spelling(repository)
    columns = c.realized, c.held, c.unaccounted, c.owed
    consumed, held, *others = (sql.number_at(each, resource) for each in columns)
    figures = [consumed, case((c.closed_at.is_(None), held)), *others]  # others are null till then
    if resource != INVOCATIONS:
        return figures
    return [
        case({s.value: number(its[n]) for s, its in SLOT_SHARES.items()}, value=c.slot, else_=other)
        for n, other in enumerate(figures)
    ]


def _last_indexes(repository: Repository, shape: Shape) -> Iterator[Select[Any]]:
    events, mentions = repository.tables.events, repository.tables.mentions
    for own in subtrees.own(events, shape.place):
        where = spelling(repository).leading(own), *subtrees.at_home(events, shape.home)
        yield select(func.max(events.c.commit_index)).where(*where)
    for mentioning in subtrees.mentioning(repository, shape.place, shape.home):
        yield mentioning.with_only_columns(func.max(mentions.c.commit_index))


def draws(repository: Repository, shape: Shape, edges: Edges) -> CompoundSelect[Any]:
    """What the events from `after` to `through` drew for the holds from `since` on.

    For each group: its first and last time, the lot, the level, the paths, and the amount. The
    paths, a hold's own and its `also`, are null where the level is simply the budget's depth.
    """
    sql, events, holds = spelling(repository), repository.tables.events, repository.tables.holds
    e, h, items = events.c, holds.c, sql.items_at(events.c.details, "draws")
    source = events.clause.join(items, true())
    source = source.join(holds.clause, (h.account == e.account) & (h.hold_id == e.hold_id))
    draw, queries = items.c.value, []
    *own, mentioned = _parts(repository, shape, events)
    for part in (*own, mentioned):
        paths = (h.budget, h.also_under) if part is mentioned else (null(), null())
        keys = sql.text_at(draw, "lot"), sql.number_at(draw, "level")
        named = [*keys, *(cast(each, Text) for each in paths), sql.number_at(draw, "amount")]
        each_draw = select(h.admitted_at, *(v.label(f"c{n}") for n, v in enumerate(named))).where(
            *part,
            e.commit_index <= int_value("through"),
            h.admitted_at >= int_value("since"),
            sql.text_at(draw, "resource") == shape.resource,
        )
        at, *group, amount = each_draw.select_from(source).subquery().c
        query = select(*_extent(at), *group, *sql.sums(amount))
        queries.append(query.group_by(_stretch(edges), *group))
    return union_all(*queries)


def changes(repository: Repository, shape: Shape) -> CompoundSelect[Any]:
    """The index, account and hold id of the budget's events above `after`, up to `most` of them."""
    events = repository.tables.events
    every = select(events.c.commit_index, events.c.account, events.c.hold_id)
    parts = _parts(repository, shape, events)
    return union_all(*(every.where(*part) for part in parts)).limit(int_value("most"))


def _parts(repository: Repository, shape: Shape, table: Table) -> list[Conditions]:
    """As `subtrees.parts`, for the rows whose commit index is above `after`."""
    (place, _, home), after = shape, int_value("after")
    later = repository.tables.mentions.c.commit_index > after
    mentions = [each.where(later) for each in subtrees.mentioning(repository, place, home)]
    mentioned = repository.in_query(table.c.commit_index, union_all(*mentions))
    at_home, leading = subtrees.at_home(table, home), spelling(repository).leading
    own = subtrees.own(table, place)
    return [
        *([leading(each), table.c.commit_index > after, *at_home] for each in own),
        [mentioned, ~subtrees.is_own(table, place), *at_home],
    ]


def _by_time(repository: Repository, shape: Shape) -> Conditions:
    holds = repository.tables.holds
    is_ours = subtrees.counts_under(repository, holds, shape.place)
    return [time_ranges.indexed(holds), is_ours, *subtrees.at_home(holds, shape.home)]


def _extent(time: Value) -> tuple[Value, Value]:
    return func.min(time), func.max(time)


def _stretch(edges: Edges) -> Value:
    """A value that two holds share if no edge lies between them, found by a binary search.

    It is written as text, since SQLAlchemy would take longer over many edges than the database.
    """

    def search(within: Sequence[int]) -> str:
        if len(within) == 1:
            return str(within[0])
        middle = len(within) // 2
        before, after = search(within[:middle]), search(within[middle:])
        return f"CASE WHEN admitted_at < {within[middle]} THEN {before} ELSE {after} END"

    return literal_column(search(edges) if edges else "admitted_at", BigInteger)
