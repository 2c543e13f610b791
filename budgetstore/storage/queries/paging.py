"""Fetching one page of holds or events, through the index that best suits the caller's filters.

Building a SQLAlchemy statement costs more than running it. So each statement is built once for its
`Variant`, and takes every value as a parameter.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, false, func, select, text, union_all
from sqlalchemy.sql.expression import SelectBase

from budgetstore.models import BELOW_THE_ROOT, IN_A_TREE, OF_A_GRANT, REFUSED, UNRECONCILED
from budgetstore.storage.queries import request_ids, subtrees, time_ranges
from budgetstore.storage.queries.subtrees import Condition, PathKind
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import (
    int_value,
    number,
    tag_parameters,
    tag_values,
    text_value,
)
from budgetstore.storage.rows.tables import Row, Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.groupings import Selection
from budgetstore.values.instants import BEGINNING, FOREVER

_NEARBY = 20  # how many rows may be read in commit order for each row that a page needs
_SHORT_RANGE = 5_000  # a time range of up to this many rows is quick to sort, even for a small page


class Filter(NamedTuple):
    """A condition that a column equals the query parameter which has the column's name."""

    column: str
    indexed_where: str | None = None  # the WHERE of the column's partial index, if it has one


_TREE, _BUDGET = Filter("root", IN_A_TREE), Filter("budget", BELOW_THE_ROOT)


@dataclass(frozen=True)
class Scope:
    """Which rows a listing wants. `after` is the last page's last commit index, or 0 at first."""

    selection: Selection
    grant_index: int | None
    after: int
    limit: int
    newest_first: bool = False
    request_id: str | None = None

    def filters(self) -> Iterator[Filter]:
        if self.selection.capability_id is not None:
            yield Filter("capability_id", OF_A_GRANT)
        if self.grant_index is not None:
            yield Filter("grant_index")

    def values(self) -> dict[str, object]:
        chosen, place = self.selection, self.selection.place
        return {
            "capability_id": chosen.capability_id,
            "grant_index": self.grant_index,
            "request_id": self.request_id,
            "root": place and place.root,
            "budget": place and place.path,
            "since": chosen.since if chosen.since > BEGINNING else None,
            "until": chosen.until if chosen.until < FOREVER else None,
            **tag_values(chosen.tags),
            "bound": (self.after - 1 if self.after else MAX_AMOUNT)
            if self.newest_first
            else self.after,
            "most": self.limit,
            "nearby": _NEARBY * self.limit,
        }


class Variant(NamedTuple):
    """Everything that decides the SQL text of a page's statements. It is their cache key."""

    table: str
    rows: Callable[[Repository, "Variant"], Select[Any]]  # builds the SELECT, without the filters
    filters: tuple[Filter, ...]
    given: frozenset[str]  # the names of the parameters that are not None
    tag_keys: tuple[str, ...]
    place: PathKind | None
    newest_first: bool

    def tags(self) -> dict[str, ColumnElement[str]]:
        return tag_parameters(self.tag_keys)

    @property
    def has_indexed_range(self) -> bool:
        """Whether the index on time can be used. Open holds have a better index of their own."""
        if self.given.isdisjoint({"since", "until"}):
            return False
        if self.table == "holds":
            return Filter("disposition", UNRECONCILED) not in self.filters
        return Filter("allowed", REFUSED) in self.filters  # no other events are indexed by time

    def during(self, time: ColumnElement[int]) -> Iterator[Condition]:
        if "since" in self.given:
            yield time >= int_value("since")
        if "until" in self.given:
            yield time < int_value("until")


