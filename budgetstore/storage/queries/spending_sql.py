"""The SQL that adds up calls for a spending report. Time zones are worked out in Python.

Building this SQL takes far longer than running it for one customer. So it depends only on a `Shape`
and is cached, and paths, times and tags' values are parameters.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    Text,
    bindparam,
    case,
    cast,
    false,
    func,
    or_,
    select,
    text,
    true,
)

from budgetstore.models import REFUSED
from budgetstore.rules.core.periods import MINUTE
from budgetstore.rules.core.state import Slot
from budgetstore.rules.core.timeline import Run
from budgetstore.storage.dialect_sql import Value
from budgetstore.storage.queries import changes, subtrees, time_ranges
from budgetstore.storage.queries.subtrees import PathColumn, PathKind
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, number, tag_parameters, text_value
from budgetstore.storage.rows.tables import Table
from budgetstore.values.groupings import BUDGET, GRANT, PERIODS, TAG, Grouping
from budgetstore.values.instants import BEGINNING
from budgetstore.vocabulary import Disposition, EventKind

KEPT = (Disposition.RECONCILED.value, Disposition.OPEN.value)

Condition = ColumnElement[bool]
Queries = list[Select[Any]]  # each selects a group's values and then figures, for some of the rows


class Shape(NamedTuple):
    """What a report asks for. The comments name the parameters that each field calls for."""

    grouping: Grouping
    runs: tuple[Run, ...]
    place: PathKind | None  # budget
    also: bool
    of_a_capability: bool  # capability_id
    tag_keys: tuple[str, ...]  # those of `tag_values`
    has_since: bool  # since
    has_until: bool  # until
    of_some_budgets: bool  # only, a list of paths
    lone: PathKind | None  # lone, if there is just one of those; its index may be the best
    unseen: changes.UnseenKind | None  # those of `Unseen.parameters`
    by_time: bool = False  # whether to find the rows by the index on time

    @property
    def is_scoped(self) -> bool:
        return any((self.place, self.of_a_capability, self.lone, self.unseen))

    @property
    def is_ranged(self) -> bool:
        return self.has_since or self.has_until


def call_sums(repository: Repository, shape: Shape, resources: Sequence[str]) -> Queries:
    """Count the calls, and those with an unaccounted amount, and sum each of these resources."""
    c, sql = repository.tables.holds.c, repository.sql

    def figures(unaccounted: Value, *amounts: Value) -> list[Value]:
        return [func.count(), func.count(unaccounted), *sql.sums(*amounts)]

    columns = [c.unaccounted, *(sql.number_at(c.realized, name) for name in resources)]
    return [_totals(calls, columns, figures) for calls in _calls(repository, shape)]


def sums_by_resource(repository: Repository, shape: Shape, columns: Sequence[str]) -> Queries:
    """Sum JSON columns, with the resource last in each group. The first must have every key."""
    holds, sql = repository.tables.holds, repository.sql
    document, *others = (holds.c[name] for name in columns)
    each = sql.members(document)
    amounts = [cast(each.c.value, BigInteger), *(sql.number_at(o, each.c.key) for o in others)]

    def members(calls: Select[Any]) -> Select[Any]:
        joined = calls.select_from(holds.clause.join(each, true()))
        return joined.where(document.is_not(None)).add_columns(each.c.key)

    return [_totals(members(calls), amounts, sql.sums) for calls in _calls(repository, shape)]


def refusal_counts(repository: Repository, shape: Shape) -> Queries:
    events = repository.tables.events
    # COALESCE keeps the planner off the index of all refusals when the budget's is better.
    by_scope = shape.is_scoped and not shape.by_time
    refused = ~func.coalesce(events.c.allowed, true()) if by_scope else text(REFUSED)
    of_a_call = events.c.kind != EventKind.GROW.value
    return [
        _totals(rows.where(refused, of_a_call), [], lambda: [func.count()])
        for rows in _grouped(repository, events, shape)
    ]


def _calls(repository: Repository, shape: Shape) -> Queries:
    holds = repository.tables.holds
    # A grant's hold that was released in parts still used an invocation, so it is a call.
    made = or_(*(holds.c.disposition == each for each in KEPT), holds.c.slot == Slot.CONSUMED.value)
    return [rows.where(made) for rows in _grouped(repository, holds, shape)]


def _totals(
    grouped: Select[Any], columns: Sequence[Value], figures: Callable[..., list[Value]]
) -> Select[Any]:
    """Select up to `most` groups of the rows of `grouped`, each with `figures(*columns)`."""
    size = len(grouped.selected_columns)
    labelled = (each.label(f"c{n}") for n, each in enumerate([*grouped.selected_columns, *columns]))
    inner = grouped.with_only_columns(*labelled, number(1))
    *values, _ = (source := inner.subquery()).c
    query = select(*values[:size], *figures(*values[size:])).select_from(source)
    return query.group_by(*values[:size]).limit(int_value("most"))


def _grouped(repository: Repository, table: Table, shape: Shape) -> Iterator[Select[Any]]:
    """Yield queries that together select each chosen row once, as its group's values."""
    filters = [*_filters(repository, table, shape)]
    for part, path in _parts(repository, table, shape):
        if shape.grouping.depth is not None:
            path = repository.sql.first_names(path, shape.grouping.depth)
        group = select(*_group(repository, table, shape, path)).select_from(table.clause)
        if shape.of_some_budgets:
            group = group.where((path + "").in_(bindparam("only", type_=Text(), expanding=True)))
        yield group.where(part, *filters)


