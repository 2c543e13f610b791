"""The SQL that adds up calls for a spending report. Time zones are worked out in Python."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    case,
    cast,
    false,
    func,
    select,
    text,
    true,
)

from budgetstore.errors import InvalidInputError
from budgetstore.models import REFUSED
from budgetstore.rules.core import timeline
from budgetstore.rules.core.periods import MINUTE, Calendar
from budgetstore.rules.core.state import COST, Hold, Slot
from budgetstore.storage.dialect_sql import Value, join_sums
from budgetstore.storage.queries import subtrees, time_ranges
from budgetstore.storage.queries.changes import Unseen
from budgetstore.storage.rows.statements import number
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values import groupings
from budgetstore.values.groupings import BUDGET, GRANT, PERIODS, TAG, Grouping, Selection
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import Place
from budgetstore.vocabulary import Disposition, EventKind

# Up to this many resources get a SUM column each, which is far quicker than expanding JSON to rows.
MOST_COLUMNS = 12
_FEW = 500  # so few calls are grouped by the minute, which saves working out the periods first
_KEPT = (Disposition.RECONCILED.value, Disposition.OPEN.value)


class Sum(NamedTuple):
    """One part of a figure in a report's row. The parts with the same key are added up later.

    `group` has a value for each grouping other than a period. If the report has periods, `group`
    ends with an instant that falls in the same periods as the calls do.
    """

    group: tuple[Any, ...]
    figure: str  # calls, refusals, amounts, unaccounted or owed
    resource: str
    amount: int


def too_large(most: int, what: str) -> InvalidInputError:
    return InvalidInputError(
        "by", f"gives over {most:,} {what}; group by less, or ask for a shorter range at a time"
    )


def made_at(tx: Transaction, place: Place) -> int | None:
    """Find the time of a budget's first event, which `prune` never removes. None if it has none."""
    table = tx.repository.tables.events
    c = table.c
    firsts = (
        select(c.commit_index, c.recorded_at).where(part, subtrees.within(c.budget, place))
        for part in subtrees.parts(tx.repository, table, place)
    )
    found = (tx.connection.execute(q.order_by(c.commit_index + 0).limit(1)) for q in firsts)
    return min((at for rows in found for _, at in rows), default=None)


