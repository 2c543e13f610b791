"""Pages of holds or events, each found through an index that follows its own scope."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, false, func, select, text

from budgetstore.models import BELOW_THE_ROOT
from budgetstore.storage import subtrees
from budgetstore.storage.subtrees import Condition
from budgetstore.storage.tables import Record, Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values.groupings import Selection
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import Place

_NEARBY = 20  # rows to look through, for each that a page wants


class Filter(NamedTuple):
    column: ColumnElement[Any]
    value: object
    indexed_where: str | None  # the condition of an index on the column and the commit index


@dataclass(frozen=True)
class Scope:
    """What listings of holds and of events have in common. An `after` of 0 is the first page."""

    selection: Selection
    grant_index: int | None
    after: int
    limit: int
    newest_first: bool = False

    def filters(self, table: Table) -> Iterator[Filter]:
        if (capability_id := self.selection.capability_id) is not None:
            yield Filter(table.c.capability_id, capability_id, "capability_id IS NOT NULL")
        if self.grant_index is not None:
            yield Filter(table.c.grant_index, self.grant_index, None)

    def beyond(self, index: ColumnElement[int]) -> Condition:
        return index < self.after if self.newest_first and self.after else index > self.after

    def ordered(self, query: Select[Any], *columns: ColumnElement[Any]) -> Select[Any]:
        return query.order_by(*(each.desc() if self.newest_first else each for each in columns))

    def page(self, table: Table, filters: Iterable[Filter]) -> Select[Any]:
        """The first filter that has an index leads, whatever the statistics say."""
        query, led = table.select().where(self.beyond(table.c.commit_index)), False
        for column, value, indexed_where in filters:
            if indexed_where and not led:
                # Unlike `=`, this keeps the column in the ordering, which no other index gives.
                query = query.where(column.in_([value, value]), text(indexed_where))
                query, led = self.ordered(query, column), True
            else:
                query = query.where(func.coalesce(column == value, false()))  # hidden from indexes
        return self.ordered(query, table.c.commit_index).limit(self.limit)


def during(time: ColumnElement[int], selection: Selection) -> Iterator[Condition]:
    if selection.since > BEGINNING:
        yield time >= selection.since
    if selection.until < FOREVER:
        yield time < selection.until


def unindexed(filters: Iterable[Filter]) -> list[Filter]:
    return [each._replace(indexed_where=None) for each in filters]


@dataclass(frozen=True)
class Pager:
    tx: Transaction
    table: Table
    scope: Scope
    filters: Sequence[Filter]
    conditions: Sequence[Condition]
    parameters: Mapping[str, str] | None = None  # those that the conditions take

    def records(self, *, narrow: bool) -> list[Record]:
        """`narrow` says that few rows pass the first filter, so that it leads even a budget."""
        place, table = self.scope.selection.place, self.table
        if place is None:
            return self._fetch(self.scope.page(table, self.filters))
        if narrow:
            mentions_it = subtrees.first_mention(self.tx, table, place).exists()
            counts = subtrees.is_own(table, place) | mentions_it
            return self._fetch(self.scope.page(table, self.filters).where(counts))
        found = [*self._own(place), *self._mentioning(place)]
        found.sort(key=lambda record: record["commit_index"], reverse=self.scope.newest_first)
        return found[: self.scope.limit]

    def _fetch(self, query: Select[Any]) -> list[Record]:
        found = self.tx.connection.execute(query.where(*self.conditions), self.parameters)
        return [*map(self.table.record, found.all())]

    def _led_by(self, *leading: Filter) -> Select[Any]:
        return self.scope.page(self.table, [*leading, *unindexed(self.filters)])

    def _own(self, place: Place) -> Iterator[Record]:
        c = self.table.c
        tree = Filter(c.root, place.root, "root IS NOT NULL")
        if not place.ancestors:
            yield from self._fetch(self._led_by(tree))
        elif own := subtrees.own(self.table, place):
            yield from self._fetch(self._led_by(Filter(c.budget, place.path, BELOW_THE_ROOT)))
            for below in own[1:]:
                in_tree = self.scope.page(self.table, [tree]).with_only_columns(c.commit_index)
                is_below = subtrees.is_own(self.table, place) & (c.budget + "" != place.path)
                indexes = select(c.commit_index).where(below, self.scope.beyond(c.commit_index + 0))
                # Any order that the index gives rules out a bitmap, which cannot stop early.
                yield from self._among(indexes.order_by(c.budget), in_tree, is_below)

    def _mentioning(self, place: Place) -> list[Record]:
        index = self.tx.repository.tables.mentions.c.commit_index
        if not subtrees.may_be_mentioned(self.tx, place):
            return []
        first, *others = (
            q.where(self.scope.beyond(index)) for q in subtrees.mentioning(self.tx, place)
        )
        indexes = select(first.union_all(*others).subquery())
        in_order = self.scope.ordered(indexes, *indexes.selected_columns)
        return self._among(indexes, in_order, ~subtrees.is_own(self.table, place))

    def _among(self, indexes: Select[Any], in_order: Select[Any], meets: Condition) -> list[Record]:
        """A page of the rows that have these commit indexes, which come in no order.

        To sort very many for each page would make paging through them quadratic. But where they
        are so many, the first few of `in_order`, which includes them all, usually fill the page.
        """

        def page(of: Select[Any]) -> list[Record]:
            listed = self.tx.repository.in_query(self.table.c.commit_index, of.correlate(None))
            return self._fetch(self._led_by().where(listed, meets))

        nearby = _NEARBY * self.scope.limit
        counting = select(func.count()).select_from(indexes.limit(nearby).subquery())
        count = self.tx.connection.scalar(counting)
        if count == nearby and len(found := page(in_order.limit(nearby))) == self.scope.limit:
            return found
        return page(indexes) if count else []