def _filters(repository: Repository, table: Table, shape: Shape) -> Iterator[Any]:
    c, time = table.c, time_ranges.time_of(table)
    yield from repository.sql.has_tags(c.tags, tag_parameters(shape.tag_keys))
    if shape.has_since:
        yield time >= int_value("since")
    if shape.has_until:
        yield time < int_value("until")
    if shape.place and not shape.also:
        yield func.coalesce(subtrees.within(c.budget, shape.place), false())
    if shape.by_time:
        yield time_ranges.indexed(table)
    if shape.of_a_capability:
        theirs = c.capability_id == text_value("capability_id")
        # COALESCE keeps the planner from preferring the capability's index to a better one.
        yield func.coalesce(theirs, false()) if shape.by_time or shape.unseen else theirs


def _parts(repository: Repository, table: Table, shape: Shape) -> list[tuple[Condition, Value]]:
    """Conditions that each find some of the rows, with the budget that those are listed by."""
    path: Value = table.c.budget
    inside: Condition = true()
    if place := shape.place:
        named = subtrees.first_mention(repository, table, place).scalar_subquery()
        if not (shape.by_time or shape.unseen or shape.lone):
            *own, mentioned = subtrees.parts(repository, table, place)
            return [*((each, path) for each in own), (mentioned, named)]
        inside = subtrees.counts_under(repository, table, place)
        path = case((subtrees.is_own(table, place), path), else_=named)
    if shape.unseen:
        return [(each & inside, path) for each in shape.unseen.parts(repository, table)]
    if shape.lone and not shape.by_time:
        lone = PathColumn(shape.lone, text_value("lone"))
        return [(each, path) for each in subtrees.parts(repository, table, lone)]
    return [(inside, path)]


def _group(repository: Repository, table: Table, shape: Shape, path: Value) -> Iterator[Value]:
    c, time = table.c, time_ranges.time_of(table)
    for name in shape.grouping.by:
        if name == BUDGET:
            yield path
        elif name == GRANT:
            yield case((c.capability_id.is_not(None), c.account))
        elif name not in PERIODS:
            yield repository.sql.text_at(c.tags, name.removeprefix(TAG))
    if shape.grouping.periods:
        # A call outside the runs is grouped by its minute, as no period starts mid-minute.
        by_minute = _floor(time, BEGINNING, MINUTE)
        arms = [
            (time.between(number(start), number(end - 1)), _floor(time, start, length))
            for start, end, length in shape.runs
        ]
        yield case(*arms, else_=by_minute) if arms else by_minute


def _floor(time: Value, start: int, length: int) -> Value:
    return time - (time - number(start)) % number(length)
