"""Adding up calls for a spending report: which index to use, which queries, and their results."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Select, select

from budgetstore.errors import InvalidInputError
from budgetstore.rules.core import timeline
from budgetstore.rules.core.periods import Calendar
from budgetstore.rules.core.state import COST, Hold, Slot
from budgetstore.storage.dialect_sql import join_sums
from budgetstore.storage.queries import spending_sql, subtrees, time_ranges
from budgetstore.storage.queries.changes import Unseen
from budgetstore.storage.queries.fetching import cached_query
from budgetstore.storage.queries.spending_sql import KEPT, Queries, Shape
from budgetstore.storage.queries.subtrees import PathKind
from budgetstore.storage.repository import Repository
from budgetstore.storage.rows.statements import int_value, tag_values, text_value
from budgetstore.storage.rows.tables import Table
from budgetstore.storage.transaction import Transaction
from budgetstore.values import groupings
from budgetstore.values.groupings import BUDGET, GRANT, PERIODS, TAG, Grouping, Selection
from budgetstore.values.instants import BEGINNING, FOREVER
from budgetstore.values.paths import Place

# Up to this many resources get a SUM column each, which is far quicker than expanding JSON to rows.
MOST_COLUMNS = 12
_FEW = 500  # so few calls are grouped by the minute, which saves working out the periods first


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
        self._lone = only[0] if len(only) == 1 else None
        self._narrowest = replace(selection, place=self._lone or selection.place)
        is_few = among is not None and among.about <= _FEW
        self._shape = Shape(
            grouping,
            runs=self._period_runs() if grouping.periods and not is_few else (),
            place=PathKind.of(selection.place) if selection.place else None,
            also=selection.also,
            of_a_capability=selection.capability_id is not None,
            tag_keys=tuple(selection.tags),
            has_since=selection.since > BEGINNING,
            has_until=selection.until < FOREVER,
            of_some_budgets=bool(only),
            lone=PathKind.of(self._lone) if self._lone else None,
            unseen=among and among.kind,
        )
        self._parameters = {
            **tag_values(selection.tags),
            **(among.parameters if among else {}),
            "budget": selection.place and selection.place.path,
            "capability_id": selection.capability_id,
            "since": selection.since,
            "until": selection.until,
            "only": self._only,
            "lone": self._lone and self._lone.path,
        }

    def sums(self) -> Iterator[Sum]:
        repository = self._tx.repository
        shape = self._with_best_index(repository.tables.holds)
        resources = self._resources(shape.by_time)
        if not (shape.is_scoped or shape.is_ranged):
            repository.sql.allow_scans(self._tx)
        yield from self._call_sums(shape, resources)
        shape = self._with_best_index(repository.tables.events)
        for group, (count,) in self._groups(spending_sql.refusal_counts, shape):
            yield Sum(group, "refusals", "", count)

    def of_hold(self, hold: Hold) -> Iterator[Sum]:
        """What `sums` adds up for one hold. This repeats `spending_sql`, so change both."""
        chosen, depth, grant = self._selection, self._grouping.depth, hold.grant
        places = hold.places if chosen.also else hold.places[:1]
        place = next((p for p in places if chosen.place in (None, *p.lineage)), None)
        budget = place and place.lineage[:depth][-1]
        if not (
            (hold.disposition in KEPT or hold.slot is Slot.CONSUMED)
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

    def _with_best_index(self, table: Table) -> Shape:
        """Use the index on time if the range has fewer rows than the budget or capability has."""
        shape = self._shape
        by_time = shape.is_ranged and not shape.unseen
        if by_time and shape.is_scoped:
            by_time = time_ranges.is_best_index(self._tx, table, self._narrowest)
        return shape._replace(by_time=by_time)

    def _call_sums(self, shape: Shape, resources: tuple[str, ...] | None) -> Iterator[Sum]:
        named, any_unaccounted = resources or (), False
        for group, figures in self._groups(spending_sql.call_sums, shape, named):
            count, unaccounted, *pieces = figures
            any_unaccounted |= unaccounted > 0
            yield Sum(group, "calls", "", count)
            for name, amount in zip(named, join_sums(pieces, len(named)), strict=True):
                if amount:
                    yield Sum(group, "amounts", name, amount)
        if resources is None:
            yield from self._sums_by_resource(shape, amounts="realized")
        if any_unaccounted:
            yield from self._sums_by_resource(shape, unaccounted="unaccounted", owed="owed")

    def _sums_by_resource(self, shape: Shape, **columns: str) -> Iterator[Sum]:
        """Each keyword is a figure, and gives the JSON column that has it."""
        build, most = spending_sql.sums_by_resource, (groupings.MAX_FIGURES, "figures")
        for group, row in self._groups(build, shape, tuple(columns.values()), most=most):
            resource, *pieces = row
            for figure, amount in zip(columns, join_sums(pieces, len(columns)), strict=True):
                if amount:
                    yield Sum(group, figure, resource, amount)

    def _groups(
        self,
        build: Callable[..., Queries],
        *variant: Hashable,
        most: tuple[int, str] | None = None,
    ) -> Iterator[tuple[tuple[Any, ...], Sequence[Any]]]:
        """Run the queries, and yield each row as its group and the columns after that."""
        limit, what = most or (groupings.MAX_ROWS, "rows")
        periods = len(self._grouping.periods)
        size = len(self._grouping.by) - periods + bool(periods)  # one instant gives every period
        parameters = {**self._parameters, "most": limit + 1}
        for query in self._tx.repository.query(build, *variant):
            # The result is not streamed, since PostgreSQL never runs a cursor's query in parallel.
            found = self._tx.connection.execute(query, parameters).all()
            if len(found) > limit:
                raise too_large(limit, what)
            yield from ((row[:size], row[size:]) for row in found)

    def _period_runs(self) -> tuple[timeline.Run, ...]:
        """List runs of equal-length periods, from the journal's first event to its last."""
        periods, chosen = self._grouping.periods, self._selection
        finest = "hour" if "hour" in periods else periods[0] if len(periods) == 1 else "day"
        times = [at for at in _ends_of_journal(self._tx)[0] if at is not None]
        if not times:
            return ()
        first, last = max(min(times), chosen.since), min(max(times), chosen.until - 1)
        return tuple(timeline.runs(Calendar(finest, self._grouping.tz), first, last))

    def _resources(self, by_time: bool) -> tuple[str, ...] | None:
        """List the resources that the calls may have used, or None to find them call by call.

        Every resource that a call is charged has a counter on the call's budget and on its root.
        """
        tx, place = self._tx, self._narrowest.place
        if self._among:
            return None
        if self._selection.capability_id is not None:
            return (COST,)
        whose: dict[str, Any] = {"account": place.account, "budget_id": place.id} if place else {}
        if by_time:
            counts = tx.repository.query(_calls_against_counters, bool(place))
            if time_ranges.is_shortest(tx, counts, self._selection, **whose):
                return None
        found = _counted_resources(tx, bool(place), most=MOST_COLUMNS + 1, **whose)
        names = {name for (name,) in found}
        if place is None:
            names.add(COST)  # grants spend `cost`, but have no counters
        return tuple(sorted(names)) if len(names) <= MOST_COLUMNS else None