def page(
    tx: Transaction,
    table: str,
    rows: Callable[[Repository, Variant], Select[Any]],
    scope: Scope,
    filters: Sequence[Filter],
    values: Mapping[str, object],
    *,
    narrow: bool,
) -> Sequence[Row]:
    """Fetch a page. With `narrow`, few rows pass the first filter, so its index is the best."""
    values = {name: v for name, v in (scope.values() | {**values}).items() if v is not None}
    chosen = scope.selection
    place = PathKind.of(chosen.place) if chosen.place else None
    variant = Variant(
        table, rows, (*filters,), frozenset(values), (*chosen.tags,), place, scope.newest_first
    )

    def fetch(method: Callable[..., Select[Any]], *arguments: object) -> Sequence[Row]:
        query = tx.repository.query(_built, variant, method, *arguments)
        return tx.connection.execute(query, values).all()

    source, most = getattr(tx.repository.tables, table), max(_NEARBY * scope.limit, _SHORT_RANGE)
    if scope.request_id and request_ids.is_best_index(tx, source, scope.request_id, chosen):
        return fetch(_Queries.of_the_request)
    # Each page has to sort all the rows of a time range, so that index suits only a short range.
    if variant.has_indexed_range and time_ranges.is_best_index(tx, source, chosen, most):
        return fetch(_Queries.in_range)
    if place is None or narrow:
        return fetch(_Queries.filtered)
    by_filter = False
    if any(each.indexed_where for each in filters):
        # A large budget may have few refusals or alerts, which their own index finds sooner.
        if len(near := fetch(_Queries.filtered_nearby)) == scope.limit:
            return near
        lengths = tx.repository.query(_built, variant, _Queries.filter_against_place)
        asked: dict[str, Any] = {each.column: values[each.column] for each in filters}
        by_filter = time_ranges.is_shortest(tx, lengths, chosen, **asked)
    found = [*fetch(_Queries.own, by_filter)] if place.is_root or place.is_indexed else []
    # No index gives descendants' rows in commit order, and sorting them all for each page would be
    # quadratic. So if they are many, first see whether the tree's next rows fill the page.
    parts = [*enumerate(fetch(_Queries.counts)[0])]
    for part, count in parts[-1:] if by_filter else parts:  # the last part is the mentions
        near = fetch(_Queries.among, part, True) if count == values["nearby"] else ()
        if count:
            found += near if len(near) == scope.limit else fetch(_Queries.among, part, False)
    return sorted(found, key=itemgetter(0), reverse=scope.newest_first)[: scope.limit]


def _built(
    repository: Repository, variant: Variant, method: Callable[..., Select[Any]], *arguments: object
) -> Select[Any]:
    return method(_Queries(repository, variant), *arguments)


class _Scattered(NamedTuple):
    """Rows that count under a budget but that no index gives in commit order."""

    indexes: Select[Any]  # selects exactly these rows' commit indexes, unordered
    in_order: Select[Any]  # selects a superset of those commit indexes, but in order
    meets: Condition  # keeps only the wanted rows of that superset


