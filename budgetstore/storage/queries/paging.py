"""Pages of holds or events, each found through an index that follows its own scope.

To build a statement costs more than to run it. So each is built once for its `Shape`, and takes
every value as a parameter.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, false, func, select, text, union_all

from budgetstore.models import BELOW_THE_ROOT, REFUSED, UNRECONCILED
from budgetstore.storage.queries import subtrees, time_ranges
from budgetstore.storage.queries.dialect_sql import spelling
from budgetstore.storage.queries.subtrees import AnyPlace, Condition
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, number, text_value
from budgetstore.storage.rows.tables import Row, Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.checks import MAX_AMOUNT
from budgetstore.values.groupings import Selection
from budgetstore.values.instants import BEGINNING, FOREVER

_NEARBY = 20  # rows to look through, for each that a page wants
_SHORT_RANGE = 5_000  # rows that are quick to sort even for a small page


class Filter(NamedTuple):
    """A column that must equal the parameter of its name."""

    column: str
    indexed_where: str | None = None  # the condition of an index on it and the commit index


_TREE, _BUDGET = Filter("root", "root IS NOT NULL"), Filter("budget", BELOW_THE_ROOT)


@dataclass(frozen=True)
class Scope:
    """What listings of holds and of events have in common. An `after` of 0 is the first page."""

    selection: Selection
    grant_index: int | None
    after: int
    limit: int
    newest_first: bool = False

    def filters(self) -> Iterator[Filter]:
        if self.selection.capability_id is not None:
            yield Filter("capability_id", "capability_id IS NOT NULL")
        if self.grant_index is not None:
            yield Filter("grant_index")

    def values(self) -> dict[str, object]:
        chosen, place = self.selection, self.selection.place
        return {
            "capability_id": chosen.capability_id,
            "grant_index": self.grant_index,
            "root": place and place.root,
            "budget": place and place.path,
            "since": chosen.since if chosen.since > BEGINNING else None,
            "until": chosen.until if chosen.until < FOREVER else None,
            **{f"tag_{at}": value for at, value in enumerate(chosen.tags.values())},
            "bound": (self.after - 1 if self.after else MAX_AMOUNT)
            if self.newest_first
            else self.after,
            "most": self.limit,
            "nearby": _NEARBY * self.limit,
        }


class Shape(NamedTuple):
    """All that a page's statements depend on."""

    table: str
    rows: Callable[[Repository, "Shape"], Select[Any]]  # the columns, and any other conditions
    filters: tuple[Filter, ...]
    given: frozenset[str]  # the parameters that are not None
    tag_keys: tuple[str, ...]
    place: AnyPlace | None
    newest_first: bool

    def tags(self) -> dict[str, ColumnElement[str]]:
        return {key: text_value(f"tag_{at}") for at, key in enumerate(self.tag_keys)}

    @property
    def has_indexed_range(self) -> bool:
        """Of events, only refusals are indexed by time. The few open holds have a better index."""
        if self.given.isdisjoint({"since", "until"}):
            return False
        if self.table == "holds":
            return Filter("disposition", UNRECONCILED) not in self.filters
        return Filter("allowed", REFUSED) in self.filters

    def during(self, time: ColumnElement[int]) -> Iterator[Condition]:
        if "since" in self.given:
            yield time >= int_value("since")
        if "until" in self.given:
            yield time < int_value("until")


