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
from budgetstore.storage.dialect_sql import Value
from budgetstore.storage.queries import subtrees, time_ranges
from budgetstore.storage.queries.subtrees import PathKind
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, number, text_value
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.sums.figures import SHARE

Conditions = Sequence[ColumnElement[bool] | TextClause]
Edges = Sequence[int] | None  # times that split calls into bins; None gives each instant a bin


class Variant(NamedTuple):
    """Everything that decides the SQL text of these statements. It is their cache key."""

    place: PathKind
    resource: str
    home: str | None  # on a cluster, the one account that has all the budget's holds, if one does


def lengths(repository: Repository, variant: Variant) -> Select[Any]:
    """Count all holds since `since`, the budget's holds, and its checkpoints, up to `enough`."""
    holds = repository.tables.holds
    of_holds = time_ranges.against_scopes(repository, holds, variant.place, False, variant.home)
    rows = checkpoints(repository).with_only_columns(repository.tables.checkpoints.c.ends_at)
    count = select(func.count()).select_from(rows.limit(time_ranges.ENOUGH).subquery())
    return of_holds.add_columns(count.scalar_subquery())


def checkpoints(repository: Repository, with_calls: bool | None = None) -> Select[Any]:
    """Select the checkpoints of this `account`, `scope` and `resource` that end after `since`."""
    table = repository.tables.checkpoints
    whose = (table.c[name] == text_value(name) for name in ("account", "scope", "resource"))
    query = table.select().where(*whose, table.c.ends_at > int_value("since"))
    if with_calls is None:
        return query
    return query.where(table.c.calls.is_not(None) if with_calls else table.c.calls.is_(None))


def shares(
    repository: Repository, variant: Variant, by_time: bool, edges: Edges
) -> CompoundSelect[Any]:
    """For each bin of holds from `since` on: lowest commit index, first and last time, and sums.

    With edges, extra rows have only a commit index, and the highest is the budget's last event.
    """
    holds, sql, queries = repository.tables.holds, repository.sql, []
    figures = zip(SHARE, share_columns(repository, variant.resource), strict=True)
    calls = select(holds.c.commit_index, holds.c.admitted_at, *(f.label(n) for n, f in figures))
    for part in [_by_time(repository, variant)] if by_time else _parts(repository, variant, holds):
        c = calls.where(*part, holds.c.admitted_at >= int_value("since")).subquery().c
        sums = sql.sums(*(c[name] for name in SHARE))
        query = select(func.min(c.commit_index), *_first_and_last(c.admitted_at), *sums)
        queries.append(query.group_by(_bin_of_time(edges)))
    if edges:
        padding = [null()] * (len(queries[0].selected_columns) - 1)
        queries += [each.add_columns(*padding) for each in _last_indexes(repository, variant)]
    return union_all(*queries)


def share_columns(repository: Repository, resource: str) -> list[Value]:
    """A hold's consumed, reserved, unaccounted and owed amounts: `shares.tree_shares` in SQL."""
    c, sql = repository.tables.holds.c, repository.sql
    columns = c.realized, c.held, c.unaccounted, c.owed
    consumed, held, *others = (sql.number_at(each, resource) for each in columns)
    # Unaccounted and owed are null while a hold is open.
    figures = [consumed, case((c.closed_at.is_(None), held)), *others]
    if resource != INVOCATIONS:
        return figures
    return [
        case({s.value: number(its[n]) for s, its in SLOT_SHARES.items()}, value=c.slot, else_=other)
        for n, other in enumerate(figures)
    ]


def _last_indexes(repository: Repository, variant: Variant) -> Iterator[Select[Any]]:
    events, mentions = repository.tables.events, repository.tables.mentions
    for own in subtrees.own(events, variant.place):
        where = repository.sql.leading(own), *subtrees.at_home(events, variant.home)
        yield select(func.max(events.c.commit_index)).where(*where)
    for mentioning in subtrees.mentioning(repository, variant.place, variant.home):
        yield mentioning.with_only_columns(func.max(mentions.c.commit_index))


def draws(repository: Repository, variant: Variant, edges: Edges) -> CompoundSelect[Any]:
    """Sum what the events from `after` to `through` drew from lots, for holds from `since` on.

    A row has its first and last time, the lot, the level (which budget of the hold's lineage paid),
    the hold's path and `also`, and the amount. The paths are null unless `also` named this budget.
    """
    sql, events, holds = repository.sql, repository.tables.events, repository.tables.holds
    e, h, items = events.c, holds.c, sql.items_at(events.c.details, "draws")
    source = events.clause.join(items, true())
    source = source.join(holds.clause, (h.account == e.account) & (h.hold_id == e.hold_id))
    draw, queries = items.c.value, []
    *own, mentioned = _parts(repository, variant, events)
    for part in (*own, mentioned):
        paths = (h.budget, h.also_under) if part is mentioned else (null(), null())
        keys = sql.text_at(draw, "lot"), sql.number_at(draw, "level")
        named = [*keys, *(cast(each, Text) for each in paths), sql.number_at(draw, "amount")]
        each_draw = select(h.admitted_at, *(v.label(f"c{n}") for n, v in enumerate(named))).where(
            *part,
            e.commit_index <= int_value("through"),
            h.admitted_at >= int_value("since"),
            sql.text_at(draw, "resource") == variant.resource,
        )
        at, *group, amount = each_draw.select_from(source).subquery().c
        query = select(*_first_and_last(at), *group, *sql.sums(amount))
        queries.append(query.group_by(_bin_of_time(edges), *group))
    return union_all(*queries)


def changes(repository: Repository, variant: Variant) -> CompoundSelect[Any]:
    """Select the commit index, account and hold id of `most` of the events above `after`."""
    events = repository.tables.events
    every = select(events.c.commit_index, events.c.account, events.c.hold_id)
    parts = _parts(repository, variant, events)
    return union_all(*(every.where(*part) for part in parts)).limit(int_value("most"))


def _parts(repository: Repository, variant: Variant, table: Table) -> list[Conditions]:
    """Like `subtrees.parts`, but only for the rows whose commit index is above `after`."""
    (place, _, home), after = variant, int_value("after")
    later = repository.tables.mentions.c.commit_index > after
    mentions = [each.where(later) for each in subtrees.mentioning(repository, place, home)]
    mentioned = repository.in_query(table.c.commit_index, union_all(*mentions))
    at_home, leading = subtrees.at_home(table, home), repository.sql.leading
    own = subtrees.own(table, place)
    return [
        *([leading(each), table.c.commit_index > after, *at_home] for each in own),
        [mentioned, ~subtrees.is_own(table, place), *at_home],
    ]


def _by_time(repository: Repository, variant: Variant) -> Conditions:
    holds = repository.tables.holds
    is_ours = subtrees.counts_under(repository, holds, variant.place)
    return [time_ranges.indexed(holds), is_ours, *subtrees.at_home(holds, variant.home)]


def _first_and_last(time: Value) -> tuple[Value, Value]:
    return func.min(time), func.max(time)


def _bin_of_time(edges: Edges) -> Value:
    """An expression for the edge at or before a hold's `admitted_at`, as a binary search in SQL.

    It is built as text, since SQLAlchemy takes longer to compile many edges than they take to run.
    """

    def search(within: Sequence[int]) -> str:
        if len(within) == 1:
            return str(within[0])
        middle = len(within) // 2
        before, after = search(within[:middle]), search(within[middle:])
        return f"CASE WHEN admitted_at < {within[middle]} THEN {before} ELSE {after} END"

    return literal_column(search(edges) if edges else "admitted_at", BigInteger)