class _Queries:
    def __init__(self, repository: Repository, variant: Variant) -> None:
        self._repository, self._variant, self._place = repository, variant, variant.place
        self._table: Table = getattr(repository.tables, variant.table)

    def filtered(self) -> Select[Any]:
        return self._under_the_place(self._page(self._variant.filters))

    def filtered_nearby(self) -> Select[Any]:
        index = self._table.c.commit_index
        nearby = self._filtered_in_order(select(index), self._first_indexed())
        listed = self._repository.in_query(index, nearby.limit(int_value("nearby")).correlate(None))
        return self._under_the_place(self._page(self._unindexed()).where(listed))

    def filter_against_place(self) -> Select[Any]:
        [(name, indexed_where)], table = self._first_indexed(), self._table
        column, value = table.c[name], bindparam(name, type_=table.c[name].type)
        passing = select(column).where(column.between(value, value), text(indexed_where or ""))
        scopes = time_ranges.scopes(self._repository, table, self._place, False)
        return time_ranges.counts([[passing.order_by(column)], *scopes])

    def _first_indexed(self) -> list[Filter]:
        return [each for each in self._variant.filters if each.indexed_where][:1]

    def in_range(self) -> Select[Any]:
        table, index = self._table, self._table.c.commit_index
        during = self._variant.during(time_ranges.time_of(table))
        indexes = select(index).where(time_ranges.indexed(table), *during).correlate(None)
        return self._listed(indexes)

    def of_the_request(self) -> Select[Any]:
        return self._listed(union_all(*request_ids.searches(self._repository, self._table)))

    def _listed(self, indexes: SelectBase) -> Select[Any]:
        listed = self._repository.in_query(self._table.c.commit_index, indexes)
        return self._under_the_place(self._page(self._unindexed()).where(listed))

    def _under_the_place(self, query: Select[Any]) -> Select[Any]:
        if self._place is None:
            return query
        return query.where(subtrees.counts_under(self._repository, self._table, self._place))

    def own(self, by_filter: bool) -> Select[Any]:
        """Through the filter's index this finds descendants' rows too, as a root's index does."""
        assert self._place is not None
        if by_filter:
            is_own = subtrees.is_own(self._table, self._place)
            return self._page(self._variant.filters).where(is_own)
        return self._page([_TREE if self._place.is_root else _BUDGET, *self._unindexed()])

    def counts(self) -> Select[Any]:
        firsts = (each.indexes.limit(int_value("nearby")).subquery() for each in self._scattered())
        return select(*(select(func.count()).select_from(f).scalar_subquery() for f in firsts))

    def among(self, part: int, nearby: bool) -> Select[Any]:
        indexes, in_order, meets = [*self._scattered()][part]
        chosen = in_order.limit(int_value("nearby")) if nearby else indexes
        listed = self._repository.in_query(self._table.c.commit_index, chosen.correlate(None))
        return self._page(self._unindexed()).where(listed, meets)

    def _scattered(self) -> Iterator[_Scattered]:
        table, place, c = self._table, self._place, self._table.c
        assert place is not None
        is_own = subtrees.is_own(table, place)
        for below in subtrees.own(table, place)[1:]:
            indexes = select(c.commit_index).where(
                below, self._past_cursor(c.commit_index + number(0))
            )
            yield _Scattered(
                # ORDER BY prevents a bitmap scan, which cannot stop at a LIMIT.
                indexes.order_by(c.budget),
                self._filtered_in_order(select(c.commit_index), [_TREE]),
                is_own & (c.budget + "" != text_value("budget")),
            )
        beyond = self._past_cursor(self._repository.tables.mentions.c.commit_index)
        stretches = (each.where(beyond) for each in subtrees.mentioning(self._repository, place))
        indexes = select(union_all(*stretches).subquery())
        yield _Scattered(indexes, self._ordered(indexes, indexes.selected_columns[0]), ~is_own)

    def _unindexed(self) -> list[Filter]:
        return [Filter(each.column) for each in self._variant.filters]

    def _past_cursor(self, index: ColumnElement[int]) -> Condition:
        bound = int_value("bound")
        return index <= bound if self._variant.newest_first else index > bound

    def _ordered(self, query: Select[Any], column: ColumnElement[Any]) -> Select[Any]:
        return query.order_by(column.desc() if self._variant.newest_first else column)

    def _page(self, filters: Sequence[Filter]) -> Select[Any]:
        rows = self._variant.rows(self._repository, self._variant)
        if "request_id" in self._variant.given:
            rows = rows.where(request_ids.is_of_the_request(self._repository, self._table))
        return self._filtered_in_order(rows, filters).limit(int_value("most"))

    def _filtered_in_order(self, query: Select[Any], filters: Sequence[Filter]) -> Select[Any]:
        """Filter and order a query so that the planner must use the first indexed filter."""
        c, has_index = self._table.c, False
        for name, indexed_where in filters:
            column, value = c[name], bindparam(name, type_=c[name].type)
            if indexed_where and not has_index:
                # Unlike `=`, IN keeps the column in the ORDER BY, which only this index serves.
                leading = self._repository.sql.leading(column.in_([value, value]))
                query = query.where(leading, text(indexed_where))
                query, has_index = self._ordered(query, column), True
            else:
                # COALESCE keeps the planner from using an index on this column.
                query = query.where(func.coalesce(column == value, false()))
        return self._ordered(query.where(self._past_cursor(c.commit_index)), c.commit_index)