@cached_query
def _ends_of_journal(repository: Repository) -> Select[Any]:
    c = repository.tables.events.c
    ends = (
        select(c.recorded_at).order_by(order).limit(1).scalar_subquery()
        for order in (c.commit_index, c.commit_index.desc())
    )
    return select(*ends)


@cached_query
def _counted_resources(repository: Repository, of_a_budget: bool) -> Select[Any]:
    counters = _counters(repository, None if of_a_budget else _roots(repository))
    return counters.distinct().limit(int_value("most"))


def _calls_against_counters(repository: Repository, of_a_budget: bool) -> Select[Any]:
    """Count the holds in the time range, and the rows that `_counted_resources` would read."""
    t = repository.tables
    if of_a_budget:
        search = [_counters(repository, None).order_by(t.counters.c.resource)]
    else:
        roots = _roots(repository).order_by(t.budgets.c.parent_id, t.budgets.c.name)
        theirs = _counters(repository, roots.limit(time_ranges.ENOUGH))
        search = [roots, theirs.order_by(t.counters.c.budget_id)]
    return time_ranges.counts([time_ranges.in_range(t.holds), search])


def _roots(repository: Repository) -> Select[Any]:
    c = repository.tables.budgets.c
    return select(c.budget_id).where(c.parent_id.is_(None))


def _counters(repository: Repository, budgets: Select[Any] | None) -> Select[Any]:
    """The resource of each counter of these budgets or, with None, of the one in the parameters."""
    c = repository.tables.counters.c
    if budgets is not None:
        return select(c.resource).where(repository.in_query(c.budget_id, budgets))
    its = c.account == text_value("account"), c.budget_id == text_value("budget_id")
    return select(c.resource).where(*its)