class ReportSums:
    """`only` keeps just the rows of those budgets, and `among` the newest calls and refusals."""

    def __init__(
        self,
        tx: Transaction,
        selection: Selection,
        grouping: Grouping,
        only: Sequence[Place] = (),
        among: Unseen | None = None,
    ) -> None:
        self._tx, self._selection, self._grouping = tx, selection, grouping
        self._only, self._among = [place.path for place in only], among
        self._lone = only[0] if len(only) == 1 else None  # its index may be better than any other
        self._tables, self._sql = tx.repository.tables, tx.repository.sql
        self._scoped = any((selection.place, selection.capability_id, self._lone, among))
        self._ranged = selection.since > BEGINNING or selection.until < FOREVER
        is_few = among is not None and among.about <= _FEW
        self._runs = self._period_runs() if grouping.periods and not is_few else []

    def sums(self) -> Iterator[Sum]:
        holds, events = self._tables.holds, self._tables.events
        by_time = self._uses_time_index(holds)
        resources = self._resources(by_time)
        if not (self._scoped or self._ranged):
            self._sql.allow_scans(self._tx)
        # A grant's hold that was released in parts still used an invocation, so it is a call.
        made = holds.c.disposition.in_(_KEPT) | (holds.c.slot == Slot.CONSUMED.value)
        for calls in self._grouped(holds, by_time):
            yield from self._call_sums(calls.where(made), resources)
        c, by_time = events.c, self._uses_time_index(events)
        # COALESCE keeps the planner off the index of all refusals when the budget's is better.
        by_scope = self._scoped and not by_time
        refused = ~func.coalesce(c.allowed, true()) if by_scope else text(REFUSED)
        for grouped in self._grouped(events, by_time):
            refusals = grouped.where(refused, c.kind != EventKind.GROW.value)
            for group, (count,) in self._totals(refusals, [], lambda: [func.count()]):
                yield Sum(group, "refusals", "", count)

    def of_hold(self, hold: Hold) -> Iterator[Sum]:
        """What `sums` adds up for one hold. This repeats the SQL, so change the two together."""
        chosen, depth, grant = self._selection, self._grouping.depth, hold.grant
        places = hold.places if chosen.also else hold.places[:1]
        place = next((p for p in places if chosen.place in (None, *p.lineage)), None)
        budget = place and place.lineage[:depth][-1]
        if not (
            (hold.disposition in _KEPT or hold.slot is Slot.CONSUMED)
            and chosen.since <= hold.admitted_at < chosen.until
            and chosen.tags.items() <= hold.tags.items()
            and chosen.capability_id in (None, grant and grant.capability_id)
            and (place or not chosen.place)
            and (not self._only or (budget and budget.path in self._only))
        ):
            return
        values = {BUDGET: budget and budget.path, GRANT: grant and grant.account}
        values |= {TAG + key: value for key, value in hold.tags.items()}
        names = (name for name in self._grouping.by if name not in PERIODS)
        group = (*map(values.get, names), *([hold.admitted_at] if self._grouping.periods else []))
        yield Sum(group, "calls", "", 1)
        figures = {"amounts": hold.realized, "unaccounted": hold.unaccounted, "owed": hold.owed}
        for figure, amounts in figures.items():
            yield from (Sum(group, figure, *each) for each in amounts.items())

    def _uses_time_index(self, table: Table) -> bool:
        """Whether the time range has fewer rows than the chosen budget or capability has."""
        if self._among or not (self._ranged and self._scoped):
            return self._ranged and not self._among
        narrowest = replace(self._selection, place=self._lone or self._selection.place)
        return time_ranges.is_best_index(self._tx, table, narrowest)

    def _during(self, table: Table) -> Iterator[ColumnElement[bool]]:
        chosen, time = self._selection, time_ranges.time_of(table)
        if chosen.since > BEGINNING:
            yield time >= chosen.since
        if chosen.until < FOREVER:
            yield time < chosen.until

    def _call_sums(self, calls: Select[Any], resources: Sequence[str] | None) -> Iterator[Sum]:
        c, sql = self._tables.holds.c, self._sql
        named = resources or []

        def figures(unaccounted: Value, *amounts: Value) -> list[Value]:
            return [func.count(), func.count(unaccounted), *self._sums(*amounts)]

        columns = [c.unaccounted, *(sql.number_at(c.realized, name) for name in named)]
        any_unaccounted = False
        for group, (count, unaccounted, *pieces) in self._totals(calls, columns, figures):
            any_unaccounted |= unaccounted > 0
            yield Sum(group, "calls", "", count)
            for name, amount in zip(named, join_sums(pieces, len(named)), strict=True):
                if amount:
                    yield Sum(group, "amounts", name, amount)
        if resources is None:
            yield from self._sums_by_json_key(calls, {"amounts": c.realized})
        if any_unaccounted:
            yield from self._sums_by_json_key(calls, {"unaccounted": c.unaccounted, "owed": c.owed})

    def _sums_by_json_key(self, calls: Select[Any], figures: Mapping[str, Value]) -> Iterator[Sum]:
        """Sum JSON columns by resource. The first column must have every key of the others."""
        sql, (document, *others) = self._sql, figures.values()
        each = sql.members(document)
        members = calls.select_from(self._tables.holds.clause.join(each, true()))
        members = members.where(document.is_not(None)).add_columns(each.c.key)
        amounts: list[Value] = [cast(each.c.value, BigInteger)]
        amounts += [sql.number_at(other, each.c.key) for other in others]
        bound = groupings.MAX_FIGURES, "figures"
        for group, pieces in self._totals(members, amounts, self._sums, bound):
            for figure, amount in zip(figures, join_sums(pieces, len(figures)), strict=True):
                if amount:
                    yield Sum(group[:-1], figure, group[-1], amount)

    def _sums(self, *amounts: Value) -> list[Value]:
        return [piece for amount in amounts for piece in self._sql.sums(amount)]

    def _totals(
        self,
        grouped: Select[Any],
        columns: Sequence[Value],
        figures: Callable[..., list[Value]],
        bound: tuple[int, str] | None = None,
    ) -> Iterator[tuple[tuple[Any, ...], Sequence[Any]]]:
        """Group the rows of `grouped`, and yield each group with `figures(*columns)`."""
        most, what = bound or (groupings.MAX_ROWS, "rows")
        size = len(grouped.selected_columns)
        labelled = (
            each.label(f"c{n}") for n, each in enumerate([*grouped.selected_columns, *columns])
        )
        inner = grouped.with_only_columns(*labelled, number(1))
        *values, _ = (source := inner.subquery()).c
        query = select(*values[:size], *figures(*values[size:])).select_from(source)
        # The result is not streamed, since PostgreSQL never runs a cursor's query in parallel.
        found = self._tx.connection.execute(query.group_by(*values[:size]).limit(most + 1)).all()
        if len(found) > most:
            raise too_large(most, what)
        return ((row[:size], row[size:]) for row in found)

    def _grouped(self, table: Table, by_time: bool) -> Iterator[Select[Any]]:
        """Yield queries that together select each chosen row once, as its group's values."""
        chosen, c = self._selection, table.c
        where: list[Any] = [*self._sql.has_tags(c.tags, chosen.tags), *self._during(table)]
        if chosen.place and not chosen.also:
            where.append(func.coalesce(subtrees.within(c.budget, chosen.place), false()))
        if by_time:
            where.append(time_ranges.indexed(table))
        if chosen.capability_id is not None:
            theirs = c.capability_id == chosen.capability_id
            # COALESCE keeps the planner from preferring the capability's index to a better one.
            where.append(func.coalesce(theirs, false()) if by_time or self._among else theirs)
        for part, path in self._parts(table, by_time):
            group = select(*self._group(table, path)).select_from(table.clause)
            if self._only:
                group = group.where((self._cut(path) + "").in_(self._only))
            yield group.where(part, *where)

    def _parts(self, table: Table, by_time: bool) -> list[tuple[ColumnElement[bool], Value]]:
        """Conditions that each find some of the rows, with the budget that those are listed by."""
        place, repository = self._selection.place, self._tx.repository
        path: Value = table.c.budget
        inside: ColumnElement[bool] = true()
        if place is not None:
            named = subtrees.first_mention(repository, table, place).scalar_subquery()
            if not (by_time or self._among or self._lone):
                *own, mentioned = subtrees.parts(repository, table, place)
                return [*((each, path) for each in own), (mentioned, named)]
            inside = subtrees.counts_under(repository, table, place)
            path = case((subtrees.is_own(table, place), path), else_=named)
        if self._among:
            return [(each & inside, path) for each in self._among.parts(repository, table)]
        if self._lone and not by_time:
            return [(each, path) for each in subtrees.parts(repository, table, self._lone)]
        return [(inside, path)]

    def _cut(self, path: Value) -> Value:
        depth = self._grouping.depth
        return path if depth is None else self._sql.first_names(path, depth)

    def _group(self, table: Table, path: Value) -> Iterator[Value]:
        c, time = table.c, time_ranges.time_of(table)
        for name in self._grouping.by:
            if name == BUDGET:
                yield self._cut(path)
            elif name == GRANT:
                yield case((c.capability_id.is_not(None), c.account))
            elif name not in PERIODS:
                yield self._sql.text_at(c.tags, name.removeprefix(TAG))
        if self._grouping.periods:
            # A call outside `_runs` is grouped by its minute, as no period starts mid-minute.
            by_minute = _floor(time, BEGINNING, MINUTE)
            arms = [
                (time.between(number(start), number(end - 1)), _floor(time, start, length))
                for start, end, length in self._runs
            ]
            yield case(*arms, else_=by_minute) if arms else by_minute

    def _period_runs(self) -> list[timeline.Run]:
        """List runs of equal-length periods, from the journal's first event to its last."""
        periods, chosen, c = self._grouping.periods, self._selection, self._tables.events.c
        finest = "hour" if "hour" in periods else periods[0] if len(periods) == 1 else "day"
        ends = (
            select(c.recorded_at).order_by(order).limit(1).scalar_subquery()
            for order in (c.commit_index, c.commit_index.desc())
        )
        times = [at for at in self._tx.connection.execute(select(*ends)).one() if at is not None]
        if not times:
            return []
        first, last = max(min(times), chosen.since), min(max(times), chosen.until - 1)
        return timeline.runs(Calendar(finest, self._grouping.tz), first, last)

    def _resources(self, by_time: bool) -> list[str] | None:
        """List the resources that the calls may have used, or None to find them call by call.

        Every resource that a call is charged has a counter on the call's budget and on its root.
        """
        place, t, tx = self._lone or self._selection.place, self._tables, self._tx
        if self._among:
            return None
        if self._selection.capability_id is not None:
            return [COST]
        c, budgets = t.counters.c, t.budgets.c
        counters = select(c.resource)
        if place is not None:
            counters = counters.where(c.account == place.account, c.budget_id == place.id)
            search = [counters.order_by(c.resource)]
        else:
            roots = select(budgets.budget_id).where(budgets.parent_id.is_(None))
            in_order = roots.order_by(budgets.parent_id, budgets.name)
            of_some = tx.repository.in_query(c.budget_id, in_order.limit(time_ranges.ENOUGH))
            search = [in_order, counters.where(of_some).order_by(c.budget_id)]
            counters = counters.where(tx.repository.in_query(c.budget_id, roots))
        if by_time and time_ranges.is_shorter(tx, t.holds, self._selection, search):
            return None
        names = {*tx.connection.scalars(counters.distinct().limit(MOST_COLUMNS + 1))}
        if place is None:
            names.add(COST)  # grants spend `cost`, but have no counters
        return [*names] if len(names) <= MOST_COLUMNS else None


def _floor(time: Value, start: int, length: int) -> Value:
    return time - (time - number(start)) % number(length)