def page(
    tx: Transaction,
    table: str,
    rows: Callable[[Repository, Shape], Select[Any]],
    scope: Scope,
    filters: Sequence[Filter],
    values: Mapping[str, object],
    *,
    narrow: bool,
) -> Sequence[Row]:
    """`narrow` says that few rows pass the first filter, so that it leads even a budget."""
    values = {name: v for name, v in (scope.values() | {**values}).items() if v is not None}
    chosen = scope.selection
    place = AnyPlace.like(chosen.place) if chosen.place else None
    shape = Shape(
        table, rows, (*filters,), frozenset(values), (*chosen.tags,), place, scope.newest_first
    )

    def fetch(method: Callable[..., Select[Any]], *arguments: object) -> Sequence[Row]:
        query = tx.repository.query(_built, shape, method, *arguments)
        return tx.connection.execute(query, values).all()

    # A range of time has to be sorted for each page, so only a short one may lead.
    source, most = getattr(tx.repository.tables, table), max(_NEARBY * scope.limit, _SHORT_RANGE)
    if shape.has_indexed_range and time_ranges.leads(tx, source, chosen, most):
        return fetch(_Queries.in_range)
    if place is None or narrow:
        return fetch(_Queries.filtered)
    found = [*fetch(_Queries.own)] if place.is_root or place.is_indexed else []
    # To sort very many scattered rows for each page would make paging through them quadratic.
    # But where they are so many, the next few in order usually fill the page.
    for part, count in enumerate(fetch(_Queries.counts)[0]):
        near = fetch(_Queries.among, part, True) if count == values["nearby"] else ()
        if count:
            found += near if len(near) == scope.limit else fetch(_Queries.among, part, False)
    return sorted(found, key=itemgetter(0), reverse=scope.newest_first)[: scope.limit]


def _built(
    repository: Repository, shape: Shape, method: Callable[..., Select[Any]], *arguments: object
) -> Select[Any]:
    return method(_Queries(repository, shape), *arguments)


class _Scattered(NamedTuple):
    """Rows of a subtree that no index gives in order."""

    indexes: Select[Any]  # their commit indexes
    in_order: Select[Any]  # those and others
    meets: Condition


class _Queries:
    def __init__(self, repository: Repository, shape: Shape) -> None:
        self._repository, self._shape, self._place = repository, shape, shape.place
        self._table: Table = getattr(repository.tables, shape.table)

    def filtered(self) -> Select[Any]:
        return self._under_the_place(self._page(self._shape.filters))

    def in_range(self) -> Select[Any]:
        table, index = self._table, self._table.c.commit_index
        during = self._shape.during(time_ranges.time_of(table))
        indexes = select(index).where(time_ranges.indexed(table), *during).correlate(None)
        listed = self._repository.in_query(index, indexes)
        return self._under_the_place(self._page(self._unindexed()).where(listed))

    def _under_the_place(self, query: Select[Any]) -> Select[Any]:
        if self._place is None:
            return query
        return query.where(subtrees.counts_under(self._repository, self._table, self._place))

    def own(self) -> Select[Any]:
        assert self._place is not None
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
            indexes = select(c.commit_index).where(below, self._beyond(c.commit_index + number(0)))
            yield _Scattered(
                # Any order that the index gives rules out a bitmap, which cannot stop early.
                indexes.order_by(c.budget),
                self._led(select(c.commit_index), [_TREE]),
                is_own & (c.budget + "" != text_value("budget")),
            )
        beyond = self._beyond(self._repository.tables.mentions.c.commit_index)
        stretches = (each.where(beyond) for each in subtrees.mentioning(self._repository, place))
        indexes = select(union_all(*stretches).subquery())
        yield _Scattered(indexes, self._ordered(indexes, indexes.selected_columns[0]), ~is_own)

    def _unindexed(self) -> list[Filter]:
        return [Filter(each.column) for each in self._shape.filters]

    def _beyond(self, index: ColumnElement[int]) -> Condition:
        bound = int_value("bound")
        return index <= bound if self._shape.newest_first else index > bound

    def _ordered(self, query: Select[Any], column: ColumnElement[Any]) -> Select[Any]:
        return query.order_by(column.desc() if self._shape.newest_first else column)

    def _page(self, filters: Sequence[Filter]) -> Select[Any]:
        rows = self._shape.rows(self._repository, self._shape)
        return self._led(rows, filters).limit(int_value("most"))

    def _led(self, query: Select[Any], filters: Sequence[Filter]) -> Select[Any]:
        """The first filter that has an index leads, whatever the statistics say."""
        c, led = self._table.c, False
        for name, indexed_where in filters:
            column, value = c[name], bindparam(name, type_=c[name].type)
            if indexed_where and not led:
                # Unlike `=`, this keeps the column in the ordering, which no other index gives.
                leading = spelling(self._repository).leading(column.in_([value, value]))
                query = query.where(leading, text(indexed_where))
                query, led = self._ordered(query, column), True
            else:
                query = query.where(func.coalesce(column == value, false()))  # hidden from indexes
        return self._ordered(query.where(self._beyond(c.commit_index)), c.commit_index)
